"""What is to be predicted, classes or numbers, and how much of a feature it explains."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.random import Generator
from scipy.special import log_softmax

from streamsig._samples.features import Band, Scaler
from streamsig._utils.memory import check_memory
from streamsig._utils.typing import Floats, Indices, Reals
from streamsig.learn._pooled.views import Singles

# Features are float32 roots of standardized streams, so their rounding has one size.
_ROUNDING = 1e-5
# A sample has this many streams of each class, if it can, before any class has more.
_LEAST_SAMPLED = 10
# Folds split numbers into so many sizes, unless their ranks have this correlation with their order.
_SIZES, _SORTED = 3, 0.9


@dataclass(frozen=True)
class Targets:
    """Indicators of classes, or standardized numbers."""

    values: Floats  # (streams, targets)
    weights: Floats
    labels: Indices  # all zero for numbers
    are_classes: bool

    @classmethod
    def of_classes(cls, labels: Indices, classes: int, weights: Floats) -> Self:
        check_memory(9 * len(labels) * classes, f"a fit of {classes:,} classes", "merge some")
        return cls((labels[:, None] == np.arange(classes)).astype(float), weights, labels, True)

    @classmethod
    def of_numbers(cls, numbers: Floats, weights: Floats) -> tuple[Self, Scaler]:
        """The targets, and what standardized them."""
        check_memory(24 * numbers.size, f"a fit of {numbers.shape[1]:,} targets", "fit fewer")
        mean = np.average(numbers, axis=0, weights=weights)
        deviation = np.sqrt(np.average((numbers - mean) ** 2, axis=0, weights=weights))
        scaler = Scaler.of(mean, deviation, Band.of(numbers[weights > 0]))
        return cls(scaler.transform(numbers), weights, np.zeros(len(numbers), int), False), scaler

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Indices) -> Self:
        return replace(
            self, values=self.values[rows], weights=self.weights[rows], labels=self.labels[rows]
        )

    def sample(self, most: int, generator: Generator) -> Indices:
        """Rows in order, with the classes in proportion, but for rare ones."""
        order = generator.permutation(len(self))
        order = order[self.labels[order].argsort(kind="stable")]
        labels = self.labels[order]
        turns = np.arange(len(self)) - np.searchsorted(labels, labels)
        urgency = (turns - _LEAST_SAMPLED) / np.bincount(labels)[labels]
        return np.sort(order[urgency.argsort(kind="stable")[:most]])

    def folds(self, count: int) -> list[Indices]:
        """Rows to hold out: a run from each class or size of number that has several.

        Neighbors stay together, since overlapping windows would give each other away.
        """
        strata, places = self.labels, np.arange(len(self))
        if not self.are_classes:
            ranks = self.values[:, 0].argsort(kind="stable").argsort()
            # Where the streams are sorted by their targets, a long run would leave a gap in those.
            is_sorted = len(self) <= count or abs(np.corrcoef(ranks, places)[0, 1]) > _SORTED
            strata = ranks // (count if is_sorted else -(-len(self) // _SIZES))
        order = strata.argsort(kind="stable")
        order = order[np.bincount(strata)[strata[order]] > 1]
        turns = places[: len(order)] % count
        turns = turns[np.lexsort((turns, strata[order]))]
        return [order[turns == fold] for fold in range(min(count, len(order)))]

    def covariances(self, features: Reals, weights: Floats) -> Reals:
        """Of shape (targets, features), with these weights in place of the streams' own."""
        shares = weights / weights.sum()
        centered = shares[:, None] * (self.values - shares @ self.values)
        covariances: Reals = centered.T.astype(features.dtype) @ features
        return covariances

    def explained(self, features: Singles, weights: Floats) -> Singles:
        """The variance of each feature that the targets explain, under these weights."""
        sizes = np.maximum(weights @ self.values**2 / weights.sum(), 1e-12).astype(np.float32)
        explained: Singles = 1 / sizes @ self.covariances(features, weights) ** 2
        return explained

    def loss(self, scores: Floats) -> tuple[float, Floats]:
        """The negative log-likelihood of logits, or of Gaussian means, and its gradient."""
        weights = self.weights[:, None]
        if self.are_classes:
            # Smoothed labels, as in Platt's scaling, keep logits finite when no score is wrong.
            doubt = 1 / (len(self) + 2)
            truth = (1 - doubt) * self.values + doubt / self.values.shape[1]
            logs = log_softmax(scores, axis=1)
            return -np.sum(weights * truth * logs), weights * (np.exp(logs) - truth)
        misses = scores - self.values
        squares = np.sum(weights * misses**2) + 1e-12
        return weights.sum() / 2 * np.log(squares), weights.sum() / squares * weights * misses


def standardize(features: Singles, reach: float, weights: Floats) -> tuple[Scaler, Singles]:
    """Bring features within -1 and 1, in place: the scaler, and the variances that are left."""
    shares = (weights / weights.sum()).astype(np.float32)
    band = Band.of(np.stack([features.min(axis=0), features.max(axis=0)]), _ROUNDING)
    mean = shares @ features
    features -= mean
    scaler = Scaler.of(mean, reach * np.sqrt(shares @ features**2), band)
    features /= scaler.scale
    features.clip(-1, 1, out=features)
    return scaler, np.maximum(shares @ features**2 - (shares @ features) ** 2, 1e-6)


def standardized(features: Singles, scaler: Scaler) -> Singles:
    """What `standardize` made of such features, in place."""
    features -= scaler.mean
    features /= scaler.scale
    return features.clip(-1, 1, out=features)
