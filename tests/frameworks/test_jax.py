from functools import partial

import numpy as np
import pytest
from reference import assert_close

import streamsig as ss

jax = pytest.importorskip("jax")
ssj = pytest.importorskip("streamsig.jax")


@pytest.fixture(autouse=True, params=[np.float32, np.float64])
def dtype(request):
    jax.config.update("jax_enable_x64", request.param == np.float64)
    yield request.param
    jax.config.update("jax_enable_x64", False)


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit, jax.vmap, lambda f: jax.jit(jax.vmap(f))])
@pytest.mark.parametrize("name", ["signature", "logsignature"])
def test_values_and_gradients_are_those_of_numpy(rng, dtype, name, wrap):
    x = rng.standard_normal((4, 9, 2)).astype(dtype)
    settings = {"embed": ["time", "lead_lag"], "window": ss.Sliding(5, 2)}
    call = partial(getattr(ssj, name), depth=3, **settings)
    rows = getattr(ss, name)(x, 3, **settings)
    want = getattr(ss, f"{name}_vjp")(x, 3, 2 * rows, **settings)
    got = wrap(jax.grad(lambda x: (call(x) ** 2).sum()))(x)
    assert got.dtype == dtype
    assert_close(wrap(call)(x), rows, 1000 * np.finfo(dtype).eps)
    assert_close(got.ravel(), want.ravel(), 1000 * np.finfo(dtype).eps)


def test_traced_lengths(rng, dtype):
    x, lengths = rng.standard_normal((3, 6, 2)).astype(dtype), np.array([6, 2, 4])
    gradient = jax.grad(lambda x, n: ssj.logsignature(x, 3, lengths=n).sum())
    want = ss.logsignature_vjp([row[:n] for row, n in zip(x, lengths, strict=True)], 3, 1)
    for got in (jax.jit(gradient)(x, lengths), jax.vmap(gradient)(x, lengths)):
        for own, wanted in zip(got, want, strict=True):
            assert np.array_equal(own[: len(wanted)], wanted)
            assert not own[len(wanted) :].any()


def test_second_derivatives_are_refused():
    gradient = jax.grad(lambda x: ssj.signature(x, 3).sum())
    with pytest.raises(NotImplementedError, match="first derivatives only"):
        jax.grad(lambda x: gradient(x).sum())(np.eye(3, 2))
    with pytest.raises((TypeError, NotImplementedError), match=r"forward-mode|first derivatives"):
        jax.jacfwd(gradient)(np.eye(3, 2))


def test_errors_keep_their_type_outside_jit():
    with pytest.raises(ValueError, match="stream 0 has length 3"):
        ssj.signature(np.zeros(2), 2, lengths=3)
