"""A classifier of streams that is accurate without tuning."""

from collections.abc import Hashable, Mapping
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.utils.class_weight import compute_class_weight

from streamsig._samples.labels import check_labels, check_weights
from streamsig._streams.batch import StreamsLike
from streamsig._utils.checks import checking
from streamsig._utils.typing import Array, Floats, Indices, Seed
from streamsig.errors import InvalidValue
from streamsig.learn._base import StreamClassifier
from streamsig.learn._pooled.estimator import DEFAULT_VIEWS, PooledEstimator
from streamsig.learn._pooled.targets import Targets

_TINY = np.finfo(float).tiny


class SignatureClassifier(StreamClassifier, PooledEstimator):
    """Classify streams by pooled signatures of their windows, with no tuning.

    Each random view mixes the channels into two, at one time scale, and pools the depth-4
    signatures of its windows. Families of views look for shapes anywhere, at fixed places, and at
    each stream's own pace. Each gets a ridge model, and held-out streams decide the blend.

    Parameters
    ----------
    views : int, default=192
        Time grows in proportion. Large sets keep only some of them.
    class_weight : "balanced" or dict, optional
        Multiplies the odds of each class. With "balanced", all are equally likely beforehand.
    random_state : int, RandomState or Generator, optional
    n_jobs : int, optional
        Threads for the features; all cores by default.

    Attributes
    ----------
    classes_ : array
    channel_importances_ : array of shape (channels,)
        Each channel's share of what the model explains. They add up to 1.
    n_channels_in_ : int
    channels_in_ : tuple of str or None

    See Also
    --------
    SignatureRegressor : Its counterpart for numbers.
    PooledSignatures : Its features, for any other model.

    Examples
    --------
    >>> import numpy as np
    >>> from streamsig.learn import SignatureClassifier
    >>> rng = np.random.default_rng(0)
    >>> X = [np.sin(np.linspace(0, turn, 50) + rng.uniform(0, 7)) for turn in [9, 12] * 20]
    >>> model = SignatureClassifier(random_state=0).fit(X[2:], ["slow", "fast"] * 19)
    >>> model.predict(X[:2]).tolist()
    ['slow', 'fast']
    """

    def __init__(
        self,
        views: int = DEFAULT_VIEWS,
        *,
        class_weight: Literal["balanced"] | Mapping[Hashable, float] | None = None,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(views, random_state=random_state, n_jobs=n_jobs)
        self.class_weight = class_weight

    def fit(self, X: StreamsLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit on the streams `X` and their labels."""
        streams = self._check_streams(X, reset=True)
        classes, labels = np.unique(check_labels(streams, y)[0], return_inverse=True)
        weights = check_weights(streams, sample_weight)
        weights = weights / weights.max()
        weights *= self._class_weights(classes, labels, weights)[labels]
        if not weights.any():
            raise InvalidValue("class_weight leaves no stream with any weight")
        # Ridge passes close to every stream, whatever its weight. So what a class's weights have
        # in common goes straight to its odds, and the fit sees only how they differ.
        means = np.bincount(labels, weights) / np.maximum(np.bincount(labels, weights > 0), 1)
        means = np.maximum(means, _TINY)
        targets = Targets.of_classes(labels, len(classes), weights / means[labels])
        fit = self._fit_model(streams, targets)
        self._model, self._inverse_temperature = fit.model, fit.factor
        self._offsets = np.log(means / means.max()) / fit.factor
        self.classes_ = classes
        return self

    def _class_weights(self, classes: Array, labels: Indices, weights: Floats) -> Floats:
        if isinstance(self.class_weight, str) and self.class_weight == "balanced":
            return np.asarray(1 / np.maximum(np.bincount(labels, weights), _TINY))
        with checking("class_weight"):
            factors: Floats = compute_class_weight(self.class_weight, classes=classes, y=classes)
        if not ((factors >= 0) & np.isfinite(factors)).all():
            raise InvalidValue("class_weight must be finite and not negative")
        return factors

    def decision_function(self, X: StreamsLike) -> Floats:
        """A score for each class, or with two classes, that of the second less the first."""
        scores = self._class_scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_proba(self, X: StreamsLike) -> Floats:
        """Class probabilities, calibrated on streams that were held out during `fit`."""
        probabilities: Floats = softmax(self._class_scores(X) * self._inverse_temperature, axis=1)
        return probabilities

    def predict(self, X: StreamsLike) -> Array:
        """The most probable class of each stream."""
        best = self._class_scores(X).argmax(axis=1)
        labels: Array = self.classes_[best]
        return labels

    def _class_scores(self, X: StreamsLike) -> Floats:
        scores: Floats = self._scores(X) + self._offsets
        return scores
