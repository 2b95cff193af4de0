import copy
import itertools
import math
import pickle

import numpy as np
import pytest
import reference
from reference import assert_close
from sklearn.base import clone

import streamsig as ss

EMBEDDINGS = [
    ss.Time(),
    ss.Time(normalize=False),
    ss.LeadLag(),
    ss.LeadLag(lag=[1]),
    ss.TimeJoined(),
    ss.Axis(),
    ss.Basepoint(),
    ss.Visibility(),
    ss.CumSum(),
]
PAIRS = [[one] for one in EMBEDDINGS] + list(map(list, itertools.product(EMBEDDINGS, repeat=2)))
TRIPLES = list(map(list, itertools.product(EMBEDDINGS, repeat=3)))[::7]


def takes_times(chain):
    added = False
    for embedding in chain:
        if added and isinstance(embedding, ss.Time | ss.TimeJoined):
            return False
        added |= not isinstance(embedding, ss.Time | ss.CumSum)
    return True


def ragged(rng, lengths, timed):
    offsets = np.cumsum([0, *lengths])
    times = rng.integers(0, 3, offsets[-1]).cumsum() / 4 if timed else None
    return ss.Streams(rng.standard_normal((offsets[-1], 2)), offsets, times=times)


def spelled_out(streams, chain):
    edges = itertools.pairwise(streams.offsets)
    times = [None if streams.times is None else streams.times[a:b] for a, b in edges]
    return [reference.embed(x, chain, t) for x, t in zip(streams, times, strict=True)]


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize("chain", PAIRS + TRIPLES, ids=str)
def test_fused_equals_plain_transform_of_embedded_points(rng, chain, timed):
    streams = ragged(rng, [1, 2, 3, 9, 9, 10, 17, 18, 40, 41, 75, 12], timed)
    if timed and not takes_times(chain):
        with pytest.raises(ValueError, match="put it first"):
            ss.signature(streams, 2, embed=chain)
        return
    points = spelled_out(streams, chain)
    for got, want in zip(ss.embed(streams, chain), points, strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-14, atol=1e-13)
    for transform in (ss.signature, ss.logsignature):
        want = transform(points, 3)
        assert_close(transform(streams, 3, embed=chain), want)
        for index in (0, 2, 10):
            assert_close(transform(streams[[index]], 3, embed=chain), want[[index]])
    assert_close(ss.expected_signature(streams, 2, embed=chain), ss.signature(points, 2).mean(0))


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize("embedding", EMBEDDINGS, ids=str)
def test_a_long_stream_is_cut_into_pieces_rightly(rng, embedding, timed):
    streams, chain = ragged(rng, [20_001], timed), [ss.Time(), embedding]
    want = ss.signature(spelled_out(streams, chain), 3)
    assert_close(ss.signature(streams, 3, embed=chain), want)
    assert_close(ss.signature(streams, 3, embed=chain, words=ss.words(3, 1)), want[:, :3])


def test_embedded_points_are_exact_copies_and_keep_their_kind(rng):
    x = rng.standard_normal((2, 3, 5, 2)).astype(np.float32)
    embedded = ss.embed(x, "lead_lag")
    assert (embedded.shape, embedded.dtype) == ((2, 3, 9, 4), np.float32)
    assert np.array_equal(embedded[1, 2], reference.embed(x[1, 2], [ss.LeadLag()]))
    assert [item.shape for item in ss.embed([x[0, 0], x[0, 1, :2]], "axis")] == [(9, 2), (3, 2)]


def test_lead_lag_gives_quadratic_covariation_and_keeps_the_signature(rng):
    x = rng.standard_normal((50, 2)).cumsum(0)
    term = dict(zip(ss.words(4, 3), ss.signature(x, 3, embed="lead_lag"), strict=True))
    covariation = [[term[i, 2 + j] - term[2 + i, j] for j in range(2)] for i in range(2)]
    assert_close(covariation, np.diff(x, axis=0).T @ np.diff(x, axis=0))
    for shift in (0, 2):
        own = [term[tuple(letter + shift for letter in word)] for word in ss.words(2, 3)]
        assert_close(own, ss.signature(x, 3))


def test_time_joined_signature_gives_the_series_back(rng):
    series = rng.standard_normal(5)
    terms = ss.signature(series, 5, embed="time_joined", words=[(0,) * k + (1,) for k in range(5)])
    moments = terms * [math.factorial(k) for k in range(5)]
    powers = np.vander(np.arange(5.0), increasing=True).T
    assert_close(np.linalg.solve(powers, moments).cumsum(), series)


