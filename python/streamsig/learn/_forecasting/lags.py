"""The recent past of a series as features that stay tame when the series leaves its range."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from streamsig._samples.features import Band, Features, chunks, column_levels
from streamsig._stored.state import record
from streamsig._transforms.forward import compute_rows
from streamsig._transforms.settings import Settings
from streamsig._utils.typing import Floats, Indices, Mask
from streamsig.learn._least_squares.blas import blas_threads_for
from streamsig.learn._least_squares.summary import Folds, Summary

# The 1% point of the Dickey-Fuller statistic, for a regression with a constant.
_STATIONARY_BELOW = -3.43
_BLOCKS = 5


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
    center: Floats
    unit: Floats
    wandering: Mask
    low: Floats  # (lags, channels): the training range of the linear terms
    high: Floats

    @classmethod
    def fit(cls, points: Floats, lags: int, depth: int, rows: int) -> Self:
        """From a series of which the first `rows` runs will be trained on."""
        center, size = points.mean(axis=0), np.abs(points).max(axis=0)
        size = np.where(size > 0, size, 1.0)
        rounding = 8 * np.finfo(float).eps * size
        still = np.ptp(points, axis=0) <= rounding
        unit = np.where(still, size, ((points - center) / size).std(axis=0) * size)
        scaled = (points - center) / unit
        with blas_threads_for(lags):
            wandering = np.array(
                [s or _wanders(c, lags) for c, s in zip(scaled.T, still, strict=True)]
            )
        terms = _linear_terms(scaled[: rows + lags - 1], lags)
        low, high = terms.min(axis=0), terms.max(axis=0)
        high = np.where(high - low <= rounding / unit, low, high)
        return cls(lags, depth, center, unit, wandering, low, high)

    @property
    def settings(self) -> Settings:
        return Settings.of(self.depth, embed="time_joined")

    @property
    def levels(self) -> Indices:
        """The level of each column, with 0 for the linear terms."""
        return np.pad(column_levels(self.settings, len(self.unit) + 1), (self.low.size, 0))

    def standardized(self, points: Floats) -> Floats:
        return (points - self.center) / self.unit

    def anchors(self, scaled: Floats) -> Floats:
        """What each run's future is measured from: the last value, if the channel wanders."""
        return scaled[self.lags - 1 :] * self.wandering

    def transform(self, scaled: Floats, n_jobs: int | None) -> tuple[Floats, Floats]:
        """The features of each run of a standardized series, and the runs that were signed."""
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


class Training:
    """The features of the training runs, a chunk at a time, for several regressions on them."""

    def __init__(
        self, features: LagFeatures, scaled: Floats, rows: int, horizon: int, n_jobs: int | None
    ) -> None:
        @lru_cache(maxsize=4)
        def chunk(start: int, stop: int) -> tuple[Floats, Band]:
            values, runs = features.transform(scaled[start : stop + features.lags - 1], n_jobs)
            return values, features.band(values, runs)

        # Listing the words first refuses a depth that is too large.
        self.levels = features.levels
        width = len(self.levels)
        self._chunk, self._chunks = chunk, list(chunks(rows, width, least=10 * width))
        # The gap keeps what a validation block forecasts out of the targets trained on.
        self._folds = Folds.forward(rows, _BLOCKS, gap=horizon - 1)

    def map(self, function: Callable[[Floats, slice], Floats]) -> Floats:
        return np.vstack([function(self._chunk(r.start, r.stop)[0], r) for r in self._chunks])

    def summary(
        self, targets: Floats, weights: Floats | None = None, columns: slice = slice(None)
    ) -> Summary:
        weights = np.ones(len(targets)) if weights is None else weights

        def one(rows: slice) -> Summary:
            values, band = self._chunk(rows.start, rows.stop)
            band = Band.join([band[columns], Band.of(targets[rows])])
            return Summary.of(
                values[:, columns], targets[rows], band, weights[rows], self._folds[rows]
            )

        return Summary.total(map(one, self._chunks))


def _linear_terms(scaled: Floats, lags: int) -> Floats:
    """For each run, its earlier values less the last, and then the last."""
    terms = sliding_window_view(scaled, lags, axis=0).mT.copy()
    terms[:, :-1] -= terms[:, -1:]
    return terms


def _wanders(channel: Floats, lags: int) -> bool:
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
