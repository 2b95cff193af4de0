"""Many random splits, beside the same procedure on shuffled labels."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from streamsig._samples.inputs import as_random_state
from streamsig._samples.scores import NAMES
from streamsig._samples.splits import ATTEMPTS, Split
from streamsig._streams.batch import StreamsLike
from streamsig._utils.checks import as_integer
from streamsig._utils.display import Table
from streamsig._utils.typing import Floats, Seed
from streamsig.errors import InvalidValue
from streamsig.evaluate._experiment import Experiment, collect
from streamsig.evaluate._indicators import Tabulated
from streamsig.evaluate._shuffles import Shuffle, shuffles_for

_PERCENTILES = {"min": 0, **{f"{q}%": q for q in (5, 10, 25, 50, 75, 90, 95)}, "max": 100}
# One test set of a few groups scores perfectly by luck too often for any result to stand out.
_SPLITS_PER_SHUFFLE = 4


@dataclass(frozen=True, repr=False, eq=False)
class RepeatedSplits(Tabulated):
    """The indicators over many splits, with true and with shuffled labels.

    Attributes
    ----------
    test, learning : dict of ndarray of shape (splits,)
        `"ks"`, `"auc"` and `"accuracy"` on each split's test set and learning set.
    shuffled : dict of ndarray of shape (shuffles, up to 4)
        The same on test sets with shuffled labels. Each shuffle is split up to four times.
        Groups with a rare class are shuffled in two ways, which doubles the rows.
    word_shares : dict of str to float
        The share of the splits whose model used each word, the commonest first. It is empty
        unless the model is a `SignatureLassoClassifier`.
    """

    test: dict[str, Floats]
    learning: dict[str, Floats]
    shuffled: dict[str, Floats]
    word_shares: dict[str, float]
    _ways: int = 1

    @property
    def auc(self) -> float:
        """The mean test AUC."""
        return float(self.test["auc"].mean())

    @property
    def shuffled_auc(self) -> Floats:
        """The mean test AUC of each shuffle."""
        means: Floats = self.shuffled["auc"].mean(axis=1)
        return means

    @property
    def pvalue(self) -> float:
        """The share of the labelings, the true one among them, whose mean AUC reaches `auc`."""
        reached = np.split(self.shuffled_auc >= self.auc - 1e-12, self._ways)
        return max(float(1 + way.sum()) / (1 + len(way)) for way in reached)

    def table(self) -> Table:
        """Percentiles of each indicator out of sample, beside those of shuffled labels."""
        values = [self.test[key] for key in NAMES]
        columns: dict[str, Any] = {"indicator": NAMES.values()}
        columns |= {name: np.percentile(values, q, axis=1) for name, q in _PERCENTILES.items()}
        title = f"Out of sample, over {len(values[0])} splits"
        if shuffles := len(self.shuffled_auc):
            for q in (50, 95):
                columns[f"shuffled {q}%"] = [np.percentile(self.shuffled[key], q) for key in NAMES]
            title += f" (p = {self.pvalue:.2g} against {shuffles} shuffles)"
        return Table(title, columns)


def repeated_splits(
    model: BaseEstimator,
    X: StreamsLike,
    y: ArrayLike,
    *,
    splits: int = 50,
    shuffles: int = 50,
    test_size: float = 0.25,
    groups: ArrayLike | None = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
    progress: bool = True,
) -> RepeatedSplits:
    """Fit and test a model on many random splits, and again with the labels shuffled.

    All that the model learns, its scaling, alpha and threshold included, is fitted inside each
    split. The signatures of a `SignatureLassoClassifier` are computed once.

    Parameters
    ----------
    model : classifier
        It is cloned, and stays as it is.
    X : streams
    y : array-like of shape (streams,)
    splits : int, default=50
        The number of splits with the true labels.
    shuffles : int, default=50
        The number of shuffled labelings. The p-value cannot go below `1 / (shuffles + 1)`.
    test_size : float, default=0.25
        The share of the streams, or of the groups, to test on.
    groups : array-like of shape (streams,), optional
        Streams that are not independent, such as those of one date. A group is never split
        between learning and test, and its labels are shuffled together. By default, order books
        that overlap in time form a group.
    random_state : int, Generator or RandomState, optional
    n_jobs : int, optional
        The number of processes; all cores by default. It does not change the result.
    progress : bool, default=True
        Whether a long run counts its fits on standard error.

    Returns
    -------
    RepeatedSplits

    Examples
    --------
    >>> import numpy as np
    >>> from streamsig import evaluate
    >>> from streamsig.learn import SignatureLassoClassifier
    >>> y = np.tile([-1, 1], 20)
    >>> X = np.random.default_rng(0).normal(y[:, None], size=(40, 30)).cumsum(axis=1)
    >>> model = SignatureLassoClassifier(2, alpha=0.1)
    >>> result = evaluate.repeated_splits(model, X, y, splits=5, shuffles=19, random_state=0)
    >>> result.auc, result.pvalue
    (1.0, 0.05)
    """
    splits, shuffles = as_integer(splits, "splits", 1), as_integer(shuffles, "shuffles", 0)
    rng = as_random_state(random_state)
    experiment = Experiment(model, X, y, groups)
    each = min(splits, _SPLITS_PER_SHUFFLE)
    experiment.check_trials(splits + each * shuffles)
    trials = [experiment.split(test_size, rng) for _ in range(splits)]
    ways = shuffles_for(np.searchsorted(experiment.classes, experiment.y), experiment.groups)
    for shuffle in ways:
        for _ in range(shuffles):
            trials += _shuffled_trials(experiment, shuffle, each, test_size, rng)
    outcomes = experiment.run(trials, n_jobs, progress)
    true, shuffled = outcomes[:splits], outcomes[splits:]
    uses = Counter(word for outcome in true for word in outcome.words)
    return RepeatedSplits(
        test=collect([outcome.test for outcome in true], splits),
        learning=collect([outcome.learning for outcome in true], splits),
        shuffled=collect([outcome.test for outcome in shuffled], len(ways) * shuffles, each),
        word_shares={word: n / splits for word, n in uses.most_common()},
        _ways=len(ways),
    )


def _shuffled_trials(
    experiment: Experiment,
    shuffle: Shuffle,
    count: int,
    test_size: float,
    rng: np.random.RandomState,
) -> list[Split]:
    for _ in range(ATTEMPTS):
        y = experiment.classes[shuffle(rng)]
        trials: list[Split] = []
        while trial := experiment.draw(y, test_size, rng):
            trials.append(trial)
            if len(trials) == count:
                return trials
    raise InvalidValue("the groups are too few to split with shuffled labels; pass shuffles=0")
