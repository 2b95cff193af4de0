"""A fitted model: a sum of linear functions of clipped features, and for numbers a forest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from streamsig._samples.features import Scaler, chunks
from streamsig._stored.state import record
from streamsig._streams.container import Streams
from streamsig._utils.typing import Floats
from streamsig.learn._least_squares.blas import blas_threads_for
from streamsig.learn._pooled.forest import Forest
from streamsig.learn._pooled.grid import Grid
from streamsig.learn._pooled.targets import standardized
from streamsig.learn._pooled.views import Family, Singles

_CACHED_ROWS = 32


@record("pooled_member")
@dataclass(frozen=True)
class Member:
    """A linear model of one family's features."""

    family: Family
    scaler: Scaler
    coef: Singles
    intercept: Floats

    @property
    def width(self) -> int:
        return self.family.width

    def times(self, share: float) -> Self:
        return replace(self, coef=self.coef * np.float32(share), intercept=self.intercept * share)

    def scores(self, values: Floats, n_jobs: int | None) -> Floats:
        # Sums in float32 would depend visibly on how many streams come together.
        coef = self.coef.astype(np.float64)
        features = self.family.features(values, n_jobs)
        parts = np.array_split(features, -(-len(features) // _CACHED_ROWS))
        scores: Floats = np.vstack([standardized(part, self.scaler) @ coef for part in parts])
        return scores + self.intercept


@record("pooled_model")
@dataclass(frozen=True)
class PooledModel:
    grid: Grid
    members: Sequence[Member]
    forest: Forest | None = None

    def scores(self, streams: Streams, n_jobs: int | None) -> Floats:
        """A row for each stream, and a column for each class or target."""
        scores = np.zeros((len(streams), len(self.members[0].intercept)))
        members: Sequence[Member | Forest]
        members = [*self.members, self.forest] if self.forest else self.members
        width = max(self.grid.size, *(member.width for member in members))
        with blas_threads_for(scores.shape[1]):
            for rows in chunks(len(streams), width, least=16):
                values = self.grid.values(streams[rows])
                for member in members:
                    scores[rows] += member.scores(values, n_jobs)
        return scores
