"""Right answers: known values, extended precision, a peer, and the algebra's identities."""

import os
import subprocess
import sys

import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from reference import assert_close, assert_signature

import streamsig as ss
from streamsig import _native

BASES = ["lyndon", "words", "tensor"]
SHAPES = [(1, 6), (2, 1), (2, 2), (2, 6), (2, 10), (3, 4), (3, 6), (5, 3), (9, 2)]


def paths(rng, points, channels):
    """Paths that stress rounding in different ways."""

    def walk():
        return rng.standard_normal((points, channels)).cumsum(0)

    closed, spiky = walk(), walk()
    closed[-1] = closed[0]
    spiky[points // 2] += 100
    drifting = walk() + np.arange(points)[:, None]
    collinear = walk()[:, :1] * rng.standard_normal(channels) + 1e-6 * walk()
    scaled = walk() * 10.0 ** rng.integers(-6, 6, channels)
    return np.array([walk(), closed, spiky, drifting, collinear, scaled, walk() + 1e6, walk()])


def test_known_values():
    path = [(1, 1), (3, 4), (5, 2), (8, 6)]
    assert ss.signature(path, 2).tolist() == [7, 5, 24.5, 19, 16, 12.5]
    assert ss.logsignature(path, 2).tolist() == [7, 5, 1.5]
    assert_close(ss.logsignature([(0, 0), (1, 0), (1, 1)], 3), [1, 1, 1 / 2, 1 / 12, 1 / 12], 1e-15)
    corner = [(0, 0, 0), (1, 0, 0), (1, 1, 0), (1, 1, 1)]
    for basis, term in [("lyndon", 2), ("words", -2)]:
        want = [12, 12, 12, 6, 6, 6, 1, 1, 1, 4, term, 1, 1, 1]
        assert_close(12 * ss.logsignature(corner, 3, basis=basis), want, 1e-15)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("points", [3, 70])
@pytest.mark.parametrize(("channels", "depth"), SHAPES)
def test_signature_is_within_tolerance_in_a_batch_and_alone(rng, channels, depth, points, dtype):
    x = paths(rng, points, channels)
    if dtype == np.float32:
        x = np.delete(x, 5, axis=0).astype(dtype)  # float32 cannot hold the badly scaled terms
    for stream, row in zip(x, ss.signature(x, depth), strict=True):
        assert row.dtype == dtype
        assert_signature(row, stream, depth)
        assert_signature(ss.signature(stream, depth), stream, depth)


@pytest.mark.parametrize("basis", BASES)
@pytest.mark.parametrize("points", [3, 70])
@pytest.mark.parametrize(("channels", "depth"), SHAPES)
def test_logsignature_is_within_tolerance(rng, channels, depth, points, basis):
    x = paths(rng, points, channels)
    all_words = reference.words(channels, depth)
    own = all_words if basis == "tensor" else reference.lyndon_words(channels, depth)
    columns = [all_words.index(word) for word in own]
    # Changing to the bracket basis adds up many coordinates with large integer weights.
    tolerance = 1e-11 if basis == "lyndon" else 1e-12
    for stream, row in zip(x, ss.logsignature(x, depth, basis=basis), strict=True):
        want = reference.logsignature(stream, depth, basis)
        allowed = tolerance * np.maximum(*reference.scales(stream, depth))[columns]
        assert (np.abs(row - want) <= allowed).all()
        assert (np.abs(ss.logsignature(stream, depth, basis=basis) - want) <= allowed).all()


def test_completion_does_not_amplify_rounding_at_great_depth(rng):
    x = paths(rng, 120, 2)
    for stream, row in zip(x[:4], ss.signature(x, 12), strict=False):
        assert_signature(row, stream, 12)


@pytest.mark.parametrize(("channels", "depth"), [(2, 7), (3, 5), (6, 3)])
def test_agrees_with_iisignature(rng, channels, depth):
    iisignature = pytest.importorskip("iisignature")
    x = rng.standard_normal((20, 40, channels)).cumsum(1) / 6
    assert_close(ss.signature(x, depth), iisignature.sig(x, depth))
    prepared = iisignature.prepare(channels, depth, "sx")
    assert_close(ss.logsignature(x, depth), iisignature.logsig(x, prepared, "s"))
    tensor = iisignature.logsig(x, prepared, "x")
    assert_close(ss.logsignature(x, depth, basis="tensor"), tensor)
    columns = [ss.words(channels, depth).index(w) for w in ss.lyndon_words(channels, depth)]
    assert_close(ss.logsignature(x, depth, basis="words"), tensor[:, columns])
    names = ss.feature_names([str(c + 1) for c in range(channels)], depth, basis="lyndon")
    assert names == [f"L({bracket})" for bracket in iisignature.basis(prepared)]


def test_real_half_hours_agree_with_iisignature(data_dir):
    iisignature, pd = pytest.importorskip("iisignature"), pytest.importorskip("pandas")
    quotes = pd.read_csv(data_dir / "order_book_minutes.csv", parse_dates=["bar_start_ny"])
    quotes = quotes.dropna(subset=["bid", "ask"]).fillna({"contract": 0})
    buckets = quotes.groupby(["symbol", "contract", quotes.bar_start_ny.dt.floor("30min")])
    columns = ["bid", "ask", "bid_size", "ask_size", "volume"]
    streams = [bucket[columns].to_numpy(float) for _, bucket in buckets]
    assert len(streams) > 2000
    assert len(set(map(len, streams))) > 10
    letters = np.array([np.bincount(word, minlength=5) for word in ss.words(5, 4)])
    for stream, row in zip(streams, ss.signature(streams, 4), strict=True):
        want = iisignature.sig(stream, 4) if len(stream) > 1 else np.zeros_like(row)
        spans = (np.ptp(stream, axis=0) ** letters).prod(axis=1)
        assert (np.abs(row - want) <= 1e-11 * np.maximum(spans, np.abs(want))).all()


@pytest.mark.parametrize("level", _native.simd_levels()[0])
def test_every_simd_level_passes_the_core_tests(level):
    if level == _native.simd_levels()[1]:
        assert level == os.environ.get("STREAMSIG_SIMD", _native.simd_levels()[0][0])
        return
    chosen = "known_values or (within_tolerance and 3-4) or identity or midpoints"
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", chosen]
    done = subprocess.run(command, env=os.environ | {"STREAMSIG_SIMD": level}, capture_output=True)
    assert done.returncode == 0, done.stdout.decode()


@st.composite
def cases(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = draw(st.integers(1, 20)), draw(st.integers(2, 60)), draw(st.integers(1, 4))
    return rng.standard_normal(shape).cumsum(1) / shape[1] ** 0.5, draw(st.integers(1, 5))


@given(cases(), st.floats(0, 1))
def test_chens_identity(case, where):
    x, depth = case
    cut = int(where * (x.shape[1] - 1))
    window = ss.Intervals([0, cut], [cut + 1, x.shape[1]])
    halves = ss.signature(x, depth, window=window).swapaxes(0, 1)
    np.testing.assert_allclose(
        ss.algebra.product(*halves, x.shape[2]), ss.signature(x, depth), atol=1e-11
    )


@given(cases(), st.data())
def test_shuffle_identity(case, data):
    x, channels = case[0], case[0].shape[2]
    u, v = (data.draw(st.sampled_from(ss.words(channels, length))) for length in (2, 3))
    term = dict(zip(ss.words(channels, 5), ss.signature(x, 5).T, strict=True))
    total = sum(count * term[word] for word, count in ss.algebra.shuffle(u, v).items())
    np.testing.assert_allclose(total, term[u] * term[v], atol=1e-11)


@given(cases())
def test_reversal_reverses_words_and_flips_signs(case):
    x, depth = case
    words = ss.words(x.shape[2], depth)
    want = ss.signature(x, depth, words=[w[::-1] for w in words]) * [(-1) ** len(w) for w in words]
    np.testing.assert_allclose(ss.signature(x[:, ::-1], depth), want, atol=1e-11)


@given(cases())
def test_midpoints_change_nothing(case):
    x, depth = case
    finer = np.repeat(x, 2, axis=1)
    finer = (finer[:, 1:] + finer[:, :-1]) / 2
    np.testing.assert_allclose(ss.signature(finer, depth), ss.signature(x, depth), atol=1e-11)


@given(cases(), st.floats(-3, 3))
def test_scaling_scales_each_level_by_its_power(case, factor):
    x, depth = case
    powers = [factor ** len(word) for word in ss.words(x.shape[2], depth)]
    want = ss.signature(x, depth) * powers
    np.testing.assert_allclose(ss.signature(factor * x, depth), want, atol=1e-11 * 3**depth)
