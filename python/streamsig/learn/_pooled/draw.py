"""Drawing random views, from the channels that matter."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from streamsig._utils.typing import Floats, Ints, Mask
from streamsig.learn._pooled.grid import LEAST_POINTS, Grid
from streamsig.learn._pooled.screen import screen
from streamsig.learn._pooled.targets import Targets
from streamsig.learn._pooled.views import POOLS, WORDS, Family, Places, Views

# Words are much alike, so more views of fewer words give more for the same number of features.
_WORDS_IN_VIEW = 32
_MOVING_WORDS = np.flatnonzero([any(word) for word in WORDS])
# A family's Gram matrix stays small enough to solve exactly, for any number of streams.
_MOST_VIEWS = 40
_MOST_PLACES = 256
_MOST_STEPS = 12
_SCREENED_STREAMS = 200


@dataclass(frozen=True)
class _Kind:
    """What the views of a family have in common. They take the items of a tuple in turn."""

    # 0 follows running sums, 1 values and 2 changes.
    differences: tuple[int, ...] = (0, 1, 0, 2)
    scaled: tuple[bool, ...] = (False,)
    local: bool = False
    paced: bool = False
    screened: bool = True


_KINDS = (
    _Kind((1,)),
    _Kind((0,)),
    _Kind((0, 1, 2), scaled=(False, False, False, True), local=True),
    _Kind((2,)),
    _Kind(scaled=(True,)),
)
_PACED_KINDS = (_Kind((0,), paced=True), _Kind((1,), paced=True), _Kind((0, 1, 2), paced=True))
# Screening takes one channel at a time, so it misses those that matter only together.
_UNSCREENED_KIND = _Kind(screened=False)


def draw_families(
    grid: Grid,
    values: Floats,
    targets: Targets | None,
    count: int,
    generator: Generator,
    n_jobs: int | None,
) -> list[Family]:
    """Families of `count` views in all, and then the places."""
    varying = ~grid.scaler.constant
    relevance, kinds = np.ones(varying.sum()), list(_KINDS)
    if grid.paced_points:
        kinds += _PACED_KINDS
    if targets is not None and len(relevance) > 1:
        rows = targets.sample(_SCREENED_STREAMS, generator)
        sample = values[rows, : grid.points].compress(varying, axis=2)
        relevance = screen(sample, targets[rows], generator)
        kinds.append(_UNSCREENED_KIND)
    kinds *= -(-count // (_MOST_VIEWS * len(kinds)))
    families: list[Family] = []
    for number, kind in enumerate(kinds[:count]):
        size = len(range(number, count, len(kinds)))
        chances = relevance if kind.screened else np.ones_like(relevance)
        span = (grid.points, values.shape[1]) if kind.paced else (0, grid.points)
        weights = _mixtures(size, varying, chances, generator)
        views = _views(weights, _shapes(size, kind, span, generator), generator)
        families.append(_with_thresholds(views, values, generator, n_jobs))
    intervals = max(min(grid.points, _MOST_PLACES // len(varying)), 1)
    return [*families, Places(grid.points, len(varying), intervals)]


def _shapes(count: int, kind: _Kind, span: tuple[int, int], generator: Generator) -> Ints:
    starts, lengths = np.full(count, span[0]), np.full(count, span[1] - span[0])
    if kind.local:
        whole = lengths
        lengths = np.maximum(whole / 2 / 12 ** generator.random(count), LEAST_POINTS).astype(int)
        # Drawn by their middles, so that the ends of a stream are seen as often as the rest.
        starts += np.clip(generator.integers(whole) - lengths // 2, 0, whole - lengths)
    # Widths are log-uniform from 3 points to half, one from each slice, so that no scale is missed.
    shares = (np.arange(count) + generator.random(count)) / count
    widths = np.rint(3 * (lengths / 6) ** shares).astype(np.int64)
    delays = generator.integers(1, widths // 2, endpoint=True)
    blocks = -(-widths // _MOST_STEPS)
    differences, scaled = np.resize(kind.differences, count), np.resize(kind.scaled, count)
    steps = np.minimum(np.rint(widths / blocks), (lengths - delays) // blocks - differences)
    shapes = [delays, blocks, differences, steps, starts, starts + lengths, scaled]
    return np.column_stack(shapes).astype(np.int64)


def _mixtures(count: int, varying: Mask, relevance: Floats, generator: Generator) -> Floats:
    """Two for each view. Half of the views mix only some of the channels that are let in."""
    # A channel with an eighth of the greatest relevance is always let in.
    let_in = generator.random((count, 1, len(relevance))) < 8 * relevance
    most = let_in.sum(axis=2, keepdims=True)
    some = (most + 1) ** generator.random((count, 2, 1)) // 1
    mixed = np.where(generator.random((count, 1, 1)) < 0.5, most, some)
    ranks = (generator.random((count, 2, len(relevance))) - let_in).argsort().argsort()
    weights = np.zeros((count, 2, len(varying)))
    weights[:, :, varying] = generator.normal(size=ranks.shape) * (ranks < mixed) * relevance**0.25
    return weights


def _views(weights: Floats, shapes: Ints, generator: Generator) -> Views:
    shuffled = generator.permuted(np.tile(_MOVING_WORDS, (len(shapes), 1)), axis=1)
    words = np.sort(shuffled[:, :_WORDS_IN_VIEW]).astype(np.int64)
    return Views(weights, shapes, words, np.zeros(words.shape))


def _with_thresholds(
    views: Views, values: Floats, generator: Generator, n_jobs: int | None
) -> Views:
    """Each word's threshold is its value in a random window of a random stream."""
    single = views[np.tile(np.arange(len(views)), 4)]
    delays, blocks, differences, steps, starts, stops, _ = single.shapes.T
    needed = delays + blocks * (differences + steps)
    starts[:] = generator.integers(starts, stops - needed, endpoint=True)
    stops[:] = starts + needed
    features = single.features(values[generator.integers(len(values), size=8)], n_jobs)
    seen = features[:, :: len(POOLS)].reshape(-1, views.words.size)
    drawn = seen[generator.integers(len(seen), size=seen.shape[1]), np.arange(seen.shape[1])]
    drawn = drawn.reshape(views.words.shape).astype(float)
    # Just above it, or rounding would decide the count in streams that repeat their values.
    return replace(views, thresholds=drawn + 1e-3 * np.abs(drawn) + 1e-6)
