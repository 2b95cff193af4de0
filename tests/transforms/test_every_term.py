"""Each term is right on its own, also where one step or channel dwarfs the others."""

from functools import cache

import exact
import numpy as np
import pytest
import reference

import streamsig as ss

DEPTH = 4
POINTS = 70


def prices(rng, points=POINTS):
    """A price near 100,000 that moves by cents, and a cumulative volume."""
    price = 100_000 + rng.integers(-3, 4, points).cumsum() / 100
    return np.c_[price, np.r_[0, rng.integers(0, 500, points - 1).cumsum()]]


def rates(rng):
    return 1.1 + 1e-5 * rng.standard_normal((POINTS, 1)).cumsum(0)


def altered(points, channel, size):
    """Three random walks, with `size` added to some points of one. The others rest as it jumps."""

    def make(rng):
        added = np.zeros((POINTS, 3))
        added[points, channel] = size
        jumps = np.diff(added, axis=0, prepend=0).any(1, keepdims=True)
        return (rng.standard_normal((POINTS, 3)) * ~jumps).cumsum(0) + added

    return make


def in_turn(rng):
    """Each channel moves only after the one before has stopped, so many terms are zero."""
    moving = np.arange(POINTS)[:, None] * 3 // POINTS == np.arange(3)
    return (rng.standard_normal((POINTS, 3)) * moving).cumsum(0)


def ticks(moving, channels=3):
    """Prices on a grid, each of which moves at this share of the steps. Many terms cancel."""

    def make(rng):
        shape = POINTS, channels
        return 100 + (rng.integers(-2, 3, shape) * (rng.random(shape) < moving)).cumsum(0) / 100

    return make


CASES = {
    "basepoint": (prices, (ss.Time(), ss.Basepoint())),
    "basepoint first": (prices, (ss.Basepoint(), ss.Time())),
    "lead-lag": (rates, (ss.Basepoint(), ss.LeadLag())),
    "lead-lag first": (rates, (ss.LeadLag(), ss.Basepoint())),
    "visibility": (prices, (ss.Visibility(),)),
    "both ends": (prices, (ss.Basepoint(), ss.Visibility())),
    "time-joined": (prices, (ss.TimeJoined(),)),
    "opening gap": (altered(slice(1, None), 1, 1e7), ()),
    "small opening gap": (altered(slice(1, None), 2, 3e3), ()),
    "overnight gap": (altered(slice(30, None), 0, 1e6), ()),
    "closing gap": (altered(slice(-1, None), 0, -1e7), ()),
    "reset": (altered(slice(2, 50), 2, 1e6), (ss.LeadLag([2]),)),
    "bad tick": (altered(1, 1, 1e6), ()),
    "in turn": (in_turn, ()),
    "ticks": (ticks(0.2), ()),
}


@cache
def case(name):
    """The stream, its embeddings and embedded path, and a batch that starts with it."""
    make, chain = CASES[name]
    rng = np.random.default_rng(0)
    x = make(rng)
    others = [rng.standard_normal((points, x.shape[1])).cumsum(0) for points in [POINTS, 300] * 8]
    return x, chain, reference.embed(x, chain), [x, *others]


def assert_within(got, want, allowed):
    error = np.abs(got - want)
    assert (error <= allowed).all(), f"{np.max(error / np.maximum(allowed, 1e-300))} of tolerance"


every_case = pytest.mark.parametrize("name", CASES)


def test_a_small_term_does_not_depend_on_the_batch(rng):
    x = np.array([[100000, 0], [100000.02, 300], [100000.01, 500], [100000.04, 900]])
    column, embed = ss.words(3, 3).index((2, 1, 1)), ("time", "basepoint")
    for batch in [x], [x, *(prices(rng, 300) for _ in range(15))]:
        assert ss.signature(batch, 3, embed=embed)[0, column] == pytest.approx(0.26333, rel=1e-4)


@every_case
def test_signatures_means_and_chosen_words(name):
    x, chain, path, batch = case(name)
    want, allowed = exact.tolerance(path, DEPTH)
    assert_within(ss.signature(x, DEPTH, embed=chain), want, allowed)
    assert_within(ss.signature(batch, DEPTH, embed=chain)[0], want, allowed)
    assert_within(ss.signature(np.array([x] * 40), DEPTH, embed=chain), want, allowed)
    assert_within(ss.expected_signature(np.array([x] * 16), DEPTH, embed=chain), want, allowed)
    chosen = ss.words(path.shape[1], DEPTH)[::7]
    got = ss.signature(batch, DEPTH, embed=chain, words=chosen)[0]
    assert_within(got, want[::7], allowed[::7])


@every_case
@pytest.mark.parametrize("window", [ss.Sliding(60), ss.Expanding(step=23), ss.Dyadic(2)], ids=repr)
def test_windows(name, window):
    x, chain, _, _ = case(name)
    rows = ss.signature(np.array([x] * 8), 3, embed=chain, window=window)[0]
    bounds = {
        ss.Sliding: {0: slice(60), -1: slice(-60, None)},
        ss.Expanding: {1: slice(47), 2: slice(70)},
        ss.Dyadic: {0: slice(70), 2: slice(34, 70)},
    }
    for row, points in bounds[type(window)].items():
        assert_within(rows[row], *exact.tolerance(reference.embed(x[points], chain), 3))


