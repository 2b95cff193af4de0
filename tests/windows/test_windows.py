import itertools

import numpy as np
import pytest
import reference
from reference import assert_close, assert_signature

import streamsig as ss

CHAINS = [
    (),
    ("time", "basepoint"),
    (ss.Time(normalize=False), "lead_lag"),
    ("time", ss.LeadLag(lag=[1]), "visibility"),
    ("time_joined",),
    ("cumsum", "visibility"),
    ("time", "cumsum", "axis"),
]
WINDOWS = [
    ss.Sliding(1),
    ss.Sliding(4),
    ss.Sliding(90),
    ss.Sliding(130, 7),
    ss.Expanding(),
    ss.Expanding(13),
    ss.Blocks(47),
    ss.Dyadic(4),
    ss.Trailing(40),
    ss.Trailing(None),
]


def slices(window, times):
    n = len(times)
    match window:
        case ss.Sliding(length=length, step=step):
            return [(i, i + length) for i in range(0, n - length + 1, step)]
        case ss.Expanding(step=step):
            return [(0, i + 1) for i in range(step, n, step)]
        case ss.Blocks(steps=steps):
            return [(i, min(i + steps + 1, n)) for i in range(0, n - 1, steps)]
        case ss.Dyadic(levels=levels):
            cuts = ([j * (n - 1) // 2**k for j in range(2**k + 1)] for k in range(levels))
            return [(a, b + 1) for level in cuts for a, b in itertools.pairwise(level)]
        case ss.Trailing(duration=duration):
            ago = times - (duration or np.inf)
            return [(max(np.sum(times <= ago[i]) - 1, 0), i + 1) for i in range(n)]


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize("chain", CHAINS, ids=str)
@pytest.mark.parametrize("window", WINDOWS, ids=str)
def test_a_window_is_the_transform_of_its_slice(rng, window, chain, timed):
    offsets = np.cumsum([0, 400, 1, 95, 3, 260])
    values = rng.standard_normal((offsets[-1], 2))
    times = rng.integers(0, 3, offsets[-1]).cumsum() if timed else np.arange(offsets[-1])
    streams = ss.Streams(values, offsets, times=times if timed else None)
    edges = itertools.pairwise(offsets)
    rows = [np.arange(a, b)[i:j] for a, b in edges for i, j in slices(window, times[a:b])]
    rows.append(np.arange(2))  # since a batch of single points is refused
    picked, cuts = np.concatenate(rows), np.cumsum([0, *map(len, rows)])
    apart = ss.Streams(values[picked], cuts, times=times[picked] if timed else None)
    for transform in (ss.signature, ss.logsignature):
        got = transform(streams, 3, embed=chain, window=window)
        assert_close(got, transform(apart, 3, embed=chain)[:-1], 1e-10)
    words = [(1, 0, 0, 1), (0,), (1, 1)]
    got = ss.signature(streams, 4, embed=chain, window=window, words=words)
    want = ss.signature(apart, 4, embed=chain, words=words)[:-1]
    np.testing.assert_allclose(got, want, atol=1e-11 * np.abs(want).max())


def test_arrays_keep_their_axes_and_intervals_their_order(rng):
    x = rng.standard_normal((2, 3, 300, 2)).astype(np.float32)
    starts = rng.integers(0, 150, 200)
    stops = starts + rng.integers(1, 151, 200)
    got = ss.signature(x, 3, window=ss.Intervals(starts, stops))
    assert (got.shape, got.dtype) == ((2, 3, 200, 14), np.float32)
    want = [ss.signature(x[1, 2, a:b], 3) for a, b in zip(starts, stops, strict=True)]
    assert_close(got[1, 2], want, 1e-6)


@pytest.mark.parametrize("length", [10, 200])
def test_the_last_window_of_a_drifting_walk_is_as_accurate_as_the_first(rng, length):
    x = rng.normal(1, 1, (2000, 3)).cumsum(0)
    rows = ss.signature(x, 5, window=ss.Sliding(length))
    assert_signature(rows[0], x[:length], 5)
    assert_signature(rows[-1], x[-length:], 5)


def test_windows_of_a_stream_longer_than_one_batch_of_rows(rng):
    x = rng.standard_normal((40_000, 2))
    for window, first in [(ss.Sliding(3000), lambda row: row), (ss.Expanding(), lambda row: 0)]:
        rows = ss.signature(x, 3, window=window)
        for row in (0, 16_383, 16_384, 30_001, len(rows) - 1):
            stop = row + len(x) - len(rows) + 1
            assert_close(rows[row], ss.signature(x[first(row) : stop], 3), 1e-10)


@pytest.mark.parametrize("points", [2, 5, 33, 100])
def test_the_finest_dyadic_windows_multiply_to_the_whole(rng, points):
    rows = ss.signature(rng.standard_normal((points, 2)), 4, window=ss.Dyadic(4))
    total = rows[7]
    for row in rows[8:]:
        total = ss.algebra.product(total, row, 2)
    assert_close(total, rows[0])


@pytest.mark.parametrize("window", [ss.Sliding(60), ss.Expanding(), ss.Trailing(50)], ids=str)
def test_later_points_do_not_change_a_row(rng, window):
    x = rng.standard_normal((500, 2))
    changed = np.r_[x[:300], 1e9 * x[300:]]
    before, after = (ss.signature(v, 3, embed="time", window=window) for v in (x, changed))
    known = len(before) - 200
    assert np.array_equal(before[:known], after[:known])
    assert not np.array_equal(before[known], after[known])


def test_queries_see_strictly_earlier_points(rng):
    times, x = np.arange(0, 600, 2), rng.standard_normal((300, 2))
    at = rng.integers(-5, 700, 400)
    got = ss.signature(ss.Streams(x, [0, 300], times=times), 3, window=ss.Trailing(151, at=at))
    for row, query in zip(got, at, strict=True):
        seen = x[max(np.sum(times <= query - 151) - 1, 0) : np.sum(times < query)]
        assert_close(row, reference.signature(seen, 3) if len(seen) else np.zeros(14))


def test_the_unit_of_stamps_does_not_matter(rng):
    seconds = 1_700_000_000 + rng.integers(0, 5, 200).cumsum()
    x, settings = rng.standard_normal(200), {"embed": ss.Time(False), "window": ss.Trailing("90s")}
    results = [
        ss.signature(ss.Streams(x, [0, 200], times=times, time_unit="s"), 3, **settings)
        for times in (
            seconds,
            *(seconds.astype("M8[s]").astype(f"M8[{u}]") for u in ("s", "us", "ns")),
        )
    ]
    assert all(np.array_equal(result, results[0]) for result in results)


def test_a_window_longer_than_its_stream_gives_no_rows():
    assert ss.signature(np.ones((4, 5, 2)), 2, window=ss.Sliding(6)).shape == (4, 0, 6)
    assert ss.signature([np.ones((5, 2)), np.ones((7, 2))], 2, window=ss.Sliding(6)).shape == (2, 6)


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: ss.Sliding(0), ValueError, "length must be at least 1"),
        (lambda: ss.Sliding(2.5), TypeError, "length must be an integer"),
        (lambda: ss.Expanding(-1), ValueError, "step must be at least 1"),
        (lambda: ss.Dyadic(70), ValueError, "levels must be from 1 to 24"),
        (lambda: ss.Intervals([2], [2]), ValueError, "interval 0 runs from 2 to 2"),
        (lambda: ss.Intervals([-1], [2]), ValueError, "starts must be at least 0"),
        (lambda: ss.Intervals([0, 1], [2]), ValueError, "2 starts, but 1 stops"),
        (lambda: ss.Intervals([0], [6]), ValueError, "stream 0 has only 5 points"),
        (lambda: ss.Trailing(0), ValueError, "must be positive"),
        (lambda: ss.Trailing("5s"), ValueError, "needs times"),
        (lambda: 10, TypeError, r"Sliding\(10\)"),
    ],
)
def test_bad_windows(make, error, message):
    with pytest.raises(error, match=message):
        ss.signature(np.ones((5, 2)), 2, window=make())
