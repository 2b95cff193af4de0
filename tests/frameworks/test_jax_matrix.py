"""Every operator, under every transform of JAX."""

from functools import partial

import numpy as np
import pytest
from operator_cases import CASES, NUMPY, slopes

jax = pytest.importorskip("jax")
ssj = pytest.importorskip("streamsig.jax")


@pytest.fixture(params=CASES)
def case(request):
    return CASES[request.param]


@pytest.fixture
def both(case):
    """The result, and the gradients of its sum of squares."""

    def result_and_gradients(*inputs):
        result, back = jax.vjp(partial(case.call, ssj), *inputs)
        return result, *back(2 * result)

    return result_and_gradients


def assert_all_close(got, want, dtype, tolerance):
    for own, wanted in zip(got, want, strict=True):
        assert (own.dtype, own.shape) == (dtype, wanted.shape)
        np.testing.assert_allclose(own, wanted, rtol=0, atol=tolerance * np.abs(wanted).max())


def two_calls(case, both, rng):
    inputs = [case.make(rng), case.make(rng)]
    stacked = lambda calls: [np.stack(pair) for pair in zip(*calls, strict=True)]  # noqa: E731
    return stacked(inputs), stacked([both(*own) for own in inputs])


@pytest.mark.parametrize(("x64", "tolerance"), [(False, 1e-5), (True, 1e-7)])
def test_eager_jit_and_grad(case, both, rng, x64, tolerance):
    inputs = case.make(rng)
    want = [case.call(NUMPY, *inputs), *slopes(case, inputs)]
    with jax.enable_x64(x64):
        for call in (both, jax.jit(both)):
            assert_all_close(call(*inputs), want, np.float64 if x64 else np.float32, tolerance)


def test_vmap(case, both, rng):
    inputs, want = two_calls(case, both, rng)
    assert_all_close(jax.jit(jax.vmap(both))(*inputs), want, np.float32, 1e-6)


def test_grad_through_shard_map(case, both, rng):
    inputs, want = two_calls(case, both, rng)
    mesh, spec = jax.sharding.Mesh(jax.devices("cpu")[:2], "batch"), jax.P("batch")
    call = jax.vmap(partial(case.call, ssj))
    sharded = jax.shard_map(call, mesh=mesh, in_specs=spec, out_specs=spec)
    gradients = jax.jit(jax.grad(lambda inputs: (sharded(*inputs) ** 2).sum()))(inputs)
    assert mesh.size == 2
    assert_all_close(gradients, want[1:], np.float32, 1e-6)


def test_half_precision(case, rng):
    inputs = [jax.numpy.asarray(values, "bfloat16") for values in case.make(rng)]
    want = case.call(ssj, *(values.astype("float32") for values in inputs)).astype("bfloat16")
    got = case.call(ssj, *inputs)
    assert got.dtype == want.dtype
    assert np.array_equal(got, want)
