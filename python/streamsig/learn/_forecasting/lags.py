"""The recent past of a series as features that stay tame when the series leaves its range."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import uniform_filter1d

from streamsig._samples.features import Band, Features, column_levels
from streamsig._stored.state import record
from streamsig._transforms.forward import compute_rows
from streamsig._transforms.settings import Settings
from streamsig._utils.typing import Floats, Indices, Mask

# The 1% point of the Dickey-Fuller statistic, for a regression with a constant.
_STATIONARY_BELOW = -3.43
FEWEST_LAGS, _MOST_LAGS = 3, 12
# The squared t-statistic from which a lag is believed to matter.
_CONVINCING = 20.0


@record("lag_features")
@dataclass(frozen=True)
class LagFeatures:
    """Each run of `lags` values as linear terms, then the signature of its time-joined path.

    Polynomials say nothing outside the range that they were fitted on. So the signature is taken
    of values held within that range, and only the linear terms extrapolate. A channel that
    wanders, like a price, shows the signature its changes and not its level.
    """

    lags: int
    depth: int
    wandering: Mask
    low: Floats  # (lags, channels): the training range of the linear terms
    high: Floats

    @classmethod
    def fit(cls, scaled: Floats, lags: int, depth: int, wandering: Mask, rounding: Floats) -> Self:
        terms = _linear_terms(scaled, lags)
        low, high = terms.min(axis=0), terms.max(axis=0)
        return cls(lags, depth, wandering, low, np.where(high - low <= rounding, low, high))

    @property
    def settings(self) -> Settings:
        return Settings.of(self.depth, embed="time_joined")

    @property
    def levels(self) -> Indices:
        """The level of each column, with 0 for the linear terms."""
        return np.pad(column_levels(self.settings, len(self.wandering) + 1), (self.low.size, 0))

    def transform(self, scaled: Floats, n_jobs: int | None) -> tuple[Floats, Floats]:
        """The features of each run of a scaled series, and the runs that were signed."""
        terms = _linear_terms(scaled, self.lags)
        runs = np.clip(terms, self.low, self.high)
        runs[:, -1] *= ~self.wandering
        runs[:, :-1] += runs[:, -1:]
        signatures = compute_rows(self.settings, runs, n_jobs)
        return np.hstack([terms.reshape(len(terms), -1), signatures]), runs

    def band(self, values: Floats, runs: Floats) -> Band:
        """The band of what `transform` gave."""
        ranges = np.full((len(runs), runs.shape[2] + 1), self.lags - 1.0)
        ranges[:, 1:] = runs.max(axis=1, initial=0.0) - runs.min(axis=1, initial=0.0)
        linear = Band.of(np.stack([self.low.ravel(), self.high.ravel()]))
        return Band.join(
            [linear, Features(values[:, self.low.size :], ranges, self.settings).band()]
        )

    def split(self, coef: Floats) -> tuple[Floats, Floats]:
        """Coefficients of the features as those of each lag and channel, and those of the words."""
        by_lag = coef[: self.low.size].reshape(*self.low.shape, *coef.shape[1:]).copy()
        by_lag[-1] -= by_lag[:-1].sum(axis=0)
        return by_lag, coef[self.low.size :]


def choose_lags(scaled: Floats, outputs: int, most: int) -> int:
    """The farthest lag, of any channel, that clearly helps a linear forecast."""
    count, channels = scaled.shape
    most = min(most, _MOST_LAGS, count // (8 * channels))
    if most <= FEWEST_LAGS:
        return FEWEST_LAGS
    past = sliding_window_view(scaled[:-1], most, axis=0).mT[:, ::-1].reshape(count - most, -1)
    columns = np.column_stack([np.ones(len(past)), past, scaled[most:, :outputs]])
    # A stormy stretch would otherwise make every lag look significant.
    sizes = uniform_filter1d(np.abs(np.diff(scaled[:, :outputs], axis=0)).mean(axis=1), 25)
    columns /= sizes[most - 1 :, None] + (0.1 * sizes.mean() or 1.0)
    # In the factor, each column has the part of a target that the columns before it leave.
    squares = np.square(np.linalg.qr(columns, mode="r"))[1:, -outputs:]
    noise = squares[most * channels :].sum(axis=0) / (len(past) - most * channels) + 1e-16
    telling = (squares[: most * channels] > _CONVINCING * noise).reshape(most, -1).any(axis=1)
    return int(np.max(np.flatnonzero(telling) + 1, initial=FEWEST_LAGS))


def wanders(channel: Floats, lags: int) -> bool:
    """Whether the augmented Dickey-Fuller test fails to show that the channel reverts."""
    terms = _linear_terms(channel[:-1, None], lags)[:, :, 0]
    columns = np.column_stack([np.ones(len(terms)), terms, np.diff(channel)[lags - 1 :]])
    spare = len(columns) - lags - 1
    if spare < 1:
        return True
    # The level is the last regressor, so its t-statistic is in the corner of the factor.
    (level, pull), (_, noise) = np.asarray(np.linalg.qr(columns, mode="r"))[-2:, -2:]
    noise = max(abs(noise) / np.sqrt(spare), 1e-8)  # an exact recurrence leaves only rounding
    return bool(pull * np.sign(level) / noise > _STATIONARY_BELOW)


def _linear_terms(scaled: Floats, lags: int) -> Floats:
    """For each run, its earlier values less the last, and then the last."""
    terms = sliding_window_view(scaled, lags, axis=0).mT.copy()
    terms[:, :-1] -= terms[:, -1:]
    return terms
