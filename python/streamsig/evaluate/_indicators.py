"""The indicators of a fitted classifier on one set of streams."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, is_classifier
from sklearn.metrics import auc, confusion_matrix, roc_curve

from streamsig._table import Table
from streamsig.learn._lasso import Floats
from streamsig.learn._lasso_classifier import check_labels

# Each indicator's attribute and its name in tables.
NAMES = {"ks": "K-S", "auc": "AUC", "accuracy": "accuracy"}


class Tabulated(ABC):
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
    confusion: NDArray[np.int64]
    classes: NDArray[Any]

    def table(self) -> Table:
        """The confusion counts, under a title that gives the other indicators."""
        title = ", ".join(f"{name} {getattr(self, key):.3f}" for key, name in NAMES.items())
        counts = {f"called {c}": n for c, n in zip(self.classes, self.confusion.T, strict=True)}
        return Table(title, {"class": map(str, self.classes), **counts})


def indicators(model: Any, X: Any, y: ArrayLike) -> Indicators:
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
    return measure(model.classes_, check_labels(len(scores), y, None)[0], scores, model.predict(X))


def check_classifier(model: Any) -> None:
    if not (isinstance(model, BaseEstimator) and is_classifier(model)):
        raise TypeError(f"model must be a classifier, not {type(model).__name__}")


def scores_of(model: Any, X: Any) -> Floats:
    """Scores of any classifier: of the second class if there are two, else a column each."""
    has_decision = hasattr(model, "decision_function")
    scores: Floats = model.decision_function(X) if has_decision else model.predict_proba(X)
    return scores[:, 1] if scores.shape[1:] == (2,) else scores


def measure(
    classes: NDArray[Any], y: NDArray[Any], scores: Floats, predicted: NDArray[Any]
) -> Indicators:
    if unknown := set(y.tolist()) - set(classes.tolist()):
        raise ValueError(f"y holds {unknown}, but the model's classes are {classes.tolist()}")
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
