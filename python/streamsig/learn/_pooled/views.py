"""The two kinds of feature: signatures pooled over windows, and values at fixed places."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from streamsig import _native
from streamsig._stored.state import record
from streamsig._utils.threads import as_jobs
from streamsig._utils.typing import Floats, Indices, Ints

Singles: TypeAlias = NDArray[np.float32]

# What the engine keeps of each word over all windows, and how much each counts. Those that say
# when things happen hurt where nothing depends on that.
POOLS = {"max": 1, "min": 1, "mean": 1, "early": 0.6, "over": 1, "argmax": 0.7}
LETTERS = ("time", "a", "b")
WORDS = _native.words(len(LETTERS), 4)


@record("pooled_views")
@dataclass(frozen=True)
class Views:
    """Ways to look at the values of a `Grid`, each as a path of time and two mixtures."""

    # Features are clipped at so many deviations, so that heavy tails decide no score.
    reach: ClassVar[float] = 1.5
    # A feature is scaled by this power of the share of its variance that the targets explain.
    selectivity: ClassVar[float] = 1.25

    weights: Floats  # (views, 2, channels)
    shapes: Ints  # (views, 7): delay, block, differences, steps, start, stop and scaled
    words: Ints  # (views, words): places in `WORDS`
    thresholds: Floats  # (views, words)

    def __len__(self) -> int:
        return len(self.shapes)

    def __getitem__(self, chosen: Indices) -> Self:
        return type(self)(*(array[chosen] for array in vars(self).values()))

    @property
    def width(self) -> int:
        return self.words.size * len(POOLS)

    def features(self, values: Floats, n_jobs: int | None) -> Singles:
        """A row for each stream, by view, then word, then pool."""
        rows = np.empty((len(values), self.width), dtype=np.float32)
        _native.pool_views(values, **vars(self), out=rows, n_jobs=as_jobs(n_jobs))
        return rows

    def prior_scales(self) -> Singles:
        return np.tile(np.array(list(POOLS.values()), np.float32), self.words.size)

    def by_channel(self, amounts: Floats) -> Floats:
        """An amount for each feature, shared among the channels that it is made from."""
        squares = (self.weights**2).sum(axis=1)
        shares = squares / np.maximum(squares.sum(axis=1, keepdims=True), np.finfo(float).tiny)
        shared: Floats = amounts.reshape(len(self), -1).sum(axis=1) @ shares
        return shared

    def names(self, channels: Sequence[str]) -> list[str]:
        spelled = [",".join(LETTERS[letter] for letter in word) for word in WORDS]
        return [
            f"v{view}:{pool}:S({spelled[word]})"
            for view, words in enumerate(self.words)
            for word in words
            for pool in POOLS
        ]


@record("places")
@dataclass(frozen=True)
class Places:
    """Each channel's means over equal intervals of the stretched stream."""

    # A linear model can cancel what streams have in common, to leave a faint signal. It needs
    # values that are not clipped, and also those that explain nothing by themselves.
    reach: ClassVar[float] = 6.0
    selectivity: ClassVar[float] = 0.0

    points: int
    channels: int
    intervals: int

    @property
    def width(self) -> int:
        return self.intervals * self.channels

    def features(self, values: Floats, n_jobs: int | None) -> Singles:
        """A row for each stream, by interval and then channel."""
        edges = np.arange(self.intervals + 1) * self.points // self.intervals
        sums = np.add.reduceat(values[:, : self.points], edges[:-1], axis=1)
        means: Singles = (sums / np.diff(edges)[:, None]).astype(np.float32)
        return means.reshape(len(values), self.width)

    def prior_scales(self) -> Singles:
        return np.ones(self.width, np.float32)

    def by_channel(self, amounts: Floats) -> Floats:
        shared: Floats = amounts.reshape(-1, self.channels).sum(axis=0)
        return shared

    def names(self, channels: Sequence[str]) -> list[str]:
        return [
            f"{interval + 1}/{self.intervals}:mean({channel})"
            for interval in range(self.intervals)
            for channel in channels
        ]


# Features of one kind, which get a linear model of their own.
Family: TypeAlias = Views | Places
