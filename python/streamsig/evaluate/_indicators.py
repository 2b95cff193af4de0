"""The indicators of a fitted classifier on one set of streams."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.metrics import auc, confusion_matrix, roc_curve

from streamsig._samples.labels import check_labels
from streamsig._samples.scores import NAMES, check_classifier, scores_of
from streamsig._stored.state import Stored
from streamsig._streams.batch import StreamsLike
from streamsig._streams.keyed import aligned
from streamsig._utils.display import Table
from streamsig._utils.typing import Array, Floats, Ints
from streamsig.errors import InvalidValue


class Tabulated(Stored, ABC):
    """A result that prints as its table."""

    @abstractmethod
    def table(self) -> Table: ...

    def __repr__(self) -> str:
        return repr(self.table())

    def _repr_html_(self) -> str:
        return self.table()._repr_html_()


@dataclass(frozen=True, repr=False, eq=False)
class Indicators(Tabulated):
    """How well a model tells the classes of some streams apart.

    Attributes
    ----------
    ks : float
        The Kolmogorov-Smirnov distance between the two classes' scores.
    auc : float
        The area under the ROC curve. Past two classes, this and `ks` are means over each class
        against the rest.
    accuracy : float
        The share of streams classed rightly, at the model's own threshold.
    confusion : ndarray of shape (classes, classes)
        Counts of streams: a row for each true class, a column for each predicted one.
    classes : ndarray of shape (classes,)
    """

    ks: float
    auc: float
    accuracy: float
    confusion: Ints
    classes: Array

    def table(self) -> Table:
        """The confusion counts, under a title that gives the other indicators."""
        title = ", ".join(f"{name} {getattr(self, key):.3f}" for key, name in NAMES.items())
        counts = {f"called {c}": n for c, n in zip(self.classes, self.confusion.T, strict=True)}
        return Table(title, {"class": map(str, self.classes), **counts})


def indicators(model: BaseEstimator, X: StreamsLike, y: ArrayLike) -> Indicators:
    """The K-S distance, AUC, accuracy and confusion counts of a fitted classifier.

    Parameters
    ----------
    model : classifier
        Fitted, and with a `decision_function` or `predict_proba`.
    X : streams
    y : array-like of shape (streams,)
        Their true classes.

    Returns
    -------
    Indicators

    Examples
    --------
    >>> import numpy as np
    >>> from streamsig import evaluate
    >>> from streamsig.learn import SignatureLassoClassifier
    >>> y = np.tile([-1, 1], 20)
    >>> X = np.random.default_rng(0).normal(y[:, None], size=(40, 30)).cumsum(axis=1)
    >>> model = SignatureLassoClassifier(2).fit(X[:30], y[:30])
    >>> evaluate.indicators(model, X[30:], y[30:])
    K-S 1.000, AUC 1.000, accuracy 1.000
    class  called -1  called 1
    -1             5         0
    1              0         5
    """
    check_classifier(model)
    scores = scores_of(model, X)
    return measure(
        model.classes_, check_labels(scores, aligned(X, y, "y"))[0], scores, model.predict(X)
    )


def measure(classes: Array, y: Array, scores: Floats, predicted: Array) -> Indicators:
    if unknown := set(y.tolist()) - set(classes.tolist()):
        raise InvalidValue(f"y holds {unknown}, but the model's classes are {classes.tolist()}")
    columns = [(classes[1], scores)] if scores.ndim == 1 else zip(classes, scores.T, strict=True)
    curves = [roc_curve(y == label, score)[:2] for label, score in columns if (y == label).any()]
    confusion = confusion_matrix(
        classes.searchsorted(y), classes.searchsorted(predicted), labels=np.arange(len(classes))
    )
    return Indicators(
        # The two rates of a ROC curve are the two classes' survival functions.
        ks=float(np.mean([np.abs(true - false).max() for false, true in curves])),
        auc=float(np.mean([auc(false, true) for false, true in curves])),
        accuracy=float(confusion.trace() / confusion.sum()),
        confusion=confusion,
        classes=classes,
    )
