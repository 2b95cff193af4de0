"""One family of features, from its trial on a sample of the streams to its part of the model."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.random import Generator

from streamsig._samples.features import Scaler
from streamsig._utils.typing import Floats, Indices
from streamsig.learn._pooled.linear import PENALTIES, held_out_scores, solve_ridge
from streamsig.learn._pooled.model import Member
from streamsig.learn._pooled.targets import Targets, standardize, standardized
from streamsig.learn._pooled.views import Family, Singles, Views

_VALIDATED_FEATURES = 1500
# Chance explains about one stream's share of a feature. With this many added, luck counts little.
_CHANCE_STREAMS = 10


@dataclass(frozen=True)
class Trial:
    """What the pilot streams tell of one family."""

    family: Family
    features: Singles  # of the pilot streams, standardized
    scaler: Scaler
    # A feature is larger, and so is penalized less, the more of it the targets explain.
    scales: Singles
    scores: Floats  # (penalties, held-out streams, targets)

    @classmethod
    def run(
        cls,
        family: Family,
        features: Singles,
        pilot: Targets,
        folds: list[Indices],
        generator: Generator,
    ) -> Self:
        """Standardizes `features` in place."""
        scaler, variances = standardize(features, family.reach, pilot.weights)
        prior = family.prior_scales() / np.sqrt(variances)

        def scales(some: Singles, columns: Indices | slice, held: Indices | slice) -> Singles:
            weights = pilot.weights.copy()
            weights[held] = 0
            shares = pilot.explained(some, weights) / variances[columns]
            shares += _CHANCE_STREAMS / len(pilot)
            scales: Singles = prior[columns] * (shares / shares.max()) ** family.selectivity
            return scales

        columns = np.sort(generator.permutation(family.width)[:_VALIDATED_FEATURES])
        some = features.take(columns, axis=1)
        scores = [np.empty((len(PENALTIES), 0, pilot.values.shape[1]))]
        for held in folds:
            scaled = some * scales(some, columns, held)
            scores.append(held_out_scores(scaled, pilot.values, pilot.weights, held))
        whole = scales(features, np.s_[:], np.s_[:0])
        return cls(family, features, scaler, whole, np.hstack(scores))

    def thinned(self, most: int) -> Self:
        """With no more than so many views."""
        if not isinstance(self.family, Views) or len(self.family) <= most:
            return self
        # Evenly over the widths: the views that are best on their own are much alike.
        views = ((np.arange(most) + 0.5) * len(self.family) / most).astype(np.intp)
        columns = np.arange(self.family.width).reshape(len(self.family), -1)[views].ravel()
        return replace(
            self,
            family=self.family[views],
            features=self.features.take(columns, axis=1),
            scaler=self.scaler[columns],
            scales=self.scales[columns],
        )

    def solve(self, values: Floats, targets: Targets, penalty: float, n_jobs: int | None) -> Member:
        """The model of all the streams."""

        def features(rows: slice) -> Singles:
            if len(self.features) == len(values):
                return self.features[rows] * self.scales
            made = standardized(self.family.features(values[rows], n_jobs), self.scaler)
            made *= self.scales
            return made

        coef, intercept = solve_ridge(
            features, self.family.width, targets.values, targets.weights, penalty
        )
        coef *= self.scales[:, None]
        return Member(self.family, self.scaler, coef.astype(np.float32), intercept)

    def channel_shares(self, member: Member, pilot: Targets) -> Floats:
        """By what each feature adds to the covariance of scores and targets (Pratt's measure)."""
        added = np.einsum("ft,tf->f", member.coef, pilot.covariances(self.features, pilot.weights))
        return as_shares(self.family.by_channel(added))


def as_shares(amounts: Floats) -> Floats:
    """Of their positive parts, or equal if there are none."""
    positive = np.maximum(amounts, np.finfo(float).tiny, dtype=float)
    shares: Floats = positive / positive.sum()
    return shares
