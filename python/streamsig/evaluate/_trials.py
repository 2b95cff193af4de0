"""Fitting and testing one model on many splits of the same streams."""

import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone
from sklearn.model_selection import GroupShuffleSplit, StratifiedShuffleSplit
from sklearn.utils import _safe_indexing
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import has_fit_parameter
from threadpoolctl import threadpool_limits

from streamsig._threads import thread_count
from streamsig.evaluate._indicators import NAMES, Indicators, check_classifier, measure, scores_of
from streamsig.learn._features import Features
from streamsig.learn._inputs import as_generator
from streamsig.learn._lasso import Floats, Indices
from streamsig.learn._lasso_classifier import SignatureLassoClassifier, check_labels

# Random draws are repeated up to this many times, until they give a split that can be used.
ATTEMPTS = 200
# A run shorter than this, in seconds, shows no progress and starts no processes.
_BRIEF = 2.0


@dataclass(frozen=True)
class Trial:
    """Labels for all the streams, and the rows to learn from and to test on."""

    y: NDArray[Any]
    learning: Indices
    test: Indices


@dataclass(frozen=True)
class Outcome:
    learning: Indicators
    test: Indicators
    columns: Sequence[int] = ()


class Experiment:
    """A model and labeled streams. A `SignatureLassoClassifier` gets its signatures just once."""

    def __init__(self, model: Any, X: Any, y: ArrayLike, groups: ArrayLike | None) -> None:
        check_classifier(model)
        self._model = clone(model)
        if isinstance(getattr(model, "cv", None), Iterable):
            raise ValueError("model.cv lists fixed folds, which fit no split; pass a splitter")
        self.names: list[str] = []
        if isinstance(model, SignatureLassoClassifier):
            X, self.names = self._model._features(X)
        self._data = X
        self.y, self.groups = check_labels(len(X), y, groups)
        self.classes = np.unique(self.y)

    def draw(self, y: NDArray[Any], test_size: float, rng: np.random.RandomState) -> Trial | None:
        """A random split that has every class on both sides, if one can be found."""
        if not (isinstance(test_size, Real) and 0 < test_size < 1):
            raise ValueError(f"test_size must be a share between 0 and 1, not {test_size!r}")
        kind = StratifiedShuffleSplit if self.groups is None else GroupShuffleSplit
        splitter = kind(ATTEMPTS, test_size=test_size, random_state=rng)
        for rows in splitter.split(y, self.classes.searchsorted(y), self.groups):
            if self.can_use(trial := Trial(y, *rows)):
                return trial
        return None

    def split(self, test_size: float, rng: np.random.RandomState) -> Trial:
        """A random split with the true labels."""
        if (trial := self.draw(self.y, test_size, rng)) is None:
            raise ValueError(
                "found no split that leaves one stream of every class to test on and two, from "
                "two or more groups, to learn from; use more streams or groups"
            )
        return trial

    def can_use(self, trial: Trial) -> bool:
        learning, test = (
            (trial.y[rows, None] == self.classes).sum(axis=0).min()
            for rows in (trial.learning, trial.test)
        )
        has_folds = self.groups is None or np.ptp(self.groups[trial.learning]) > 0
        return bool(learning >= 2 and test >= 1 and has_folds)

    def run(self, trials: list[Trial], n_jobs: int | None, progress: bool) -> list[Outcome]:
        outcomes = []
        shown, due = False, time.monotonic() + _BRIEF
        for outcome in self._outcomes(trials, thread_count(n_jobs)):
            outcomes.append(outcome)
            last = len(outcomes) == len(trials)
            if progress and (shown if last else time.monotonic() > due):
                count = f"\rfitted {len(outcomes)} of {len(trials)} models"
                print(count, end="\n" if last else "", file=sys.stderr, flush=True)
                shown, due = True, time.monotonic() + (0.2 if sys.stderr.isatty() else 5)
        return outcomes

    def _outcomes(self, trials: list[Trial], workers: int) -> Iterator[Outcome]:
        # One BLAS thread, here and in the workers, keeps results the same for any `n_jobs`.
        with threadpool_limits(1, user_api="blas"):
            start = time.monotonic()
            yield self._try(trials[0])
            if (time.monotonic() - start) * len(trials) < 2 * _BRIEF:
                workers = 1
            parallel = Parallel(workers, return_as="generator")
            yield from parallel(delayed(self._try)(trial) for trial in trials[1:])

    def _try(self, trial: Trial) -> Outcome:
        model, y, rows = clone(self._model), trial.y, trial.learning
        groups = None if self.groups is None else self.groups[rows]
        columns = []
        if isinstance(self._data, Features):
            columns = model._learn(self._data[rows], y[rows], groups).tolist()
            scores = model._decide(self._data.values[:, columns])
            predicted = model._choose(scores)
        else:
            takes_groups = groups is not None and has_fit_parameter(model, "groups")
            options = {"groups": groups} if takes_groups else {}
            model.fit(_safe_indexing(self._data, rows), y[rows], **options)
            scores, predicted = scores_of(model, self._data), model.predict(self._data)
        learning, test = (
            measure(model.classes_, y[part], scores[part], predicted[part])
            for part in (trial.learning, trial.test)
        )
        return Outcome(learning, test, columns)


def as_random_state(seed: Any) -> np.random.RandomState:
    """What scikit-learn's splitters take, from any kind of seed."""
    return np.random.RandomState(as_generator(seed).bit_generator)


def collect(results: Sequence[Indicators], *shape: int) -> dict[str, Floats]:
    """An array of this shape for each indicator."""
    return {key: np.reshape([getattr(result, key) for result in results], shape) for key in NAMES}
