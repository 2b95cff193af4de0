"""A sparse linear classifier on signatures, whose words can be read."""

from collections.abc import Sized
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import roc_curve
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from streamsig._samples.features import Features, Scaler, in_float64, signature_features
from streamsig._samples.labels import check_labels
from streamsig._samples.splits import CrossValidation, cv_splits
from streamsig._streams.batch import StreamsLike
from streamsig._transforms.embeddings import Embed
from streamsig._transforms.forward import compute_rows
from streamsig._transforms.names import column_words, names_for
from streamsig._transforms.settings import Settings, Words
from streamsig._utils.checks import as_integer, is_number
from streamsig._utils.display import Table
from streamsig._utils.typing import Array, Floats, Indices, Mask, Reals
from streamsig.errors import InvalidValue
from streamsig.learn._base import StreamClassifier
from streamsig.learn._least_squares.lasso import fit_lasso


class SignatureLassoClassifier(StreamClassifier):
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

    # Under scikit-learn's metadata routing, it gets any groups without being told to ask.
    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        depth: int = 4,
        *,
        embed: Embed = (),
        cv: CrossValidation = 5,
        alpha: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.depth = depth
        self.embed = embed
        self.cv = cv
        self.alpha = alpha
        self.n_jobs = n_jobs

    def fit(self, X: StreamsLike | Features, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Choose the words, their coefficients and the threshold.

        Streams that share a value of `groups`, such as their date, stay in the same fold.
        """
        if self.alpha is not None and not (is_number(self.alpha) and 0 < self.alpha < 1e308):
            raise InvalidValue(f"alpha must be a positive number or None, not {self.alpha!r}")
        settings = Settings.of(self.depth, embed=self.embed)
        # `evaluate` passes signatures that it has computed once for many fits.
        if isinstance(X, Features):
            samples: Sized = X
            features = X
            self._note_channels(X.channels)
        else:
            samples = self._check_streams(X, reset=True)
            features = signature_features(settings, samples, self.n_jobs)
        columns = self._learn(features, *check_labels(samples, y, groups))
        every_word = column_words(settings, features.ranges.shape[1])
        self.letters_ = [every_word[column] for column in columns]
        self.words_ = names_for(self._settings(None), self._channels) if len(columns) else []
        self._columns = columns
        return self

    def decision_function(self, X: StreamsLike | Features) -> Floats:
        """The score minus the threshold: `(streams,)`, or `(streams, classes)` past two classes."""
        values = X.values[:, self._columns] if isinstance(X, Features) else self.word_values(X)
        # Not BLAS, whose threads would go on spinning and slow the next call's signatures.
        decision: Floats = np.einsum("sw,...w->s...", values - self.mean_, self.coef_ / self.scale_)
        decision += self.intercept_ - self.threshold_
        return decision

    def predict(self, X: StreamsLike) -> Array:
        """The class of each stream, computed from the model's own words alone."""
        decision = self.decision_function(X)
        codes = (decision > 0).astype(np.intp) if decision.ndim == 1 else decision.argmax(axis=1)
        return np.asarray(self.classes_[codes])

    def word_values(self, X: StreamsLike, words: Words = None) -> Reals:
        """The terms of each stream's signature that the model uses, or else these `words`."""
        streams = in_float64(self._check_streams(X, reset=False))
        if words is None and not self.letters_:
            return np.empty((len(streams), 0))
        return compute_rows(self._settings(words), streams, self.n_jobs)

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

    def _learn(self, features: Features, y: Array, groups: Array | None) -> Indices:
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
        self.mean_, self.scale_ = scaler.mean[columns], scaler.scale[columns]
        self.coef_ = coef[:, columns][each]
        self.intercept_ = np.array([fit.intercept for fit in fits])[each]
        self.alpha_ = np.array([fit.alpha for fit in fits])[each]
        self.threshold_ = np.array(thresholds)[each]
        return columns

    def _settings(self, words: Words) -> Settings:
        settings = Settings.of(self.depth, embed=self.embed, words=words)
        # The model's own words need no check, which would be a fifth of a small prediction.
        return settings._replace(words=tuple(self.letters_)) if words is None else settings


def _folds(cv: CrossValidation, y: Array, groups: Array | None) -> list[tuple[Indices, Indices]]:
    if is_number(cv):
        count = min(as_integer(cv, "cv", 2), max(np.unique(y, return_counts=True)[1].min(), 2))
        if groups is None:
            cv = StratifiedKFold(count)
        elif (distinct := len(np.unique(groups))) > 1:
            cv = StratifiedGroupKFold(min(count, distinct))
        else:
            raise InvalidValue("groups has only one value, so it gives no folds; leave it out")
    return [(train, test) for train, test in cv_splits(cv, len(y), y, groups) if len(test)]


def _ks_threshold(scores: Floats, positive: Mask) -> float:
    """Halfway across the gap at which the two classes' distribution functions differ most."""
    false_rate, true_rate, cuts = roc_curve(positive, scores, drop_intermediate=False)
    best = int(np.argmax(true_rate - false_rate))
    if best == 0:
        # Every score is the class's share of the streams, so the majority wins.
        return 0.5
    return float(cuts[best] + cuts[best + 1]) / 2
