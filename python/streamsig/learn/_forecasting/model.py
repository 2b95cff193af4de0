"""The forecasts of a series of numbers: how the parts are fitted, and how they combine.

Each channel has an autoregression. Its one-step errors, the *surprises*, do not overlap as the
errors of several steps do, so it is they that are regressed on the recent signature of all
channels. The autoregression then carries each correction, and each variance, to the later steps.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from streamsig._samples.features import chunks
from streamsig._stored.state import record
from streamsig._utils.typing import Floats
from streamsig.learn._forecasting.autoregression import Autoregression, Choice, Limits
from streamsig.learn._forecasting.lags import LagFeatures, choose_lags, wanders
from streamsig.learn._forecasting.memory import Memory
from streamsig.learn._forecasting.scale import Scale
from streamsig.learn._forecasting.training import Training
from streamsig.learn._forecasting.variance import VarianceModel
from streamsig.learn._least_squares.blas import blas_threads_for
from streamsig.learn._least_squares.linear import LinearModel, solve

# The linear terms are shrunk this much less than the words, so that they are the model to beat.
_LINEAR_SCALE = 100.0
# The few numbers of an autoregression need no more than so many of the latest points.
_ENOUGH_POINTS = 1 << 15
_MOST_LAGS = 2048


class Request(NamedTuple):
    """The checked parameters of a fit."""

    lags: int | None
    horizon: int
    depth: int
    penalty: str | None
    alpha: float | None
    n_jobs: int | None


@record("series_model")
@dataclass(frozen=True)
class SeriesModel:
    """A model of the first channels of some points, given all of them."""

    scale: Scale
    autoregressions: list[Autoregression]
    features: LagFeatures
    corrections: LinearModel  # of the surprises, by step and then by channel
    variances: list[VarianceModel]

    @property
    def lags(self) -> int:
        return max(self.features.lags, *(len(own.coef) for own in self.autoregressions))

    @property
    def horizon(self) -> int:
        return len(self.autoregressions[0].response)

    @classmethod
    def fit(cls, points: Floats, outputs: int, request: Request) -> Self:
        with blas_threads_for(min(points.shape)):
            scale, choices, features = _choose(points, outputs, request)
        autoregressions = [choice.autoregression(request.horizon) for choice in choices]
        scaled = scale.apply(points)
        lags = max(features.lags, *(len(own.coef) for own in autoregressions))
        runs = scaled[lags - features.lags : -request.horizon]
        training = Training(features, runs, request.horizon, outputs, request.n_jobs)
        with blas_threads_for(min(training.rows, len(training.levels))):
            surprises = scaled[lags:, :outputs].copy()
            for channel, own in enumerate(autoregressions):
                means = own.predict(scaled[:-1, channel], len(surprises), slice(1))
                surprises[:, channel] -= means[:, 0]
            corrections, errors = _fit_corrections(training, features, surprises, choices, request)
            levels = scaled[lags - 1 : -1] * features.wandering
            variances = [
                _fit_variance(training, own, choice, surprises[:, c], errors[c], levels[:, c])
                for c, (own, choice) in enumerate(zip(autoregressions, choices, strict=True))
            ]
        return cls(scale, autoregressions, features, corrections, variances)

    def predict(
        self, points: Floats, rows: int, with_std: bool, n_jobs: int | None
    ) -> tuple[Floats, Floats]:
        """Means and deviations after each of the last `rows` points: (rows, steps, channels)."""
        scaled = self.scale.apply(points if with_std else points[-(rows + self.lags - 1) :])
        means, deviations = np.zeros((2, rows, self.horizon, len(self.autoregressions)))
        with blas_threads_for(self.horizon):
            corrections, factors = self._from_signatures(scaled, n_jobs)
            for channel, own in enumerate(self.autoregressions):
                values, correction = scaled[:, channel], corrections[..., channel]
                mean = own.predict(values, rows) + own.carry(correction[-rows:])
                means[..., channel], slope = self.scale.invert(mean, channel)
                if with_std:
                    expected = own.predict(values, len(correction), slice(1)) + correction[:, :1]
                    variance = self.variances[channel].predict(
                        values[self.lags :] - expected[:-1, 0],
                        values[self.lags - 1 :] * self.features.wandering[channel],
                        factors[-rows:, :, channel],
                        own.response,
                    )
                    deviations[..., channel] = slope * np.sqrt(variance)
        return means, deviations

    def _from_signatures(self, scaled: Floats, n_jobs: int | None) -> tuple[Floats, Floats]:
        """After each run of `lags` values, the corrections and the factors on their variances."""
        shape = (len(scaled) - self.lags + 1, self.horizon, len(self.autoregressions))
        linears = [self.corrections, *(variance.linear for variance in self.variances)]
        if not any(linear.coef.any() for linear in linears):
            origin = self.corrections.center[None]
            factor = np.stack([variance.factors(origin) for variance in self.variances], axis=-1)
            correction = self.corrections.level.reshape(shape[1:])
            return np.broadcast_to(correction, shape), np.broadcast_to(factor, shape)
        corrections, factors = np.empty((2, *shape))
        for rows in chunks(shape[0], len(self.corrections.center)):
            runs = scaled[rows.start + self.lags - self.features.lags : rows.stop + self.lags - 1]
            values = self.features.transform(runs, n_jobs)[0]
            corrections[rows] = self.corrections.predict(values).reshape(-1, *shape[1:])
            factors[rows] = np.stack([variance.factors(values) for variance in self.variances], -1)
        return corrections, factors

    def coefficients(self) -> tuple[Floats, Floats]:
        """Those of each step and channel, in its units, and the intercepts.

        They are of each lag of each channel, from the latest back, and then of the words.
        """
        outputs, linear = len(self.autoregressions), self.corrections
        center, unit = self.scale.center, self.scale.unit
        stacked = np.vstack([linear.coef, linear.level - linear.center @ linear.coef])
        stacked = stacked.reshape(len(stacked), self.horizon, outputs)
        for channel, own in enumerate(self.autoregressions):
            stacked[..., channel] = own.carry(stacked[..., channel])
        recent, words = self.features.split(stacked[:-1])
        by_lag = np.zeros((self.lags, *recent.shape[1:]))
        by_lag[: len(recent)] = recent[::-1]
        for channel, own in enumerate(self.autoregressions):
            by_lag[: len(own.coef), channel, :, channel] += own.coef[::-1]
            stacked[-1, :, channel] += own.intercept
        by_lag /= unit[:, None, None]
        intercept = stacked[-1] - np.einsum("lcso,c->so", by_lag, center)
        coef = np.vstack([by_lag.reshape(-1, self.horizon, outputs), words]) * unit[:outputs]
        return np.moveaxis(coef, 0, -1), intercept * unit[:outputs] + center[:outputs]


def _choose(
    points: Floats, outputs: int, request: Request
) -> tuple[Scale, list[Choice], LagFeatures]:
    """The scale, each channel's own model, and the features that may correct them."""
    scale, (count, channels) = Scale.fit(points), points.shape
    latest = scale.apply(points[-_ENOUGH_POINTS - (request.lags or 0) :])
    if request.lags:
        limits = Limits(request.lags, request.lags, request.lags)
    else:
        # Other channels act through the regression, which needs rows, and which could not undo a
        # fading mean that they make needless.
        most = min(count * 3 // 4 if channels == 1 else count // 2, _MOST_LAGS)
        most = min(most, count - request.horizon - 1)
        plain = choose_lags(latest, outputs, most)
        limits = Limits(plain, max(most, plain) if channels == 1 else plain, max(most, plain))
    still = np.ptp(latest, axis=0) <= scale.rounding
    wandering = still | [wanders(channel, limits.plain) for channel in latest.T]
    choices = [
        Choice.make(latest[:, channel], scale.lowest[channel], bool(wandering[channel]), limits)
        for channel in range(outputs)
    ]
    scale = replace(scale, bend=np.pad([c.bend for c in choices], (0, channels - outputs)))
    runs = scale.apply(points[: -request.horizon])
    features = LagFeatures.fit(runs, limits.plain, request.depth, wandering, scale.rounding)
    return scale, choices, features


def _fit_corrections(
    training: Training,
    features: LagFeatures,
    surprises: Floats,
    choices: list[Choice],
    request: Request,
) -> tuple[LinearModel, list[Floats | None]]:
    """The regression of the coming surprises, and its errors in each channel that it changes."""
    targets = sliding_window_view(surprises, training.horizon, axis=0).mT.reshape(training.rows, -1)
    # Rows from stormy times say less.
    storm = np.zeros(training.rows)
    for own, choice in zip(surprises[: training.rows].T, choices, strict=True):
        memory = Memory.fit(own, np.sqrt(choice.variance))
        storm += memory.predict(own[:-1], len(own), 1)[:, 0] / choice.variance
    summary = training.summary(targets, 1 / storm)
    penalty_scale = np.ones(len(training.levels))
    linear = penalty_scale[: features.low.size].reshape(features.low.shape)
    linear[:-1], linear[-1, ~features.wandering] = _LINEAR_SCALE, _LINEAR_SCALE
    # With too few rows to validate on, no penalty could be chosen, and ridge will decline.
    validated = request.penalty is not None and request.alpha is None
    if validated and (request.penalty == "ridge" or not any(summary.splits())):
        fitted = [choice.parameters for choice in choices]
        corrections = training.convincing_ridge(summary, penalty_scale, fitted)
    else:
        corrections = solve(summary, request.penalty, request.alpha, penalty_scale=penalty_scale)
    errors = training.map(lambda values, rows: corrections.errors(values, targets[rows]))
    step = len(choices)
    return corrections, [
        errors[:, channel::step] if corrections.coef[:, channel::step].any() else None
        for channel in range(step)
    ]


def _fit_variance(
    training: Training,
    own: Autoregression,
    choice: Choice,
    surprises: Floats,
    errors: Floats | None,
    level: Floats,
) -> VarianceModel:
    """`errors` are what the corrections leave of the surprises at each step, if there are any."""
    if errors is None:
        variance = VarianceModel.fit(training, surprises, level, np.sqrt(choice.variance))
        return replace(variance, inflation=choice.inflation(own.response))
    first, level = errors[:, 0], level[: len(errors)]
    variance = VarianceModel.fit(training, first, level, np.sqrt(np.mean(first**2) + 1e-20))
    # Later steps are harder to correct, and their errors depend on each other: measure that.
    factors = training.map(lambda values, _: variance.factors(values))
    expected = variance.predict(first[:-1], level, factors, own.response)
    ratios = np.mean(own.carry(errors) ** 2 / expected, axis=0)
    return replace(variance, inflation=(ratios * len(errors) + 1) / (len(errors) + 1))
