"""The conditional variance of a forecast, from a regression of its squared errors."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from streamsig._stored.state import record
from streamsig._utils.typing import Floats
from streamsig.learn._forecasting.lags import Training
from streamsig.learn._least_squares.linear import LinearModel, solve

# Squared errors are noisy, so each level past the second is shrunk this much more.
_LEVEL_DECAY = 0.3
# Those levels are left out if they reach past this many columns: each channel has two fits.
_MOST_COLUMNS = 400
# The t-statistic from which the size of errors is believed to follow the series' level.
_CONVINCING = 3.0


@record("variance_model")
@dataclass(frozen=True)
class VarianceModel:
    """The variance of one channel at each step: a signature model times a squared spread.

    The spread is linear in the level of a wandering channel, as that of a price is, and so holds
    beyond the training range.
    """

    linear: LinearModel
    floor: Floats
    spread: "_Spread"

    @classmethod
    def fit(cls, training: Training, errors: Floats, level: Floats) -> Self:
        spread = _Spread.fit(np.abs(errors[:, 0]), level)
        squares = (errors / spread.at(level)[:, None]) ** 2
        levels = training.levels
        if len(levels) > _MOST_COLUMNS:
            levels = levels[levels < max(levels[_MOST_COLUMNS], 3)]
        columns, penalty_scale = slice(len(levels)), _LEVEL_DECAY ** np.maximum(levels - 2.0, 0)

        def regress(weights: Floats) -> tuple[LinearModel, Floats, Floats]:
            linear = solve(training.summary(squares, weights, columns), penalty_scale=penalty_scale)
            fitted = training.map(lambda values, _: linear.predict(values[:, columns]))
            floor = _floor(fitted, squares)
            return linear, floor, np.maximum(fitted, floor)

        # The noise of a squared error grows with its mean, so a second fit weights by the first.
        _, _, pilot = regress(np.ones(len(squares)))
        linear, floor, _ = regress((pilot / pilot.mean(axis=0)).mean(axis=1) ** -2.0)
        return cls(linear, floor, spread)

    def predict(self, values: Floats, level: Floats) -> Floats:
        variance = np.maximum(self.linear.predict(values[:, : len(self.linear.center)]), self.floor)
        return variance * self.spread.at(level)[:, None] ** 2


@record("spread")
@dataclass(frozen=True)
class _Spread:
    """The typical size of an error as a line in the level, held above a floor."""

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
