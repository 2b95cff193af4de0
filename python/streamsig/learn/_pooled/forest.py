"""Randomized trees on quantiles, for the levels and sizes that a linear model cannot follow."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from sklearn.ensemble import ExtraTreesRegressor

from streamsig._samples.features import Band, Scaler, chunks
from streamsig._stored.state import record
from streamsig._utils.threads import thread_count
from streamsig._utils.typing import Floats, Indices
from streamsig.learn._pooled.targets import Targets
from streamsig.learn._pooled.views import Singles

_INTERVALS = (1, 2, 4, 8)
_QUANTILES = np.linspace(0, 1, 5)
_TRIED_FEATURES = 0.1
# A tree has at most so many leaves, and so many numbers in them.
_MOST_LEAVES, _MOST_NUMBERS = 1000, 20_000
# The values are standardized, so their rounding has one size.
_ROUNDING = 1e-12


@record("interval_quantiles")
@dataclass(frozen=True)
class Quantiles:
    """Of dyadic intervals of some channels' values, changes, second changes and spectra."""

    points: int
    channels: Indices

    def features(self, values: Floats) -> Floats:
        """A row for each stream, by channel. Each interval also has a mean and a deviation."""
        some = chunks(len(values), 8 * self.points * len(self.channels))
        return np.vstack([self._features(values[rows]) for rows in some])

    def _features(self, values: Floats) -> Floats:
        series = np.ascontiguousarray(values[:, : self.points, self.channels].mT)
        columns = []
        for each in (series, np.diff(series), np.diff(series, 2), np.abs(np.fft.rfft(series))):
            for count in _INTERVALS:
                for part in np.array_split(each, min(count, each.shape[2]), axis=2):
                    places = np.unique(np.rint(_QUANTILES * (part.shape[2] - 1)).astype(int))
                    columns += [np.sort(part)[..., places], part.mean(axis=2), part.std(axis=2)]
        return np.dstack(columns).reshape(len(values), -1)


@record("pooled_forest")
@dataclass(frozen=True)
class Forest:
    """The nodes of all its trees, as plain arrays."""

    quantiles: Quantiles
    scaler: Scaler
    roots: Indices
    columns: NDArray[np.int32]  # negative for a leaf
    thresholds: Floats
    children: NDArray[np.int32]  # (nodes, 2): up to the threshold, and over it
    leaves: Singles  # (nodes, targets): what a tree adds to the scores

    @classmethod
    def grow(
        cls,
        quantiles: Quantiles,
        features: Floats,
        targets: Targets,
        count: int,
        generator: Generator,
        n_jobs: int | None,
    ) -> tuple[Self, Floats]:
        """`count` trees, and how much more than their share each channel's features explain."""
        # Trees work in float32, and take a range under 1e-7 for none.
        scaler = Scaler.of(
            features.mean(axis=0), features.std(axis=0), Band.of(features, _ROUNDING)
        )
        leaves = np.clip(_MOST_NUMBERS // targets.values.shape[1], 8, _MOST_LEAVES)
        grown = ExtraTreesRegressor(
            count,
            max_features=_TRIED_FEATURES,
            min_samples_leaf=-(-len(targets) // int(leaves)),
            random_state=generator.integers(2**32),
            n_jobs=thread_count(n_jobs),
        )
        truth = targets.values[:, 0] if targets.values.shape[1] == 1 else targets.values
        grown.fit(scaler.transform(features), truth, targets.weights)
        trees = [each.tree_ for each in grown.estimators_]
        sizes = np.array([tree.node_count for tree in trees])
        roots = sizes.cumsum() - sizes
        children = np.hstack([(tree.children_left, tree.children_right) for tree in trees])
        forest = cls(
            quantiles,
            scaler,
            roots,
            np.concatenate([tree.feature for tree in trees], dtype=np.int32),
            np.concatenate([tree.threshold for tree in trees]),
            (children + roots.repeat(sizes)).T.astype(np.int32, order="C"),
            np.concatenate([tree.value[..., 0] / count for tree in trees], dtype=np.float32),
        )
        excess = np.maximum(grown.feature_importances_ - 1 / features.shape[1], 0)
        return forest, excess.reshape(len(quantiles.channels), -1).sum(axis=1)

    @property
    def width(self) -> int:
        return len(self.scaler.mean)

    def times(self, share: float) -> Self:
        return replace(self, leaves=self.leaves * np.float32(share))

    def scores(self, values: Floats, n_jobs: int | None) -> Floats:
        features = self.scaler.transform(self.quantiles.features(values)).astype(np.float32)
        nodes = self.roots.repeat(len(values))
        active = np.arange(len(nodes))
        while len(active := active[self.columns[nodes[active]] >= 0]):
            at = nodes[active]
            over = features[active % len(values), self.columns[at]] > self.thresholds[at]
            nodes[active] = self.children[at, over.view(np.uint8)]
        scores = np.zeros((len(values), self.leaves.shape[1]))
        for reached in nodes.reshape(len(self.roots), -1):
            scores += self.leaves[reached]
        return scores
