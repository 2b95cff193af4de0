"""All that least squares needs of any number of rows, in memory that does not grow with them.

Rows are folded into a QR factor. A Gram matrix would be as small, but it squares the condition
number, and signatures are too collinear for that.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dgemqrt, dgeqrt

from streamsig._samples.features import Band, Scaler
from streamsig._samples.splits import CrossValidation, cv_splits
from streamsig._stored.state import record
from streamsig._utils.checks import as_integer, is_number
from streamsig._utils.typing import Floats, Indices
from streamsig.errors import InvalidValue

_TRAIN, _TEST = 1, 2


@dataclass(frozen=True)
class Folds:
    """Rows grouped into parts, so that each validation split is a choice of whole parts."""

    parts: Indices  # of each row
    roles: NDArray[np.int8]  # (splits, parts): _TRAIN, _TEST or 0

    @classmethod
    def interleaved(cls, rows: int, count: int) -> Self:
        """Rows dealt out in turn, which needs no knowledge of the rows to come."""
        return cls(np.arange(rows) % count, _TRAIN + np.eye(count, dtype=np.int8))

    @classmethod
    def forward(cls, rows: int, count: int, gap: int) -> Self:
        """Blocks of time, each tested by a fit on the rows that end `gap` before it starts."""
        edges = np.arange(count + 1) * rows // count
        starts, stops = edges[1:-1, None], edges[2:, None]
        firsts = np.unique(np.r_[edges[:-1], np.maximum(starts[:, 0] - gap, 0)])
        roles = _TRAIN * (firsts < starts - gap) + _TEST * ((starts <= firsts) & (firsts < stops))
        return cls(np.searchsorted(firsts, np.arange(rows), "right") - 1, roles.astype(np.int8))

    @classmethod
    def of(cls, cv: CrossValidation, rows: int) -> Self:
        """From a number of folds, or a splitter or list of splits as in scikit-learn."""
        if is_number(cv):
            count = as_integer(cv, "cv", 2)
            # More rows may come later, so a few folds can be empty for now.
            if count > max(rows, 100):
                raise InvalidValue(
                    f"cv is {cv}, but there are only {rows} streams; use fewer folds"
                )
            return cls.interleaved(rows, count)
        splits = cv_splits(cv, rows)
        if not splits:
            raise InvalidValue("cv gave no splits; pass a number, a splitter or a list of splits")
        roles = np.zeros((len(splits), rows), dtype=np.int8)
        for role, (train, test) in zip(roles, splits, strict=True):
            role[train], role[test] = _TRAIN, _TEST
        roles, parts = np.unique(roles, axis=1, return_inverse=True)
        return cls(parts, roles)

    def __getitem__(self, rows: slice | Indices) -> Self:
        return replace(self, parts=self.parts[rows])

    def tested(self) -> int:
        """How many rows are tested, by splits that have any to train on."""
        roles = self.roles[:, self.parts]
        return int((roles[(roles == _TRAIN).any(axis=1)] == _TEST).sum())


@record("moments")
@dataclass(frozen=True)
class Moments:
    """Weighted rows of features, then targets.

    `factor` has the same sums of squares as the centered rows, and the same sums of products
    but for those between two targets.
    """

    weight: float
    mean: Floats
    factor: Floats

    @classmethod
    def of(cls, rows: Floats, weights: Floats) -> Self:
        """The moments of `rows`, which are overwritten."""
        weight = float(weights.sum())
        mean = weights @ rows / (weight or 1.0)
        rows -= mean
        rows *= np.sqrt(weights)[:, None]
        return cls(weight, mean, rows)

    @classmethod
    def pool(cls, parts: Sequence["Moments"]) -> Self:
        weights = np.array([part.weight for part in parts])
        between = cls.of(np.array([part.mean for part in parts])[weights > 0], weights[weights > 0])
        return replace(between, factor=np.vstack([between.factor, *(p.factor for p in parts)]))

    def about(self, center: Floats) -> Floats:
        """A factor of the rows less `center`, rather than less their own mean."""
        return np.vstack([self.factor, np.sqrt(self.weight) * (self.mean - center)])

    def compressed(self, width: int) -> Self:
        """The same with at most a row for each of the `width` features, and one for the rest."""
        if len(self.factor) <= width + 1:
            return self
        reflectors, blocks, _ = dgeqrt(min(width, 64), self.factor[:, :width])
        targets, _ = dgemqrt(reflectors, blocks, self.factor[:, width:], trans="T")
        factor = np.zeros((width + 1, self.factor.shape[1]))
        factor[:width, :width], factor[:width, width:] = (
            np.triu(reflectors[:width]),
            targets[:width],
        )
        factor[width, width:] = _lengths(targets[width:])
        return replace(self, factor=factor)


@record("fold_moments")
@dataclass(frozen=True)
class Summary:
    """The moments of each part of the rows, and the band of their features and targets."""

    parts: tuple[Moments, ...]
    roles: NDArray[np.int8]
    band: Band
    width: int  # the number of features
    rows: int

    @classmethod
    def of(cls, values: Floats, targets: Floats, band: Band, weights: Floats, folds: Folds) -> Self:
        width = values.shape[1]
        members = (np.flatnonzero(folds.parts == part) for part in range(folds.roles.shape[1]))
        parts = tuple(
            Moments.of(np.hstack([values[rows], targets[rows]]), weights[rows]).compressed(width)
            for rows in members
        )
        return cls(parts, folds.roles, band, width, len(values))

    @staticmethod
    def total(summaries: Iterable["Summary"]) -> "Summary":
        """The summary of several runs of rows that were given their parts by one `Folds`."""
        runs = iter(summaries)
        total = next(runs)
        for run in runs:
            pairs = zip(total.parts, run.parts, strict=True)
            parts = tuple(Moments.pool(pair).compressed(run.width) for pair in pairs)
            total = replace(
                total, parts=parts, band=total.band.merge(run.band), rows=total.rows + run.rows
            )
        return total

    def then(self, later: "Summary") -> "Summary":
        """With interleaved folds, the summary of these rows followed by the `later` ones."""
        turn = -self.rows % len(self.parts)
        return self.total([self, replace(later, parts=later.parts[turn:] + later.parts[:turn])])

    def scaler(self) -> Scaler:
        """Of the features and targets."""
        whole = Moments.pool([replace(p, factor=_lengths(p.factor)[None]) for p in self.parts])
        return Scaler.of(whole.mean, _lengths(whole.factor) / np.sqrt(whole.weight), self.band)

    def splits(self) -> Iterator[tuple[list[int], list[int]]]:
        """The training and test parts of each split that has rows on both sides."""
        filled = np.array([part.weight > 0 for part in self.parts])
        for roles in self.roles * filled:
            train, test = np.flatnonzero(roles == _TRAIN), np.flatnonzero(roles == _TEST)
            if len(train) and len(test):
                yield train.tolist(), test.tolist()


def _lengths(columns: Floats) -> Floats:
    lengths: Floats = np.sqrt(np.einsum("rc,rc->c", columns, columns))
    return lengths