def test_a_long_stream_in_pieces(rng):
    x = prices(rng, 1500)
    x[700:, 0] -= 30_000
    path = reference.embed(x, [ss.Time(), ss.Basepoint()])
    assert_within(ss.signature(x, 3, embed=("time", "basepoint")), *exact.tolerance(path, 3))


def test_a_few_cancelled_words_among_many(rng):
    """They are walked again on their own, and here each is zero."""
    x = rng.standard_normal((8, 100, 24)).cumsum(1)
    x[3, :50, 1], x[3, 49:, 0] = x[3, 49, 1], x[3, 49, 0]
    want, allowed = exact.tolerance(x[3], 2)
    assert (want == 0).sum() == 1
    assert_within(ss.signature(x, 2)[3], want, allowed)
    cotangent = rng.standard_normal((8, len(want)))
    every_word = ss.signature_vjp(x, 2, cotangent, words=ss.words(24, 2))
    reference.assert_close(ss.signature_vjp(x, 2, cotangent), every_word)


@pytest.mark.parametrize(
    ("moving", "channels", "depth", "chain"),
    [
        (1, 3, 4, ()),
        (0.3, 3, 4, ()),
        (0.1, 12, 2, ()),
        (0.04, 5, 3, ()),
        (0.3, 1, 5, (ss.LeadLag(),)),
    ],
)
def test_terms_that_cancel_on_a_grid(rng, moving, channels, depth, chain):
    """Each is kept only if its steps cancel. If its letters never move in order, it is zero."""
    x = [ticks(moving, channels)(rng)[: POINTS - index % 3] for index in range(16)]
    for stream in x[::2]:
        stream[-1] = stream[0]
    for row, stream in zip(ss.signature(x, depth, embed=chain), x, strict=True):
        assert_within(row, *exact.tolerance(reference.embed(stream, chain), depth))


@every_case
def test_log_signatures_lose_no_more_than_the_logarithm_itself(name):
    _, chain, path, batch = case(name)
    levels, channels = exact.levels(path, DEPTH), path.shape[1]
    want = exact.logarithm(levels).astype(float)
    # Any logarithm rounds each product in its series, and those of the magnitudes bound them all.
    sizes = np.split(exact.magnitudes(path, DEPTH), np.cumsum([len(k) for k in levels[:-1]]))
    allowed = np.maximum(1e-6 * np.abs(want), 2e-15 * exact.logarithm(sizes, sign=1))
    assert_within(ss.logsignature(batch, DEPTH, embed=chain, basis="tensor")[0], want, allowed)
    lyndon = [ss.words(channels, DEPTH).index(w) for w in ss.lyndon_words(channels, DEPTH)]
    got = ss.logsignature(batch, DEPTH, embed=chain, basis="words")[0]
    assert_within(got, want[lyndon], allowed[lyndon])


@pytest.mark.parametrize("name", [*CASES, "walks"])
def test_log_signatures_are_as_accurate_as_the_logarithm_of_horners_rule(name):
    """One rounding error is luck, so each set of anagrams is judged by its worst in 8 streams."""
    make, chain = CASES.get(name, (altered(0, 0, 0), ()))
    rng = np.random.default_rng(0)
    x = np.array([make(rng) for _ in range(8)])
    paths = [reference.embed(stream, chain) for stream in x]
    channels = paths[0].shape[1]
    words = ss.words(channels, DEPTH)
    # Chosen words are all walked by Horner's rule.
    horner = ss.signature(x, DEPTH, embed=chain, words=words)
    tensor = np.array([exact.logarithm(exact.levels(path, DEPTH)) for path in paths], float)
    for basis, own in ("tensor", words), ("words", ss.lyndon_words(channels, DEPTH)):
        want = tensor[:, [words.index(word) for word in own]]
        ours = np.abs(ss.logsignature(x, DEPTH, embed=chain, basis=basis) - want)
        theirs = np.abs(ss.algebra.log(horner, channels, basis) - want)
        theirs = np.maximum(theirs, np.spacing(np.abs(want)) / 2)
        letters = [sorted(word) for word in own]
        sets = [[other == same for other in letters] for same in letters if same[0] != same[-1]]
        ours, theirs = np.array([[ours[:, same].max(), theirs[:, same].max()] for same in sets]).T
        assert_within(ours, 0, 10 * theirs)
        assert np.mean(ours <= 3 * theirs) > 0.5


def assert_gradient(batch, row, chain, depth, rng):
    """Each column weighs in at its own scale, as it does after a scaler."""
    x, path = batch[row], reference.embed(batch[row], chain)
    sizes = exact.magnitudes(path, depth)
    cotangent = rng.standard_normal(sizes.shape) / np.where(sizes > 0, sizes, 1)
    seeds = np.tile(cotangent, (len(batch), 1))
    gradient = ss.signature_vjp(batch, depth, seeds, embed=chain)[row]
    for channel in range(x.shape[1]):
        direction = np.zeros_like(x)
        direction[:, channel] = rng.integers(-9, 10, len(x))
        moved = reference.embed(direction, chain) - reference.embed(0 * x, chain)
        slopes = cotangent * exact.slopes(path, moved, depth)
        assert_within((gradient * direction).sum(), slopes.sum(), 1e-6 * np.abs(slopes).sum())


@every_case
def test_gradients(name, rng):
    x, chain, _, _ = case(name)
    assert_gradient(np.array([x] * 8), 0, chain, DEPTH, rng)
