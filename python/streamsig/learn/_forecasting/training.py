"""Regressions on the recent past that are kept only where they clearly beat predicting zero."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from streamsig._samples.features import Band, chunks
from streamsig._utils.typing import Floats
from streamsig.learn._forecasting.lags import LagFeatures
from streamsig.learn._least_squares.linear import LinearModel, solve, validation_errors
from streamsig.learn._least_squares.ridge import RIDGE_GRID
from streamsig.learn._least_squares.summary import Folds, Summary

_BLOCKS = 5
# In twice the log-likelihood of later blocks: what a regression has to gain at the first step, and
# at each further one, and what a number that was fitted on those blocks gains there.
_CLEARLY, _STEP_COST, _START = 12.0, 2.0, 3.0


class Training:
    """The features of the training runs, a chunk at a time, for several regressions on them."""

    def __init__(
        self, features: LagFeatures, scaled: Floats, horizon: int, outputs: int, n_jobs: int | None
    ) -> None:
        @lru_cache(maxsize=4)
        def chunk(start: int, stop: int) -> tuple[Floats, Band]:
            values, runs = features.transform(scaled[start : stop + features.lags - 1], n_jobs)
            return values, features.band(values, runs)

        self.levels, self.horizon, self.outputs = features.levels, horizon, outputs
        self.rows, width = len(scaled) - features.lags + 1, len(self.levels)
        self._chunk, self._chunks = chunk, list(chunks(self.rows, width, least=10 * width))
        # The gap keeps what a validation block forecasts out of the targets trained on.
        self._folds = Folds.forward(self.rows, _BLOCKS, gap=horizon - 1)

    def map(self, function: Callable[[Floats, slice], Floats]) -> Floats:
        return np.vstack([function(self._chunk(r.start, r.stop)[0], r) for r in self._chunks])

    def summary(self, targets: Floats, weights: Floats, width: int | None = None) -> Summary:
        """Of the first `width` features, and targets that go by step and then by channel."""
        weights = weights / weights.mean()

        def one(rows: slice) -> Summary:
            values, band = self._chunk(rows.start, rows.stop)
            band = Band.join([band[:width], Band.of(targets[rows])])
            return Summary.of(
                values[:, :width], targets[rows], band, weights[rows], self._folds[rows]
            )

        return Summary.total(map(one, self._chunks))

    def convincing_ridge(
        self, summary: Summary, penalty_scale: Floats, fitted: Sequence[float]
    ) -> LinearModel:
        """A channel's steps share one penalty, up to a last step. Later ones predict zero.

        Each channel's targets are the errors of so many `fitted` numbers. Those have seen the
        validation blocks, which gives zero a start that the regression need not make up.
        """
        gains = self._gains(summary, penalty_scale).reshape(len(RIDGE_GRID), self.horizon, -1)
        alphas = np.full(gains.shape[1:], np.inf)
        # The best penalty does not grow with the rows, so it stays what it was for the blocks.
        trained = [sum(summary.parts[p].weight for p in parts) for parts, _ in summary.splits()]
        for channel, gain in enumerate(np.moveaxis(gains, -1, 0)):
            # Later steps see the same values again, so only the first is evidence.
            if gain[:, 0].max() > max(_CLEARLY - _START * fitted[channel], 0):
                totals = (gain - _STEP_COST).cumsum(axis=1)
                best, last = np.unravel_index(totals.argmax(), totals.shape)
                alphas[: last + 1, channel] = np.mean(trained) * RIDGE_GRID[best]
        linear = solve(summary, alpha=alphas.ravel(), penalty_scale=penalty_scale)
        return replace(linear, level=linear.level * np.isfinite(linear.alpha))

    def _gains(self, summary: Summary, penalty_scale: Floats) -> Floats:
        """For each penalty and target, twice the log-likelihood gained over predicting zero."""
        errors = validation_errors(summary, penalty_scale)
        tested = [summary.parts[part] for _, parts in summary.splits() for part in parts]
        if not tested:
            return np.zeros(errors.shape)
        targets = np.vstack([part.about(0 * part.mean)[:, summary.width :] for part in tested])
        of_zero, tiny = np.square(targets).sum(axis=0), np.finfo(float).tiny
        gains: Floats = self._folds.tested() * (np.log(of_zero + tiny) - np.log(errors + tiny))
        return gains
