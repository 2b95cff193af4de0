"""The indicators against the size of the learning set."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import resample

from streamsig._samples.inputs import as_random_state
from streamsig._samples.scores import NAMES
from streamsig._samples.splits import ATTEMPTS, Split
from streamsig._streams.batch import StreamsLike
from streamsig._utils.checks import as_integer, as_integer_tuple
from streamsig._utils.display import Table
from streamsig._utils.typing import Floats, Indices, Seed
from streamsig.errors import InvalidValue
from streamsig.evaluate._experiment import Experiment, collect
from streamsig.evaluate._indicators import Tabulated


@dataclass(frozen=True, repr=False, eq=False)
class LearningCurve(Tabulated):
    """The indicators of models that learned from more and more streams.

    Attributes
    ----------
    sizes : ndarray of shape (sizes,)
        The numbers of streams learned from.
    test, learning : dict of ndarray of shape (sizes, repeats)
        `"ks"`, `"auc"` and `"accuracy"` on the fixed test set, and on each learning set.
    """

    sizes: Indices
    test: dict[str, Floats]
    learning: dict[str, Floats]

    def table(self) -> Table:
        """The mean of each indicator at each size."""
        columns = {
            f"{part} {name}": values[key].mean(axis=1)
            for part, values in (("test", self.test), ("learning", self.learning))
            for key, name in NAMES.items()
        }
        return Table("Means by size of learning set", {"streams": self.sizes, **columns})


def learning_curve(
    model: BaseEstimator,
    X: StreamsLike,
    y: ArrayLike,
    *,
    sizes: Sequence[int] | None = None,
    repeats: int = 10,
    test_size: float = 0.25,
    groups: ArrayLike | None = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
    progress: bool = True,
) -> LearningCurve:
    """Fit a model on learning sets of several sizes, and test each on the same streams.

    Parameters
    ----------
    model, X, y, test_size, groups, random_state, n_jobs, progress
        As in `repeated_splits`.
    sizes : sequence of int, optional
        The numbers of streams to learn from. By default, six steps up to all that are not tested.
    repeats : int, default=10
        The number of learning sets drawn at each size.

    Returns
    -------
    LearningCurve

    Examples
    --------
    >>> import numpy as np
    >>> from streamsig import evaluate
    >>> from streamsig.learn import SignatureLassoClassifier
    >>> y = np.tile([-1, 1], 20)
    >>> X = np.random.default_rng(0).normal(y[:, None], size=(40, 30)).cumsum(axis=1)
    >>> model = SignatureLassoClassifier(2, alpha=0.1)
    >>> curve = evaluate.learning_curve(model, X, y, sizes=[10, 30], random_state=0)
    >>> curve.test["auc"].mean(axis=1)
    array([1., 1.])
    """
    as_integer(repeats, "repeats", 1)
    rng = as_random_state(random_state)
    experiment = Experiment(model, X, y, groups)
    whole = experiment.split(test_size, rng)
    available = len(whole.learning)
    if sizes is None:
        rarest = np.unique(whole.y[whole.learning], return_counts=True)[1].min()
        smallest = min(max(available / 6, 3 * available / rarest), available)
        sizes = np.linspace(smallest, available, 6).round().astype(int).tolist()
    steps = np.unique(as_integer_tuple(sizes, "sizes"))
    for size in steps:
        as_integer(size, "each of sizes", 2 * len(experiment.classes))
    if not len(steps) or steps[-1] > available:
        raise InvalidValue(f"sizes must list numbers up to {available}, the streams not tested on")
    experiment.check_trials(len(steps) * int(repeats))
    trials = [_subset(experiment, whole, size, rng) for size in steps for _ in range(repeats)]
    outcomes = experiment.run(trials, n_jobs, progress)
    return LearningCurve(
        sizes=steps,
        test=collect([outcome.test for outcome in outcomes], len(steps), repeats),
        learning=collect([outcome.learning for outcome in outcomes], len(steps), repeats),
    )


def _subset(experiment: Experiment, whole: Split, size: int, rng: np.random.RandomState) -> Split:
    labels = whole.y[whole.learning]
    for _ in range(ATTEMPTS):
        rows = resample(
            whole.learning, replace=False, n_samples=size, stratify=labels, random_state=rng
        )
        if experiment.can_use(trial := replace(whole, learning=rows)):
            return trial
    raise InvalidValue(f"{size} streams hold too few of the rarest class; pass larger sizes")
