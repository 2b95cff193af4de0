"""Padding, and values that are not finite, through PyTorch and through jitted JAX."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from operator_cases import CASES, walks
from reference import assert_close

import streamsig as ss
from streamsig._transforms.embeddings import EMBEDDINGS


@pytest.fixture(params=["torch", "jax"])
def run(request):
    """`run(call, inputs, cotangent)` gives the result and then the gradients, in NumPy."""
    library = pytest.importorskip(request.param)
    api = pytest.importorskip(f"streamsig.{request.param}")

    def in_torch(call, inputs, cotangent=1.0):
        leaves = [library.tensor(values, requires_grad=True) for values in inputs]
        result = call(api, *leaves)
        seeds = library.as_tensor(cotangent, dtype=result.dtype).expand_as(result)
        return [x.detach().numpy() for x in (result, *library.autograd.grad(result, leaves, seeds))]

    def in_jax(call, inputs, cotangent=1.0):
        def both(*inputs):
            result, back = library.vjp(partial(call, api), *inputs)
            return result, *back(library.numpy.full_like(result, cotangent))

        with library.enable_x64(True):
            return [np.asarray(x) for x in library.jit(both)(*inputs)]

    return in_torch if request.param == "torch" else in_jax


def signature(depth=2, **options):
    return lambda api, x: api.signature(x, depth, **options)


def assert_spoiled(got, clean, where):
    """NaN exactly `where`, and elsewhere what clean input gives."""
    where = np.broadcast_to(where, got.shape)
    assert np.array_equal(np.isnan(got), where)
    np.testing.assert_allclose(got[~where], clean[~where], rtol=1e-9, atol=1e-12)


def test_intervals_that_reach_into_padding_are_zero(run, rng):
    x, window = walks(rng, 3, 6, 2), ss.Intervals([2, 0, 1], [6, 2, 4])
    fits = np.array([[1, 1, 1], [0, 1, 0], [0, 1, 1]])[..., None]
    rows, gradient = run(signature(window=window, lengths=[6, 2, 4]), [x])
    assert_close(rows, fits * ss.signature(x, 2, window=window))
    assert_close(gradient.ravel(), ss.signature_vjp(x, 2, fits, window=window).ravel())


@pytest.mark.parametrize(
    "window", [None, ss.Fading(2.5), ss.Trailing(1.5, exact=True), ss.Expanding()], ids=str
)
def test_each_stream_has_the_rows_that_it_has_alone(run, rng, window):
    x, lengths = np.exp(walks(rng, 3, 6, 2)), [6, 2, 4]
    options = {"embed": [ss.Log([1]), "scale", ss.Time(False)], "window": window}
    x[1, 2:], x[2, 4:] = 0, np.nan
    rows, gradient = run(signature(lengths=lengths, **options), [x])
    for stream, length, own_rows, own_gradient in zip(x, lengths, rows, gradient, strict=True):
        wanted = ss.signature(stream[:length], 2, **options)
        pairs = (
            (own_rows, wanted),
            (own_gradient, ss.signature_vjp(stream[:length], 2, 1, **options)),
        )
        for got, want in pairs:
            np.testing.assert_allclose(got[: len(want)], want, atol=1e-12)
            assert not got[len(want) :].any()


def test_lengths_may_be_a_series_with_any_index(run, rng):
    x = walks(rng, 2, 6, 2)
    rows, _ = run(signature(lengths=pd.Series([6, 3], index=[7, 0])), [x])
    assert_close(rows, ss.signature([x[0], x[1, :3]], 2))


def test_words_go_by_name(run, rng):
    x = walks(rng, 2, 6, 2)
    rows, _ = run(signature(embed="time", words=["S(time,x1)", (1,)]), [x])
    assert_close(rows, ss.signature(x, 2, embed="time", words=[(0, 2), (1,)]))


def test_a_fault_never_fades(run, rng):
    x, call = np.exp(walks(rng, 2, 6, 2)), signature(embed=ss.Log(), window=ss.Fading(2))
    clean = run(call, [x])[0]
    x[0, 3, 1] = np.nan
    assert_spoiled(run(call, [x])[0], clean, np.outer([1, 0], np.arange(6) >= 3)[..., None] > 0)


def test_blocks_end_where_each_stream_does(run, rng):
    x = walks(rng, 2, 8, 1)
    rows, _ = run(signature(1, window=ss.Blocks(3), lengths=[5, 1]), [x])
    steps = x[0, [3, 4], 0] - x[0, [0, 3], 0]
    assert_close(rows[..., 0], np.array([[*steps, 0], [0, 0, 0]]))


@pytest.mark.parametrize("fault", [np.nan, np.inf, 1e200])
def test_a_fault_reaches_only_its_stream(run, rng, fault):
    x, call = walks(rng, 3, 6, 2), signature(lengths=[6, 4, 4])
    clean = run(call, [x])
    x[1, 2, 0] = x[2, 5, 1] = fault
    rows, gradient = run(call, [x])
    assert_spoiled(rows, clean[0], np.array([0, 1, 0], bool)[:, None])
    if fault != 1e200:
        assert_spoiled(gradient, clean[1], np.outer([0, 1, 0], np.arange(6) < 4)[..., None] > 0)


def test_a_fault_reaches_only_its_windows(run, rng):
    x, call = walks(rng, 2, 9, 2), signature(window=ss.Sliding(3), lengths=[9, 8])
    clean = run(call, [x])
    x[1, 4, 1] = np.nan
    rows, gradient = run(call, [x])
    assert_spoiled(rows, clean[0], np.outer([0, 1], [0, 0, 1, 1, 1, 0, 0])[..., None] > 0)
    assert_spoiled(gradient, clean[1], np.outer([0, 1], [0, 0, 1, 1, 1, 1, 1, 0, 0])[..., None] > 0)


def test_a_cotangent_that_is_not_finite_reaches_only_its_window(run, rng):
    x, call, seeds = walks(rng, 2, 7, 2), signature(window=ss.Blocks(2)), np.ones((2, 3, 6))
    clean = run(call, [x])[1]
    seeds[0, 1, 4] = np.inf
    where = np.outer([1, 0], [0, 0, 1, 1, 1, 0, 0])[..., None] > 0
    assert_spoiled(run(call, [x], seeds)[1], clean, where)


def test_what_overflows_float32_is_infinite(run):
    x = np.array([[[0], [1e30]], [[0], [2]]], np.float32)
    rows, gradient = run(signature(3), [x])
    assert rows.dtype == gradient.dtype == np.float32
    np.testing.assert_allclose(rows, [[1e30, np.inf, np.inf], [2, 2, 4 / 3]], rtol=1e-6)
    assert gradient[..., 0].tolist() == [[-np.inf, np.inf], [-5, 5]]


@pytest.mark.parametrize("name", ["product", "inverse", "log", "exp"])
def test_a_fault_reaches_only_its_row_of_the_algebra(run, rng, name):
    inputs = CASES[name].make(rng)
    clean = run(CASES[name].call, inputs)
    inputs[-1][1, 0] = np.nan
    for got, want in zip(run(CASES[name].call, inputs), clean, strict=True):
        assert_spoiled(got, want, np.array([0, 1, 0], bool)[:, None])


def test_a_fault_reaches_a_whole_mean(run, rng):
    x, weights = CASES["weights"].make(rng)
    x[0, 0, 0] = np.inf
    assert all(np.isnan(got).all() for got in run(CASES["weights"].call, [x, weights]))


def test_a_fault_hides_no_refusal(run):
    with pytest.raises(Exception, match="stream 1 has length 4"):
        run(signature(lengths=[3, 4]), [np.full((2, 3, 2), np.nan)])


@pytest.mark.parametrize(
    ("shape", "options", "want"),
    [
        ((0, 5, 2), {"lengths": np.zeros(0, int)}, (0, 6)),
        ((2, 3, 2), {"window": ss.Sliding(9)}, (2, 0, 6)),
        ((1, 2), {}, (6,)),
    ],
)
def test_nothing_to_compute(run, shape, options, want):
    rows, gradient = run(signature(**options), [np.ones(shape)])
    assert (rows.shape, gradient.shape) == (want, shape)
    assert not rows.any()
    assert not gradient.any()


@pytest.mark.parametrize(("channels", "depth"), [(1, 6), (3, 1), (2, 2), (4, 4)])
def test_initial_continues_a_stream(run, rng, channels, depth):
    def in_two(api, x):
        return api.signature(x[:, 3:], depth, initial=api.signature(x[:, :4], depth))

    x = [walks(rng, 2, 7, channels)]
    for got, want in zip(run(in_two, x), run(signature(depth), x), strict=True):
        np.testing.assert_allclose(got, want, atol=1e-11)


@pytest.mark.parametrize("embed", [*EMBEDDINGS, ss.Time(normalize=False)], ids=str)
def test_initial_continues_an_embedded_stream_or_is_refused(run, rng, embed):
    def in_two(api, x):
        early = api.signature(x[:, :4], 2, embed=embed)
        return api.signature(x[:, 3:], 2, embed=embed, initial=early)

    x = np.exp(walks(rng, 2, 7, 2))
    if embed in ("lead_lag", "axis", "log", ss.Time(normalize=False)):
        assert_close(run(in_two, [x])[0], ss.signature(x, 2, embed=embed))
    else:
        with pytest.raises(ss.errors.StreamsigError, match="starts afresh"):
            run(in_two, [x])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (signature(initial=np.ones(5)), "initial has 5 features, but the signature of x has 6"),
        (signature(initial=np.ones((3, 6))), "do not broadcast"),
        (signature(initial=np.ones(6, complex)), "initial must hold real numbers"),
        (signature(initial=np.ones(6), words=[(0,)]), "cannot go with `words`"),
        (signature(lengths=[3]), r"must have shape \(2,\), not \(1,\)"),
        (signature(lengths=[2.5, 3]), "lengths must hold integers"),
        (signature(window=ss.Trailing("5s")), "needs times"),
        (signature(window=ss.Trailing(2, at=[1.0])), "tensors have no times"),
        (lambda api, x: api.signature(x[0, 0, 0], 2), r"shape \(..., points, channels\)"),
        (lambda api, x: api.signature(x[:, :0], 2), "no points"),
        (lambda api, x: api.expected_signature(x[0], 2), "a sample of streams has shape"),
        (lambda api, x: api.expected_signature(x, 2, weights=[1]), "weights must have shape"),
        (lambda api, x: api.inverse(x, 3), "a has 2 features, but with 3 channels"),
        (lambda api, x: api.product(x, x[..., :1], 2), "a has 2 features, but b has 1"),
        (lambda api, x: api.log(x, 2, "hall"), "basis must be"),
    ],
)
def test_refusals(run, call, message):
    with pytest.raises(ss.errors.StreamsigError, match=message):
        run(call, [np.ones((2, 3, 2))])
