"""Forecasts of a series' conditional mean and standard deviation from its past."""

from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.base import BaseEstimator
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted

from streamsig._samples.series import (
    Dates,
    Observed,
    Series,
    next_dates,
    read_series,
    refuse_gaps,
    with_dates,
)
from streamsig._stored.state import Stored
from streamsig._streams.channels import channel_names
from streamsig._transforms.names import names_for
from streamsig._utils.checks import as_flag, as_integer
from streamsig._utils.memory import check_memory
from streamsig._utils.typing import Floats, Names
from streamsig.errors import InvalidValue
from streamsig.learn._forecasting.lags import FEWEST_LAGS
from streamsig.learn._forecasting.memory import HISTORY, TERMS
from streamsig.learn._forecasting.model import Request, SeriesModel
from streamsig.learn._least_squares.linear import check_penalty
from streamsig.learn._least_squares.size import resolve_depth

_DEFAULT_WIDTH = 800


class ESForecaster(Stored, BaseEstimator):  # type: ignore[misc]
    """Forecast a series, and the size of its errors, with no tuning.

    The mean is an autoregression, which finds the series' trend and season, plus a linear function
    of the recent signature where that clearly helps. The variance follows fading signatures of
    past errors. AR, ARX, seasonal ARIMA and GARCH models are near special cases. Results do not
    depend on the units or level of any channel.

    Parameters
    ----------
    lags : int, optional
        How many values the mean is forecast from. By default it is chosen: 3 for a series with
        short memory, and up to 15 seasons for a seasonal one.
    horizon : int, default=1
        How many steps to forecast.
    depth : int, optional
        The length of the longest words. By default 4, or less past four channels with `exog`'s.
    penalty : {"ridge", "lasso", None}, default="ridge"
        For the signature's part of the mean. None is minimum-norm least squares.
    alpha : float, optional
        The strength of the penalty, for the standardized series. By default it is chosen by
        forecasting later blocks of the series from earlier ones.
    n_jobs : int, optional
        Threads for the signatures; all cores by default.

    Attributes
    ----------
    lags_, depth_ : int
        Those used.
    period_ : int, or an array with one for each channel
        The length of the season, or 0 if none was found.
    log_scale_ : bool, or an array with one for each channel
        Whether the season grows with the level, so that a logarithm of the series is modeled.
    alpha_ : array of shape (horizon,) or (horizon, channels)
        Infinite at steps whose own error the signature was not found to predict.
    coef_ : array of shape (horizon, terms) or (horizon, channels, terms)
        Of each lag of each channel, in their units, and then of the words of the signature.
    intercept_ : array of the shape of `alpha_`
    named_coef_ : dict
        `coef_` by name, such as ``"x0[t]"`` for the latest value, without those that are zero.
    variance_coef_ : dict
        The weight of each fading term in the variance of the next error.
    n_features_in_ : int
        The number of channels of the series.
    channels_in_ : tuple of str or None
        Their names, in the order of the forecasts.

    See Also
    --------
    streamsig.plots.forecast : Draws a forecast and its interval.

    Examples
    --------
    >>> import numpy as np
    >>> from streamsig.learn import ESForecaster
    >>> series = 100 + np.random.default_rng(0).normal(0.5, 2, size=2000).cumsum()
    >>> model = ESForecaster(horizon=4).fit(series)
    >>> mean, std = model.forecast(return_std=True)
    >>> round(mean[-1] - series[-1]), round(std[-1])  # four steps: 4 * 0.5 and sqrt(4) * 2
    (2, 4)
    >>> model.lags_, model.predict(series[-10:]).shape
    (3, (8, 4))
    """

    _model: SeriesModel
    _dates: "Dates | None" = None  # of the steps that follow the series fitted on

    def __init__(
        self,
        lags: int | None = None,
        horizon: int = 1,
        depth: int | None = None,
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
        lags = None if self.lags is None else as_integer(self.lags, "lags", 1)
        horizon, least = as_integer(self.horizon, "horizon", 1), lags or FEWEST_LAGS
        check_penalty(self.penalty, self.alpha)
        seen = read_series(series, exog)
        (count, channels), outputs = seen.points.shape, int(np.prod(seen.shape))
        if count < least + horizon + 1:
            raise InvalidValue(
                f"series has {count} sample{'s' * (count > 1)}, but {least} lags and "
                f"horizon={horizon} need at least {least + horizon + 1}"
            )
        depth = resolve_depth(self.depth, channels + 1, count, _DEFAULT_WIDTH)
        # A fit holds several copies of each row's outcomes, and of its lags.
        values = (count - horizon) * (horizon * outputs + least * channels)
        check_memory(32 * values, "this fit", "lower `horizon` or `lags`, or fit on fewer points")
        dates = None if seen.dates is None else next_dates(seen.dates, horizon)
        request = Request(lags, horizon, depth, self.penalty, self.alpha, self.n_jobs)
        model = SeriesModel.fit(seen.points, outputs, request)
        if any(own.period for own in model.autoregressions):
            refuse_gaps(seen.dates)
        self._model = model
        self._recent, self._dates = seen.points[-(self._model.lags + HISTORY) :].copy(), dates
        self._channels, self._exog_channels = seen.channels, seen.exog_channels
        self.alpha_ = self._model.corrections.alpha.reshape(horizon, *seen.shape)
        self.n_features_in_ = outputs
        return self

    def predict(
        self, series: Series, exog: Series | None = None, *, return_std: bool = False
    ) -> Any:
        """Forecast from each run of `lags_` values, the last one included.

        Row ``i`` forecasts ``series[i + lags_ : i + lags_ + horizon]`` from the values before. Its
        mean uses the last `lags_` of them, and its deviation all of them.

        Returns
        -------
        mean : array of shape (len(series) - lags_ + 1, horizon)
            A series of shape (points, channels) adds a last axis.
        std : array of the same shape
            The conditional standard deviation, with `return_std`.
        """
        seen = self._read(series, exog)
        rows = len(seen.points) - self.lags_ + 1
        results = self._forecasts(seen.points, rows, seen.shape, return_std)
        return results if return_std else results[0]

    def forecast(
        self, series: Series | None = None, exog: Series | None = None, *, return_std: bool = False
    ) -> Any:
        """Forecast the `horizon` values that follow `series`, by default the one fitted on.

        A pandas series or frame that is indexed by dates gives one with the dates that follow.
        """
        check_is_fitted(self)
        points, shape, dates = self._recent, self.alpha_.shape[1:], self._dates
        if series is not None:
            seen = self._read(series, exog)
            points, shape = seen.points[-(self.lags_ + HISTORY) :], seen.shape
            dates = None if seen.dates is None else next_dates(seen.dates, len(self.alpha_))
        elif exog is not None:
            raise InvalidValue("exog holds past inputs, so it needs the series that they go with")
        results = tuple(
            rows[0] if dates is None else with_dates(rows[0], dates, self._channels)
            for rows in self._forecasts(points, 1, shape, return_std)
        )
        return results if return_std else results[0]

    def score(self, series: Series, exog: Series | None = None) -> float:
        """R² of the forecasts whose outcome is in `series`, averaged over steps and channels."""
        seen = self._read(series, exog)
        points, lags, horizon = seen.points, self.lags_, len(self.alpha_)
        rows = len(points) - lags - horizon + 1
        if rows < 2:
            raise InvalidValue(
                f"series has {len(points)} points; with {lags} lags, a score needs "
                f"{lags + horizon + 1}"
            )
        mean = self._forecasts(points[:-horizon], rows, seen.shape, False)[0]
        truth = sliding_window_view(points[lags:, : self.n_features_in_], horizon, axis=0).mT
        return float(r2_score(truth.reshape(rows, -1), mean.reshape(rows, -1)))

    @property
    def lags_(self) -> int:
        return self._fitted.lags

    @property
    def depth_(self) -> int:
        return self._fitted.features.depth

    @property
    def channels_in_(self) -> Names | None:
        check_is_fitted(self)
        return None if isinstance(self._channels, int) else self._channels

    @property
    def period_(self) -> Any:
        return self._by_channel([own.period for own in self._fitted.autoregressions])

    @property
    def log_scale_(self) -> Any:
        return self._by_channel((self._fitted.scale.bend[: self.n_features_in_] > 0).tolist())

    @property
    def coef_(self) -> Floats:
        return self._fitted.coefficients()[0].reshape(*self.alpha_.shape, -1)

    @property
    def intercept_(self) -> Floats:
        return self._fitted.coefficients()[1].reshape(self.alpha_.shape)

    @property
    def named_coef_(self) -> dict[str, Floats]:
        coef, channels = np.moveaxis(self.coef_, -1, 0), self._channel_names
        lags = ["t", *(f"t-{lag}" for lag in range(1, self.lags_))]
        names = [f"{channel}[{lag}]" for lag in lags for channel in channels]
        names += names_for(self._model.features.settings, channels)
        return {name: values for name, values in zip(names, coef, strict=True) if values.any()}

    @property
    def variance_coef_(self) -> dict[str, Any]:
        weights = np.transpose([variance.memory.weights for variance in self._fitted.variances])
        return dict(zip(TERMS, map(self._by_channel, weights.tolist()), strict=False))

    @property
    def _fitted(self) -> SeriesModel:
        check_is_fitted(self)
        return self._model

    @property
    def _channel_names(self) -> Names:
        own, inputs = channel_names(self._channels), channel_names(self._exog_channels or 0, "exog")
        return own + tuple(f"exog {name}" if name in own else name for name in inputs)

    def _by_channel(self, values: list[Any]) -> Any:
        return values[0] if self.alpha_.ndim == 1 else np.array(values)

    def _read(self, series: Series, exog: Series | None) -> Observed:
        check_is_fitted(self)
        if (exog is None) != (self._exog_channels is None):
            fitted = "without" if self._exog_channels is None else "with"
            raise InvalidValue(
                f"the model was fitted {fitted} exog, so it must predict {fitted} it"
            )
        seen = read_series(series, exog, self._channels, self._exog_channels)
        if np.any(self.period_):
            refuse_gaps(seen.dates)
        if len(seen.points) < self.lags_:
            raise InvalidValue(
                f"series has {len(seen.points)} points, but lags is {self.lags_}; pass the values "
                "that come before it too"
            )
        return seen

    def _forecasts(
        self, points: Floats, rows: int, shape: tuple[int, ...], return_std: bool
    ) -> tuple[Floats, ...]:
        results = self._model.predict(points, rows, as_flag(return_std, "return_std"), self.n_jobs)
        return tuple(result.reshape(rows, -1, *shape) for result in results)
