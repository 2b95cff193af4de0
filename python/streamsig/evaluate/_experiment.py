"""Fitting and testing one model on many splits of the same streams."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import threadpool_limits

from streamsig._samples.features import signature_features
from streamsig._samples.inputs import read_streams, take_samples
from streamsig._samples.scores import NAMES, check_classifier, scores_of
from streamsig._samples.splits import Split, Splits
from streamsig._transforms.settings import Settings
from streamsig._utils.checks import as_flag, checking
from streamsig._utils.memory import check_memory
from streamsig._utils.progress import Progress
from streamsig._utils.threads import thread_count
from streamsig._utils.typing import Floats
from streamsig.errors import InvalidValue
from streamsig.evaluate._groups import fitted_clone
from streamsig.evaluate._indicators import Indicators, measure
from streamsig.learn import SignatureLassoClassifier

# A run shorter than this, in seconds, starts no processes.
_BRIEF = 4.0


@dataclass(frozen=True)
class Outcome:
    learning: Indicators
    test: Indicators
    words: Sequence[str]


class Experiment(Splits):
    """A model and labeled streams."""

    def __init__(
        self, model: BaseEstimator, X: Any, y: ArrayLike, groups: ArrayLike | None
    ) -> None:
        check_classifier(model)
        self._model = clone(model)
        if isinstance(getattr(model, "cv", None), Iterable):
            raise InvalidValue("model.cv lists fixed folds, which fit no split; pass a splitter")
        with checking("X"):
            super().__init__(X, y, groups)
        # A subclass may do anything with `X`, so only the class itself shares its signatures.
        if type(model) is SignatureLassoClassifier:
            settings = Settings.of(model.depth, embed=model.embed)
            X = signature_features(settings, read_streams(X, "X"), model.n_jobs)
        self._data = X

    def check_trials(self, count: int) -> None:
        """All splits are drawn before any is fitted, and all outcomes are kept."""
        check_memory(count * (2000 + 8 * len(self.y)), f"fitting {count:,} models", "ask for fewer")

    def run(self, trials: list[Split], n_jobs: int | None, progress: bool) -> list[Outcome]:
        outcomes = []
        with Progress("fitted {done} of {total} models", as_flag(progress, "progress")) as count:
            for outcome in self._outcomes(trials, thread_count(n_jobs)):
                outcomes.append(outcome)
                count.update(len(outcomes), len(trials))
        return outcomes

    def _outcomes(self, trials: list[Split], workers: int) -> Iterator[Outcome]:
        # One BLAS thread, here and in the workers, keeps results the same for any `n_jobs`.
        with threadpool_limits(1, user_api="blas"):
            start = time.monotonic()
            yield self._try(trials[0])
            if (time.monotonic() - start) * len(trials) < _BRIEF:
                workers = 1
            parallel = Parallel(workers, return_as="generator")
            yield from parallel(delayed(self._try)(trial) for trial in trials[1:])

    def _try(self, trial: Split) -> Outcome:
        y, rows = trial.y, trial.learning
        groups = None if self.groups is None else self.groups[rows]
        model = fitted_clone(self._model, take_samples(self._data, rows), y[rows], groups)
        scores, predicted = scores_of(model, self._data), model.predict(self._data)
        learning, test = (
            measure(model.classes_, y[part], scores[part], predicted[part])
            for part in (trial.learning, trial.test)
        )
        return Outcome(learning, test, getattr(model, "words_", ()))


def collect(results: Sequence[Indicators], *shape: int) -> dict[str, Floats]:
    """An array of this shape for each indicator."""
    return {key: np.reshape([getattr(result, key) for result in results], shape) for key in NAMES}
