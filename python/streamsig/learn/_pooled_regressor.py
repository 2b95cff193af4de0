"""A regressor on streams that is accurate without tuning."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags

from streamsig._samples.labels import check_numbers, check_weights
from streamsig._streams.batch import StreamsLike
from streamsig._streams.keyed import aligned
from streamsig._utils.checks import checking
from streamsig._utils.typing import Floats
from streamsig.learn._pooled.estimator import PooledEstimator
from streamsig.learn._pooled.targets import Targets


class SignatureRegressor(RegressorMixin, PooledEstimator):  # type: ignore[misc]
    """Predict numbers from pooled signatures of the streams' windows, with no tuning.

    It blends the model of `SignatureClassifier` with randomized trees on the quantiles of
    intervals. Predictions stay within the range of the training targets.

    Parameters
    ----------
    views : int, default=192
        Time grows in proportion. Large sets keep only some of them.
    random_state : int, RandomState or Generator, optional
    n_jobs : int, optional
        Threads for the features and trees; all cores by default.

    Attributes
    ----------
    channel_importances_ : array of shape (channels,)
        Each channel's share of what the model explains. They add up to 1.
    n_channels_in_ : int
    channels_in_ : tuple of str or None

    See Also
    --------
    ESRegressor : A linear model of the whole signature, whose coefficients can be read.

    Examples
    --------
    >>> import numpy as np
    >>> from streamsig.learn import SignatureRegressor
    >>> rng = np.random.default_rng(0)
    >>> turns = rng.uniform(5, 15, 100)
    >>> X = [np.sin(np.linspace(0, turn, 50) + rng.uniform(0, 7)) for turn in turns]
    >>> model = SignatureRegressor(random_state=0).fit(X[:70], turns[:70])
    >>> model.score(X[70:], turns[70:]) > 0.99
    True
    """

    def fit(self, X: StreamsLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit on the streams `X`, and a number or a row of numbers for each."""
        streams = self._check_streams(X, reset=True)
        numbers, weights = check_numbers(streams, y), check_weights(streams, sample_weight)
        rows = numbers.reshape(len(numbers), -1)
        targets, scaler = Targets.of_numbers(rows, weights / weights.max())
        fit = self._fit_model(streams, targets)
        self._model, self._target_shape = fit.model, numbers.shape[1:]
        self._level = scaler.mean
        self._scale = np.where(scaler.constant, 0, scaler.scale) * fit.factor
        self._range = rows[weights > 0].min(axis=0), rows[weights > 0].max(axis=0)
        return self

    def predict(self, X: StreamsLike) -> Floats:
        """A number, or a row of numbers, for each stream."""
        predictions: Floats = (self._scores(X) * self._scale + self._level).clip(*self._range)
        return predictions.reshape(len(predictions), *self._target_shape)

    def score(self, X: StreamsLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R² on these streams."""
        y, sample_weight = aligned(X, y, "y"), aligned(X, sample_weight, "sample_weight")
        predictions = self.predict(X)
        with checking("y"):
            return float(r2_score(y, predictions, sample_weight=sample_weight))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
