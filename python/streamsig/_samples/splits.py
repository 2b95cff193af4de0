"""Splits of labeled streams into those to learn from and those to test on."""

from collections.abc import Iterable, Sized
from dataclasses import dataclass
from numbers import Real
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import GroupShuffleSplit, StratifiedShuffleSplit, check_cv

from streamsig._samples.labels import check_labels
from streamsig._stored.state import record
from streamsig._streams.container import Streams, parts_of
from streamsig._utils.checks import checking
from streamsig._utils.typing import Array, Indices
from streamsig.errors import InvalidValue

# Random draws are repeated up to this many times, until they give a split that can be used.
ATTEMPTS = 200


class Splitter(Protocol):
    def split(
        self, X: Any, y: Any = None, groups: Any = None
    ) -> Iterable[tuple[Indices, Indices]]: ...


CrossValidation: TypeAlias = int | Splitter | Iterable[tuple[ArrayLike, ArrayLike]]


def cv_splits(
    cv: CrossValidation, count: int, y: Array | None = None, groups: Array | None = None
) -> list[tuple[Indices, Indices]]:
    """The rows on each side of each split that a `cv` of scikit-learn's makes of `count` rows."""
    rows = np.arange(count)
    with checking("cv"):
        splits = check_cv(cv, y, classifier=y is not None).split(rows, y, groups)
        try:
            return [(rows[train], rows[test]) for train, test in splits]
        except IndexError as error:
            raise InvalidValue(f"cv must give pairs of row numbers: {error}") from error


@record("split")
@dataclass(frozen=True)
class Split:
    """Labels for all the streams, and the rows to learn from and to test on."""

    y: Array
    learning: Indices
    test: Indices


class Splits:
    """Draws random splits that are stratified, or that keep groups whole."""

    def __init__(self, samples: Sized, y: ArrayLike, groups: ArrayLike | None) -> None:
        groups = _overlapping(samples) if groups is None else groups
        self.y, self.groups = check_labels(samples, y, groups)
        self.classes = np.unique(self.y)

    def draw(self, y: Array, test_size: float, rng: np.random.RandomState) -> Split | None:
        """A random split that has every class on both sides, if one can be found."""
        if not (isinstance(test_size, Real) and 0 < test_size < 1):
            raise InvalidValue(f"test_size must be a share between 0 and 1, not {test_size!r}")
        kind = StratifiedShuffleSplit if self.groups is None else GroupShuffleSplit
        splitter = kind(ATTEMPTS, test_size=test_size, random_state=rng)
        with checking("test_size"):
            drawn = splitter.split(y, self.classes.searchsorted(y), self.groups)
            return next(filter(self.can_use, (Split(y, *rows) for rows in drawn)), None)

    def split(self, test_size: float, rng: np.random.RandomState) -> Split:
        """A random split with the true labels."""
        if (split := self.draw(self.y, test_size, rng)) is None:
            raise InvalidValue(
                "found no split that leaves one stream of every class to test on and two, from "
                "two or more groups, to learn from; use more streams or groups"
            )
        return split

    def can_use(self, split: Split) -> bool:
        learning, test = (
            (split.y[rows, None] == self.classes).sum(axis=0).min()
            for rows in (split.learning, split.test)
        )
        has_folds = self.groups is None or np.ptp(self.groups[split.learning]) > 0
        return bool(learning >= 2 and test >= 1 and has_folds)


def _overlapping(samples: Sized) -> Indices | None:
    """Groups of order books that overlap in time, if any do: symbols move together."""
    if not isinstance(samples, Streams) or not parts_of(samples).origin.normalized:
        return None
    stamps, offsets = parts_of(samples).stamps, samples.offsets
    if stamps is None or len(samples) < 2:
        return None
    order = np.argsort(stamps[offsets[:-1]], kind="stable")
    is_new = stamps[offsets[:-1]][order[1:]] >= np.maximum.accumulate(
        stamps[offsets[1:] - 1][order[:-1]]
    )
    groups = np.zeros(len(samples), np.intp)
    groups[order[1:]] = is_new.cumsum()
    return None if is_new.all() else groups
