import numpy as np
import pytest
import reference
from reference import assert_close

import streamsig as ss

PAIRS = {
    "signature": (ss.signature, ss.signature_vjp, {}),
    **{
        b: (ss.logsignature, ss.logsignature_vjp, {"basis": b})
        for b in ("lyndon", "words", "tensor")
    },
    "mean": (ss.expected_signature, ss.expected_signature_vjp, {}),
}
PAIRS["chosen"] = (ss.signature, ss.signature_vjp, {"words": [(1, 0, 1), (0,), (1, 1, 0), (0,)]})
CHAINS = [
    ("time", "basepoint"),
    ("time", ss.LeadLag(lag=[1]), "visibility"),
    ("time_joined", "axis"),
    ("cumsum", "basepoint", "visibility"),
    ("time", "lead_lag", "cumsum", "basepoint", "cumsum"),
]


def ragged(rng, lengths, channels, timed=False):
    offsets = np.cumsum([0, *lengths])
    values = np.concatenate(
        [rng.standard_normal((n, channels)).cumsum(0) / n**0.5 for n in lengths]
    )
    return ss.Streams(values, offsets, times=rng.random(len(values)).cumsum() if timed else None)


def assert_matches_differences(rng, kind, streams, depth, **settings):
    """Along random directions. The rows are polynomials, so a seven-point rule is exact."""
    forward, vjp, own = PAIRS[kind]
    cotangent = rng.standard_normal(forward(streams, depth, **own, **settings).shape)
    gradient = vjp(streams, depth, cotangent, **own, **settings).values
    for mask in (1, rng.random(gradient.shape) < 0.1):
        direction = mask * rng.standard_normal(gradient.shape) / len(gradient) ** 0.5 / 10

        def loss(step, direction=direction):
            moved = ss.Streams(
                streams.values + step * direction, streams.offsets, times=streams.times
            )
            return np.vdot(cotangent, forward(moved, depth, **own, **settings))

        slope = sum(w * (loss(k) - loss(-k)) for k, w in [(1, 3 / 4), (2, -3 / 20), (3, 1 / 60)])
        terms = gradient * direction
        assert abs(terms.sum() - slope) <= 1e-8 * np.abs(terms).sum() + 1e-13 * abs(loss(0))


@pytest.mark.parametrize("kind", PAIRS)
@pytest.mark.parametrize(
    "lengths", [[4], [1, 2, 3] * 4, [70, 9, 33] * 7, [900], [40_000, 5]], ids=str
)
@pytest.mark.parametrize(("channels", "depth"), [(3, 4), (2, 6), (9, 3)])
def test_gradients_match_finite_differences(rng, channels, depth, lengths, kind):
    assert_matches_differences(rng, kind, ragged(rng, lengths, channels), depth)


@pytest.mark.parametrize("kind", ["signature", "lyndon", "mean"])
@pytest.mark.parametrize("depth", [1, 2])
@pytest.mark.parametrize("channels", [1, 4])
def test_shallow_gradients(rng, channels, depth, kind):
    assert_matches_differences(
        rng, kind, ragged(rng, [20, 3] * 5, channels), depth, embed="basepoint"
    )


@pytest.mark.parametrize("kind", ["signature", "lyndon", "chosen"])
@pytest.mark.parametrize(
    "window", [None, ss.Sliding(5, 2), ss.Expanding(9), ss.Trailing(3.0)], ids=str
)
@pytest.mark.parametrize("chain", CHAINS, ids=str)
def test_gradients_through_embeddings_and_windows(rng, chain, window, kind):
    streams = ragged(rng, [1, 30, 7, 2, 600, 12, 12, 5, 9, 11], 2, timed=True)
    assert_matches_differences(rng, kind, streams, 3, embed=chain, window=window)


@pytest.mark.parametrize("kind", ["signature", "lyndon", "chosen"])
@pytest.mark.parametrize(
    "window", [ss.Sliding(1500, 3), ss.Sliding(500), ss.Expanding(), ss.Trailing(900.0)], ids=str
)
@pytest.mark.parametrize("chain", [(), ("time",), *CHAINS[:4]], ids=str)
def test_gradients_of_long_overlapping_windows(rng, chain, window, kind):
    streams = ragged(rng, [3, 4000, 1700], 2, timed=True)
    assert_matches_differences(rng, kind, streams, 3, embed=chain, window=window)


