"""The conditional variance of a forecast."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import lfilter

from streamsig._stored.state import record
from streamsig._utils.typing import Floats
from streamsig.learn._forecasting.memory import Memory
from streamsig.learn._forecasting.training import Training
from streamsig.learn._least_squares.linear import LinearModel

# Squared errors are noisy, so each level past the second is shrunk this much more.
_LEVEL_DECAY = 0.3
# Those levels are left out if they reach past this many columns: each channel has its own fits.
_MOST_COLUMNS = 400
# Past so many channels to forecast, there are no such fits, whose cost is their fourth power.
_MOST_CHANNELS = 100
# The t-statistic from which the size of errors is believed to follow the series' level.
_CONVINCING = 3.0


@record("variance_model")
@dataclass(frozen=True)
class VarianceModel:
    """The variance of each coming surprise of one channel, as a product of three factors.

    They are a spread that follows its level, the memory of past surprises, and a linear function
    of the recent signature, through which other channels act.
    """

    spread: "Spread"
    memory: Memory
    linear: LinearModel
    floor: Floats
    inflation: Floats  # of the variance of each step

    @classmethod
    def fit(cls, training: Training, surprises: Floats, level: Floats, size: float) -> Self:
        """From one-step errors of about this `size`, and the level before each."""
        spread = Spread.fit(np.abs(surprises), level)
        surprises = surprises / spread.at(level)
        memory = Memory.fit(surprises, size)
        ratios = surprises**2 / memory.predict(surprises[:-1], len(surprises), 1)[:, 0]
        # Errors that are not known, at the end, count as typical ones.
        unknown = training.rows + training.horizon - 1 - len(ratios)
        ratios = np.pad(ratios, (0, unknown), constant_values=1.0)
        linear, floor = _fit_factor(training, sliding_window_view(ratios, training.horizon))
        return cls(spread, memory, linear, floor, np.ones(training.horizon))

    def factors(self, values: Floats) -> Floats:
        return np.maximum(self.linear.predict(values[:, : len(self.linear.center)]), self.floor)

    def predict(
        self, surprises: Floats, level: Floats, factors: Floats, response: Floats
    ) -> Floats:
        """The variance of each step, for the last rows: as many as `factors` has.

        `level` is that before each surprise, and then that after the last.
        """
        spread = self.spread.at(level)
        each = factors * self.memory.predict(surprises / spread[:-1], *factors.shape)
        variance: Floats = lfilter(response**2, [1, 0], each) * self.inflation
        # Where surprises last, a later value holds the doubt about all earlier ones.
        if np.square(response[1:]).sum() > 0.25:
            variance = np.maximum.accumulate(variance, axis=1)
        return variance * spread[-len(factors) :, None] ** 2


def _fit_factor(training: Training, ratios: Floats) -> tuple[LinearModel, Floats]:
    """A regression of squared errors over their variance, and a floor for what it predicts."""
    if training.outputs > _MOST_CHANNELS:
        return LinearModel.zero(*ratios.shape), np.ones(training.horizon)
    levels = training.levels
    if len(levels) > _MOST_COLUMNS:
        levels = levels[levels < max(levels[_MOST_COLUMNS], 3)]
    penalty_scale = _LEVEL_DECAY ** np.maximum(levels - 2.0, 0)
    # Against their own mean, so that the regression gains nothing by its intercept.
    means = ratios.mean(axis=0)
    ratios = ratios / np.where(means > 0, means, 1.0)

    def regress(weights: Floats) -> tuple[LinearModel, Floats, Floats]:
        summary = training.summary(ratios - 1, weights, len(levels))
        linear = training.convincing_ridge(summary, penalty_scale, [0])
        linear = replace(linear, level=(linear.level + 1) * linear.coef.any(axis=0))
        fitted = training.map(lambda values, _: linear.predict(values[:, : len(levels)]))
        floor = np.where(linear.coef.any(axis=0), _floor(fitted, ratios), 1.0)
        return linear, floor, np.maximum(fitted, floor)

    linear, floor, pilot = regress(np.ones(len(ratios)))
    if linear.coef.any():
        # The noise of a squared error grows with its mean, so a second fit weights by the first.
        linear, floor, _ = regress(pilot[:, 0] ** -2.0)
    return linear, floor


@record("spread")
@dataclass(frozen=True)
class Spread:
    """The typical size of an error as a line in the level, as for a price, held above a floor."""

    slope: float = 0.0
    intercept: float = 1.0
    floor: float = 1.0

    @classmethod
    def fit(cls, sizes: Floats, level: Floats) -> Self:
        spread = cls()
        if len(sizes) < 10 or not np.ptp(level) or not sizes.any():
            return spread
        sizes = sizes / sizes.mean()
        for _ in range(3):
            weights = spread.at(level) ** -2.0
            center = np.average(level, weights=weights)
            mean = np.average(sizes, weights=weights)
            pulls = weights * (level - center)
            slope = pulls @ sizes / (pulls @ (level - center))
            fitted = mean + slope * (level - center)
            if abs(pulls @ sizes) <= _CONVINCING * np.linalg.norm(pulls * (sizes - fitted)):
                return cls()
            floor = max(fitted.min(), _floor(fitted[:, None], sizes[:, None])[0])
            spread = cls(float(slope), float(mean - slope * center), float(floor))
        return spread

    def at(self, level: Floats) -> Floats:
        return np.maximum(self.intercept + self.slope * level, self.floor)


def _floor(fitted: Floats, seen: Floats) -> Floats:
    """For each column, the mean of what was seen where a model predicts least."""
    count = min(max(len(fitted) // 20, 50), len(fitted))
    lowest = np.argsort(fitted, axis=0, kind="stable")[:count]
    floor: Floats = np.maximum(
        np.take_along_axis(seen, lowest, axis=0).mean(axis=0),
        1e-3 * seen.mean(axis=0) + np.finfo(float).eps ** 2,
    )
    return floor