def test_areas_tell_volume_profiles_apart():
    t = np.linspace(0, 1, 101)
    rates = {"front": 1 - t, "back": t, "mid": t * (1 - t), "ends": (t - 0.5) ** 2}
    area, second = {}, {}
    for name, rate in rates.items():
        volume = np.r_[0, np.cumsum(rate[1:] + rate[:-1])]
        words = [(0, 1), (1, 0), (0, 0, 1), (0, 1, 0)]
        a, b, c, d = ss.signature(volume / volume[-1], 3, embed="time", words=words)
        area[name], second[name] = (a - b) / 2, (c - d) / 2
    assert area["back"] > 0.1 > -0.1 > area["front"]
    assert area["mid"] == pytest.approx(0, abs=1e-12)
    assert area["ends"] == pytest.approx(0, abs=1e-12)
    assert second["mid"] < -0.01 < 0.01 < second["ends"]


def test_the_time_increment_is_exactly_one_at_every_length(rng):
    streams = [rng.standard_normal((n, 1)) for n in range(2, 1001)]
    assert (ss.signature(streams, 3, embed="time")[:, 0] == 1).all()
    assert all(ss.signature(stream, 3, embed="time")[0] == 1 for stream in streams)
    windows = ss.logsignature(streams[-1], 3, embed="time", window=ss.Expanding())
    assert (windows[:, 0] == 1).all()


@pytest.mark.parametrize("count", [1, 40])
@pytest.mark.parametrize(("points", "channels", "depth"), [(5, 2, 4), (90, 2, 5), (300, 3, 4)])
def test_visibility_keeps_exact_zeros(rng, count, points, channels, depth):
    iisignature = pytest.importorskip("iisignature")
    x = rng.standard_normal((40, points, channels)).cumsum(1)
    zero = (iisignature.sig(ss.embed(x, "visibility"), depth) == 0).all(axis=0)
    assert zero.any()
    assert (ss.signature(x[:count], depth, embed="visibility")[:, zero] == 0).all()


def test_names_carry_through():
    chain = ["time", ss.LeadLag(lag=["price"])]
    names = ss.feature_names(["price", "size"], 2, embed=chain)
    assert names[:4] == ["S(time_lead)", "S(price_lead)", "S(size_lead)", "S(price_lag)"]
    assert names[7] == "S(time_lead,price_lag)"
    streams = ss.Streams(np.eye(3, 2), [0, 3], channels=["price", "size"])
    assert ss.embed(streams, chain).channels == tuple(name[2:-1] for name in names[:4])
    by_number = ss.signature(streams, 2, embed=["time", ss.LeadLag(lag=[1])])
    assert np.array_equal(ss.signature(streams, 2, embed=chain), by_number)
    assert ss.feature_names(["time"], 1, embed="time") == ["S(time_)", "S(time)"]
    assert ss.feature_names(99, 9, words=[(98, 0), (3,)]) == ["S(x98,x0)", "S(x3)"]
    assert ss.feature_names(2, 2, basis="words") == ["L(x0)", "L(x1)", "L(x0,x1)"]


@pytest.mark.parametrize(
    "value",
    [
        *EMBEDDINGS,
        ss.Sliding(3, 2),
        ss.Expanding(),
        ss.Dyadic(2),
        ss.Intervals(np.arange(2), [4, 5]),
        ss.Trailing("90s"),
        ss.Trailing(None, at=np.arange(3)),
    ],
    ids=str,
)
def test_embeddings_and_windows_are_plain_values(value):
    for twin in (pickle.loads(pickle.dumps(value)), copy.deepcopy(value), clone(value, safe=False)):
        assert twin == value
        assert hash(twin) == hash(value)
    assert repr(value).startswith(type(value).__name__ + "(")
    with pytest.raises(AttributeError):
        value.anything = 1


@pytest.mark.parametrize(
    ("embed", "error", "message"),
    [
        ("leadlag", ValueError, "the embeddings are.*lead_lag"),
        (ss.LeadLag, TypeError, r"LeadLag\(\)"),
        (3, TypeError, "embed takes"),
        (ss.LeadLag(lag=["price"]), ValueError, r"'price'.*\['x0', 'x1'\]"),
        (ss.LeadLag(lag=[2]), ValueError, "channel 2, but the last is 1"),
        (ss.LeadLag(lag=[0, "x0"]), ValueError, "twice"),
        (["lead_lag"] * 40, MemoryError, "past the limit"),
    ],
)
def test_bad_embeddings(embed, error, message):
    with pytest.raises(error, match=message):
        ss.signature(np.eye(3, 2), 2, embed=embed)
