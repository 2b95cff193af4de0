"""What the test matrix of the operators leaves out for kernels."""

import numpy as np
import pytest
from kernel_reference import walks
from operator_cases import KERNELS

from streamsig import kernels
from streamsig.errors import InvalidValue


@pytest.fixture(params=["torch", "jax"])
def api(request):
    """The module, a way to make its arrays, and a way to the gradients of a sum."""
    framework = pytest.importorskip(request.param)
    module = pytest.importorskip(f"streamsig.{request.param}")
    if request.param == "jax":
        grad = lambda f: framework.jit(framework.grad(f, (0, 1)))  # noqa: E731
        return module, framework.numpy.asarray, grad
    return module, framework.tensor, lambda f: framework.func.grad(f, (0, 1))


@pytest.mark.parametrize("name", KERNELS)
def test_values_and_gradients_are_those_of_numpy(api, name, rng):
    module, array, grad = api
    x, y = (walks(rng, 6, points, 2).astype(np.float32).reshape(2, 3, -1, 2) for points in (5, 7))
    options = {"embed": "time", "bandwidth": 0.7, "normalize": True}
    function = getattr(module, name)
    got, want = function(array(x), array(y), **options), getattr(kernels, name)(x, y, **options)
    assert tuple(got.shape) == np.shape(want)
    np.testing.assert_allclose(got, want, rtol=1e-6)
    gradients = grad(lambda x, y: function(x, y, **options).sum())(array(x), array(y))
    wanted = getattr(kernels, f"{name}_vjp")(x, y, 1.0, **options)
    for got, want in zip(gradients, wanted, strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-6)


def test_nan_reaches_only_its_own_pairs(api, rng):
    module, array, _ = api
    x, y = walks(rng, 3, 5, 2), walks(rng, 4, 5, 2)
    x[1, 2], y[3, 4], y[0, 4] = np.nan, np.inf, np.nan
    gram = np.asarray(module.gram(array(x), array(y), y_lengths=[4, 5, 5, 5]))
    assert (np.isnan(gram) == ((np.arange(3) == 1)[:, None] | (np.arange(4) == 3))).all()
    assert gram[2, 0] == pytest.approx(kernels.paired(x[2], y[0, :4]), rel=1e-5)


def test_refusals(api, rng):
    module, array, _ = api
    x = array(walks(rng, 3, 5, 2))
    for call, message in [
        (lambda: module.mmd(x, x[..., :1]), "y has 1 channels"),
        (lambda: module.mmd(x, x[:1]), "at least 2"),
        (lambda: module.paired(x, x[:2]), "as many streams"),
        (lambda: module.gram(x[0]), "streams, points, channels"),
        (lambda: module.gram(x, y_lengths=[1, 2, 3]), "y_lengths"),
        (lambda: module.gram(x, bandwidth=-1.0), "bandwidth must be positive"),
        (lambda: module.gram(1e4 * x), "scale the values down"),
    ]:
        with pytest.raises(InvalidValue, match=message):
            call()


def test_the_example_recovers_a_simulator(example):
    pytest.importorskip("torch")
    fit = example("fit_simulator")
    assert fit.main(rounds=80, batch=24) == pytest.approx(fit.TRUE, rel=0.25)
