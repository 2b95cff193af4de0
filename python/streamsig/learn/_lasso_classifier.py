"""A sparse linear classifier on signatures, whose words can be read."""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.metrics import roc_curve
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, check_cv
from sklearn.utils import Tags, assert_all_finite
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

import streamsig as ss
from streamsig._table import Table
from streamsig.learn._features import Features, Scaler, in_float64, signature_features
from streamsig.learn._inputs import StreamEstimator
from streamsig.learn._lasso import Floats, Indices, fit_lasso


class SignatureLassoClassifier(ClassifierMixin, StreamEstimator):  # type: ignore[misc]
    """Tell classes of streams apart by a few terms of their signatures.

    The 0/1 label is regressed on the standardized signature by the LASSO. The threshold on that
    score lies where the two classes' learning scores are furthest apart, in the sense of
    Kolmogorov and Smirnov. With more than two classes, each is fitted against the rest.

    Parameters
    ----------
    depth : int, default=4
        The length of the longest words.
    embed : embedding or sequence of embeddings, default=()
        Applied to each stream first.
    cv : int, splitter or list of folds, default=5
        The folds on which alpha is chosen. A number gives stratified folds, which keep groups
        whole if `fit` is given any. It is lowered if a class or the groups are too few for it.
    alpha : float, optional
        The weight of the penalty, as in scikit-learn's `Lasso`. By default `cv` chooses it.
    n_jobs : int, optional
        The number of threads that compute signatures; all cores by default.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
        With two classes, a high score means the second.
    words_ : list of str
        The names of the words in the model, the weightiest first. With none, it predicts the
        majority class.
    letters_ : list of tuple of int
        The same words, as the `words` argument of `signature` takes them.
    coef_ : ndarray of shape (words,) or (classes, words)
        The change in score for one standard deviation of each word.
    mean_, scale_ : ndarray of shape (words,)
        Each word's mean and standard deviation over the learning set.
    intercept_, threshold_, alpha_ : float or ndarray of shape (classes,)

    Examples
    --------
    >>> import numpy as np
    >>> from streamsig.learn import SignatureLassoClassifier
    >>> steps = np.random.default_rng(0).normal(size=(80, 21)).cumsum(axis=1)
    >>> X = np.stack([steps[:, 1:], steps[:, :-1]], axis=-1)  # x0 moves first
    >>> X[40:] = X[40:, :, ::-1].copy()  # x1 moves first
    >>> y = np.repeat(["leads", "lags"], 40)
    >>> model = SignatureLassoClassifier(2).fit(X[::2], y[::2])
    >>> sorted(model.words_[:2])
    ['S(x0,x1)', 'S(x1,x0)']
    >>> model.score(X[1::2], y[1::2])
    0.975
    """

    def __init__(
        self,
        depth: int = 4,
        *,
        embed: Any = (),
        cv: Any = 5,
        alpha: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.depth = depth
        self.embed = embed
        self.cv = cv
        self.alpha = alpha
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Choose the words, their coefficients and the threshold.

        Streams that share a value of `groups`, such as their date, stay in the same fold.
        """
        features, names = self._features(X)
        labels, groups = check_labels(len(features), y, groups)
        self.words_ = [names[column] for column in self._learn(features, labels, groups)]
        return self

    def decision_function(self, X: Any) -> Floats:
        """The score minus the threshold: `(streams,)`, or `(streams, classes)` past two classes."""
        streams = in_float64(self._check_streams(X, reset=False))
        return self._decide(self._word_values(streams))

    def predict(self, X: Any) -> NDArray[Any]:
        """The class of each stream, computed from the model's own words alone."""
        return self._choose(self.decision_function(X))

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of streams classed rightly."""
        # scikit-learn's own refuses labels such as times of day.
        predicted, labels = self.predict(X), column_or_1d(y)
        check_consistent_length(predicted, labels)
        weights = None if sample_weight is None else np.asarray(sample_weight)
        return float(np.average(predicted == labels, weights=weights))

    def summary(self) -> Table:
        """The words and their coefficients, as a table."""
        check_is_fitted(self)
        if len(self.classes_) == 2:
            title = f"Words (a positive coefficient points to {self.classes_[1]})"
            return Table(title, {"word": self.words_, "coefficient": self.coef_})
        columns = {
            f"for {label}": coef for label, coef in zip(self.classes_, self.coef_, strict=True)
        }
        return Table("Words", {"word": self.words_, **columns})

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # scikit-learn's test clusters differ in level, which a plain signature does not see.
        tags.classifier_tags.poor_score = True
        return tags

    # `evaluate` calls the next four itself, so as to compute signatures once for many fits.

    def _features(self, X: Any) -> tuple[Features, list[str]]:
        if self.alpha is not None and not (isinstance(self.alpha, Real) and self.alpha > 0):
            raise ValueError(f"alpha must be a positive number or None, not {self.alpha!r}")
        streams = self._check_streams(X, reset=True)
        features = signature_features(streams, self.depth, self.embed, self.n_jobs)
        return features, list(ss.feature_names(self._channels, self.depth, embed=self.embed))

    def _learn(self, features: Features, y: NDArray[Any], groups: NDArray[Any] | None) -> Indices:
        """Fit on these features, and return the columns that the model uses."""
        self.classes_, codes = np.unique(y, return_inverse=True)
        scaler = Scaler.fit(features)
        standardized = scaler.transform(features.values)
        folds = _folds(self.cv, codes, groups) if self.alpha is None else []
        binary = len(self.classes_) == 2
        targets = [codes == code for code in range(binary, len(self.classes_))]
        fits = [fit_lasso(standardized, 1.0 * hit, folds, alpha=self.alpha) for hit in targets]
        thresholds = [
            _ks_threshold(standardized @ fit.coef + fit.intercept, hit)
            for fit, hit in zip(fits, targets, strict=True)
        ]
        coef = np.array([fit.coef for fit in fits])
        weights = np.abs(coef).max(axis=0)
        columns = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]

        each = 0 if binary else slice(None)
        every_word = features.words
        self.letters_ = [every_word[column] for column in columns]
        self.mean_, self.scale_ = scaler.mean[columns], scaler.scale[columns]
        self.coef_ = coef[:, columns][each]
        self.intercept_ = np.array([fit.intercept for fit in fits])[each]
        self.alpha_ = np.array([fit.alpha for fit in fits])[each]
        self.threshold_ = np.array(thresholds)[each]
        return columns

    def _decide(self, values: Floats) -> Floats:
        # Not BLAS, whose threads would go on spinning and slow the next call's signatures.
        decision: Floats = np.einsum("sw,...w->s...", values - self.mean_, self.coef_ / self.scale_)
        decision += self.intercept_ - self.threshold_
        return decision

    def _choose(self, decision: Floats) -> NDArray[Any]:
        codes = (decision > 0).astype(np.intp) if decision.ndim == 1 else decision.argmax(axis=1)
        labels: NDArray[Any] = self.classes_[codes]
        return labels

    def _word_values(self, streams: ss.Streams) -> Floats:
        if not self.letters_:
            return np.empty((len(streams), 0))
        values: Floats = ss.signature(
            streams, self.depth, embed=self.embed, words=self.letters_, n_jobs=self.n_jobs
        )
        return values


def check_labels(
    count: int, y: ArrayLike, groups: ArrayLike | None
) -> tuple[NDArray[Any], NDArray[Any] | None]:
    """Labels of two or more classes, and groups as numbers, for `count` streams."""
    labels = column_or_1d(y, warn=True)
    classes = _distinct(labels, "y")[0]
    if labels.dtype.kind == "f" and len(classes) > 2:
        check_classification_targets(labels)
    if groups is not None:
        groups = _distinct(column_or_1d(groups), "groups")[1]
    for name, column in (("y", labels), ("groups", groups)):
        if column is not None and len(column) != count:
            raise ValueError(f"X has {count} streams but {name} has {len(column)} values")
    if len(classes) < 2:
        raise ValueError("y has only one class; at least two are needed")
    return labels, groups


def _distinct(column: NDArray[Any], name: str) -> tuple[NDArray[Any], Indices]:
    """A column's values in order, and each row's place among them."""
    assert_all_finite(column, input_name=name)
    try:
        return np.unique(column, return_inverse=True)
    except TypeError as error:
        raise ValueError(f"{name} has missing values, or values of several kinds") from error


def _folds(cv: Any, y: NDArray[Any], groups: NDArray[Any] | None) -> list[tuple[Indices, Indices]]:
    if isinstance(cv, Integral):
        count = min(int(cv), max(np.unique(y, return_counts=True)[1].min(), 2))
        if groups is None:
            cv = StratifiedKFold(count)
        elif (distinct := len(np.unique(groups))) > 1:
            cv = StratifiedGroupKFold(min(count, distinct))
        else:
            raise ValueError("groups has only one value, so it gives no folds; leave it out")
    folds = check_cv(cv, y, classifier=True).split(np.empty((len(y), 0)), y, groups)
    rows = np.arange(len(y))
    return [(rows[train], rows[test]) for train, test in folds if len(rows[test])]


def _ks_threshold(scores: Floats, positive: NDArray[np.bool_]) -> float:
    """Halfway across the gap at which the two classes' distribution functions differ most."""
    false_rate, true_rate, cuts = roc_curve(positive, scores, drop_intermediate=False)
    best = int(np.argmax(true_rate - false_rate))
    if best == 0:
        # Every score is the class's share of the streams, so the majority wins.
        return 0.5
    return float(cuts[best] + cuts[best + 1]) / 2
