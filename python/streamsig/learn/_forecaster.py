"""Forecasts of a series' conditional mean and standard deviation from its recent signature."""

from typing import Any, Self, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_array, check_is_fitted

from streamsig._samples.features import chunks
from streamsig._stored.state import Stored
from streamsig._streams.channels import column_names, in_channel_order
from streamsig._streams.container import Streams
from streamsig._utils.arrays import refuse_masked
from streamsig._utils.checks import as_integer, checking
from streamsig._utils.typing import Channels, Floats, TableLike
from streamsig.errors import InvalidValue
from streamsig.learn._forecasting.lags import LagFeatures, Training
from streamsig.learn._forecasting.variance import VarianceModel
from streamsig.learn._least_squares.blas import blas_threads_for
from streamsig.learn._least_squares.linear import check_penalty, solve

# The autoregression is shrunk this much less than the rest, so that it is the model to beat.
_LINEAR_SCALE = 100.0

Series: TypeAlias = ArrayLike | TableLike | Streams


class ESForecaster(Stored, BaseEstimator):  # type: ignore[misc]
    """Forecast a series from the signature of its last few values.

    The mean is an autoregression plus a linear function of the time-joined signature. The
    variance is a regression of the squared errors on the same features. AR, ARX and ARCH models
    are special cases. Results do not depend on the units or level of any channel.

    Parameters
    ----------
    lags : int, default=3
        How many values each forecast is made from.
    horizon : int, default=1
        How many steps to forecast. Each has its own regression.
    depth : int, default=4
        The length of the longest words.
    penalty : {"ridge", "lasso", None}, default="ridge"
        For the mean. None is minimum-norm least squares.
    alpha : float, optional
        The strength of the penalty, for the standardized series. By default it is chosen by
        forecasting later blocks of the series from earlier ones.
    n_jobs : int, optional
        Threads for the signatures; all cores by default.

    Attributes
    ----------
    alpha_ : array of shape (horizon,) or (horizon, channels)
    n_features_in_ : int
        The number of channels of the series.

    Examples
    --------
    >>> import numpy as np
    >>> from streamsig.learn import ESForecaster
    >>> series = 100 + np.random.default_rng(0).normal(0.5, 2, size=2000).cumsum()
    >>> model = ESForecaster(horizon=4).fit(series)
    >>> mean, std = model.forecast(return_std=True)
    >>> round(mean[-1] - series[-1]), round(std[-1])  # four steps: 4 * 0.5 and sqrt(4) * 2
    (2, 4)
    >>> model.predict(series[-10:]).shape
    (8, 4)
    """

    def __init__(
        self,
        lags: int = 3,
        horizon: int = 1,
        depth: int = 4,
        *,
        penalty: str | None = "ridge",
        alpha: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.lags = lags
        self.horizon = horizon
        self.depth = depth
        self.penalty = penalty
        self.alpha = alpha
        self.n_jobs = n_jobs

    def fit(self, series: Series, exog: Series | None = None) -> Self:
        """Fit on a series of shape (points,) or (points, channels).

        `exog` holds further inputs, with a row for each point. They are not forecast, and a
        forecast uses only their past.
        """
        lags, horizon = as_integer(self.lags, "lags", 1), as_integer(self.horizon, "horizon", 1)
        depth = as_integer(self.depth, "depth", 1)
        check_penalty(self.penalty, self.alpha)
        points, shape, channels, exog_channels = _read(series, exog)
        outputs, rows = int(np.prod(shape)), len(points) - lags - horizon + 1
        if rows < 2:
            raise InvalidValue(
                f"series has {len(points)} sample{'s' * (len(points) > 1)}, but lags={lags} and "
                f"horizon={horizon} need at least {lags + horizon + 1}"
            )
        features = LagFeatures.fit(points, lags, depth, rows)
        scaled = features.standardized(points)
        futures = sliding_window_view(scaled[lags:, :outputs], horizon, axis=0).mT
        anchors = features.anchors(scaled)[:rows, None, :outputs]
        targets = (futures - anchors).reshape(rows, -1)
        training = Training(features, scaled, rows, horizon, self.n_jobs)

        penalty_scale = np.ones(len(training.levels))
        linear = penalty_scale[: features.low.size].reshape(features.low.shape)
        linear[:-1], linear[-1, ~features.wandering] = _LINEAR_SCALE, _LINEAR_SCALE
        with blas_threads_for(len(penalty_scale)):
            mean = solve(
                training.summary(targets), self.penalty, self.alpha, penalty_scale=penalty_scale
            )
            errors = training.map(lambda values, some: mean.errors(values, targets[some]))
            self._variances = [
                VarianceModel.fit(training, errors[:, channel::outputs], anchors[:, 0, channel])
                for channel in range(outputs)
            ]
        self._features, self._mean, self._recent = features, mean, points[-lags:].copy()
        self._channels, self._exog_channels = channels, exog_channels
        self.alpha_ = mean.alpha.reshape(horizon, *shape)
        self.n_features_in_ = outputs
        return self

    def predict(
        self, series: Series, exog: Series | None = None, *, return_std: bool = False
    ) -> Any:
        """Forecast from each run of `lags` values, the last one included.

        Row ``i`` forecasts ``series[i + lags : i + lags + horizon]`` from the values before.

        Returns
        -------
        mean : array of shape (len(series) - lags + 1, horizon)
            A series of shape (points, channels) adds a last axis.
        std : array of the same shape
            The conditional standard deviation, with `return_std`.
        """
        points, shape = self._read(series, exog)
        mean, std = self._forecasts(points, shape)
        return (mean, std) if return_std else mean

    def forecast(
        self, series: Series | None = None, exog: Series | None = None, *, return_std: bool = False
    ) -> Any:
        """Forecast the `horizon` values that follow `series`, by default the one fitted on."""
        check_is_fitted(self)
        if series is None and exog is not None:
            raise InvalidValue("exog holds past inputs, so it needs the series that they go with")
        points, shape = (
            (self._recent, self.alpha_.shape[1:]) if series is None else self._read(series, exog)
        )
        mean, std = self._forecasts(points[-self._features.lags :], shape)
        return (mean[0], std[0]) if return_std else mean[0]

    def score(self, series: Series, exog: Series | None = None) -> float:
        """R² of the forecasts whose outcome is in `series`, averaged over steps and channels."""
        points, shape = self._read(series, exog)
        lags, horizon = self._features.lags, len(self.alpha_)
        if len(points) <= lags + horizon:
            raise InvalidValue(
                f"series has {len(points)} points; a score needs {lags + horizon + 1}"
            )
        mean = self._forecasts(points[:-horizon], shape)[0]
        truth = sliding_window_view(points[lags:, : self.n_features_in_], horizon, axis=0).mT
        return float(r2_score(truth.reshape(len(mean), -1), mean.reshape(len(mean), -1)))

    def _read(self, series: Series, exog: Series | None) -> tuple[Floats, tuple[int, ...]]:
        check_is_fitted(self)
        if (exog is None) != (self._exog_channels is None):
            fitted = "without" if self._exog_channels is None else "with"
            raise InvalidValue(
                f"the model was fitted {fitted} exog, so it must predict {fitted} it"
            )
        points, shape, _, _ = _read(series, exog, self._channels, self._exog_channels)
        if len(points) < self._features.lags:
            raise InvalidValue(
                f"series has {len(points)} points, but lags is {self._features.lags}"
            )
        return points, shape

    def _forecasts(self, points: Floats, shape: tuple[int, ...]) -> tuple[Floats, Floats]:
        features, outputs = self._features, self.n_features_in_
        scaled = features.standardized(points)
        anchors = features.anchors(scaled)[:, None, :outputs]
        mean, variance = np.empty((2, len(anchors), len(self.alpha_), outputs))
        for rows in chunks(len(anchors), len(self._mean.center)):
            runs = scaled[rows.start : rows.stop + features.lags - 1]
            values = features.transform(runs, self.n_jobs)[0]
            mean[rows] = self._mean.predict(values).reshape(mean[rows].shape)
            for channel, model in enumerate(self._variances):
                variance[rows, :, channel] = model.predict(values, anchors[rows, 0, channel])
        mean = (mean + anchors) * features.unit[:outputs] + features.center[:outputs]
        std = np.sqrt(variance) * features.unit[:outputs]
        return mean.reshape(*mean.shape[:2], *shape), std.reshape(*mean.shape[:2], *shape)


def _read(
    series: Series,
    exog: Series | None,
    channels: Channels | None = None,
    exog_channels: Channels | None = None,
) -> tuple[Floats, tuple[int, ...], Channels, Channels | None]:
    """The series beside its inputs, the shape of one of its points, and the channels of both."""
    points, shape, channels = _read_one(series, "series", channels)
    if exog is not None:
        inputs, _, exog_channels = _read_one(exog, "exog", exog_channels)
        if len(inputs) != len(points):
            raise InvalidValue(f"exog has {len(inputs)} rows, but series has {len(points)}")
        points = np.hstack([points, inputs])
    return points, shape, channels, exog_channels


def _read_one(
    table: Series, name: str, known: Channels | None
) -> tuple[Floats, tuple[int, ...], Channels]:
    names = column_names(table)
    if isinstance(table, Streams):
        if len(table) != 1:
            raise InvalidValue(f"{name} must be one stream, not {len(table)}; fit a model on each")
        names, table = table.channels, table.values
    refuse_masked(table, name)
    with checking(name):
        values = check_array(table, dtype=np.float64, ensure_2d=False, input_name=name)
    points = values.reshape(len(values), -1)
    known = known or names or points.shape[1]
    points = in_channel_order(points, names, known, name, "the model was fitted on")
    return points, values.shape[1:], known