@pytest.mark.parametrize("chain", CHAINS[:4], ids=str)
def test_gradients_of_a_long_embedded_stream(rng, chain):
    assert_matches_differences(rng, "signature", ragged(rng, [20_000], 2), 3, embed=chain)


def test_gradients_of_queries_and_of_weighted_means(rng):
    streams = ragged(rng, [50], 2, timed=True)
    streams = ss.Streams(streams.values, streams.offsets, times=streams.times)
    assert_matches_differences(rng, "signature", streams, 3, window=ss.Trailing(4, [20, -1, 6, 20]))
    assert_matches_differences(rng, "mean", ragged(rng, [9] * 30, 2), 3, weights=np.arange(30))


def exact_gradient(x, depth, cotangent, point):
    """Only the two steps beside the point depend on it, so only they are differenced."""
    before, after = (
        reference.levels(x[: max(point, 1)], depth),
        reference.levels(x[min(point + 1, len(x) - 1) :], depth),
    )

    def middle(shift):
        points = x[max(point - 1, 0) : point + 2] - x[point]
        points[min(point, 1)] += shift
        return reference.levels(points, depth)

    def slope(unit):
        levels = zip(*(middle(k * unit) for k in (1, -1, 2, -2)), strict=True)
        change = [(8 * (a - b) - (c - d)) / 12 for a, b, c, d in levels]
        whole = reference.multiply(reference.multiply(before, change), after)
        return np.concatenate(whole[1:]) @ cotangent

    return np.array([slope(unit) for unit in np.eye(x.shape[1])])


@pytest.mark.parametrize("copies", [1, 8])
def test_early_points_of_a_drifting_walk_are_as_accurate_as_late_ones(rng, copies):
    x, cotangent = rng.normal(1, 1, (10_000, 2)).cumsum(0), rng.standard_normal(30)
    gradient = ss.signature_vjp(np.array([x] * copies), 4, cotangent)[0]
    for point in (0, 1, 2, 9997, 9998, 9999):
        assert_close(gradient[point], exact_gradient(x, 4, cotangent, point), 1e-9)


def test_the_gradient_has_the_kind_and_dtype_of_x(rng):
    x = rng.standard_normal((2, 5, 7, 3))
    want = ss.signature_vjp(x, 3, np.ones((2, 5, 39)))
    assert (want.shape, want.dtype) == (x.shape, np.float64)
    assert np.array_equal(ss.signature_vjp(x, 3, np.broadcast_to(1.0, (2, 5, 39))), want)
    assert np.array_equal(ss.signature_vjp(np.asfortranarray(x), 3, 1), want)
    assert_close(np.ravel(ss.signature_vjp(list(x[1]), 3, 1)), want[1].ravel())
    single = ss.signature_vjp(x.astype(np.float32), 3, 1)
    assert single.dtype == np.float32
    assert_close(single.ravel(), want.ravel(), 1e-6)
    assert ss.signature_vjp(x[:0], 3, 1).shape == (0, 5, 7, 3)
    assert not ss.signature_vjp(x, 3, 1, window=ss.Sliding(8)).any()


def test_the_bits_of_a_gradient_do_not_depend_on_the_threads(rng):
    streams = ragged(rng, [30_000, *rng.integers(1, 200, 500)], 3)
    for window in (None, ss.Sliding(20, 3)):
        one, two = (ss.signature_vjp(streams, 3, 1, window=window, n_jobs=n).values for n in (1, 2))
        assert np.array_equal(one, two)


def test_bad_cotangents():
    x = np.arange(24.0).reshape(3, 4, 2)
    with pytest.raises(ValueError, match=r"cotangent must have shape \(3, 6\)"):
        ss.signature_vjp(x, 2, np.ones((3, 5)))
    with pytest.raises(ValueError, match="cotangent is not finite at row 0, column 1"):
        ss.signature_vjp(x, 2, [1, np.nan, 1, 1, 1, 1])
    with pytest.raises(ValueError, match="stream 0 overflows"):
        ss.signature_vjp(x * 1e200, 4, 1)
    with pytest.raises(ValueError, match="x is NaN at stream 0"):
        ss.signature_vjp(x * np.nan, 1, 1)
