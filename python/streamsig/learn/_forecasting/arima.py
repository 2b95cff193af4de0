"""Small seasonal ARIMA models, each fitted and scored by its likelihood.

With `B` the lag and `m` the period, a model is

    ar(B) (1 - B)^d (1 - B^m) x = constant + (1 - fade B) (1 - seasonal_fade B^m) noise

A fade makes the forecast follow a fading mean of the past, or of the same phase in past seasons.
Fades come from a grid, on which all else is least squares, so no search can fail to converge.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil, log

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import solve_toeplitz
from scipy.signal import lfilter

from streamsig._utils.typing import Floats

# The least noise of a standardized series, so that an exact recurrence gets its shortest model.
_ROUNDING = 1e-10
# A fading mean is cut where its weights have fallen to this share.
_FORGOTTEN = 0.05


@dataclass(frozen=True)
class Family:
    """The models with one way of differencing, that forecast from at most `lags` values."""

    differenced: bool
    period: int  # 0 for none
    constant: bool
    order: int  # the most autoregressive terms
    lags: int
    doubt: float = 1.0  # a factor on the cost of each term but the constant

    @property
    def differences(self) -> Floats:
        """The coefficients of `(1 - B)^d (1 - B^m)`."""
        return _factors(1.0 if self.differenced else 0.0, 1.0, self.period)

    @property
    def span(self) -> int:
        """How many values come before the first that all its models forecast."""
        return self.differenced + self.period + self.order


@dataclass(frozen=True)
class Arima:
    family: Family
    fade: float
    seasonal_fade: float
    constant: float
    ar: Floats
    variance: float
    cost: float  # the Bayesian information criterion

    @property
    def parameters(self) -> int:
        return len(self.ar) + bool(self.constant) + bool(self.fade) + bool(self.seasonal_fade)

    @property
    def is_stable(self) -> bool:
        return not len(self.ar) or np.abs(np.roots(np.r_[1, -self.ar])).max() < 1 + 1e-6

    def autoregression(self) -> tuple[Floats, float]:
        """The best forecast from finitely many values, as `polynomial(B) x = constant + noise`."""
        period = self.family.period
        finite = np.convolve(self.family.differences, np.r_[1, -self.ar])
        wanted = _memory(self.fade) + period * _memory(self.seasonal_fade)
        extra = min(wanted, self.family.lags + 1 - len(finite))
        if not extra:
            return finite, self.constant
        moving = _factors(self.fade, self.seasonal_fade, period)
        covariances = np.pad(np.correlate(moving, moving, "full")[len(moving) - 1 :], (0, extra))
        whitener = np.r_[1, -solve_toeplitz(covariances[:extra], covariances[1 : extra + 1])]
        return np.convolve(whitener, finite), self.constant * whitener.sum()


def fit_family(
    values: Floats,
    family: Family,
    fades: Sequence[float],
    seasonal_fades: Sequence[float],
    start: int,
) -> Iterator[Arima]:
    """Its stable models, best first. Costs are of the values from `start` on, to be comparable."""
    changes = np.convolve(values, family.differences, "valid")
    now, *past = sliding_window_view(changes, family.order + 1).T[::-1]
    columns = np.array([*[np.ones(len(now))] * family.constant, *past, now])
    columns, seasonal_spreads = _whiten(columns, seasonal_fades, family.period or 1)
    columns, spreads = _whiten(columns, fades, 1)
    coefs = _nested_fits(columns)  # (fades, seasonal fades, terms kept, columns)

    count, terms = len(values) - start, np.arange(coefs.shape[-1])
    squares = np.square(coefs @ columns[..., -count:]).sum(axis=-1) + count * _ROUNDING**2
    startup = spreads[:, None, -count:].sum(axis=-1) + seasonal_spreads[:, -count:].sum(axis=-1)
    spare = family.lags - family.span
    cut = _loss(fades, spare)[:, None] + _loss(seasonal_fades, spare // (family.period or 1))
    constants = np.minimum(terms, family.constant)
    dynamics = terms - constants + (np.array(fades) != 0)[:, None, None] / 2
    sizes = constants + family.doubt * dynamics
    costs = count * np.log(squares / count) + (startup + count * cut)[..., None]
    # The second term is the correction for small samples.
    costs += log(len(now) + 1) * sizes + 2 * terms**2 / np.maximum(len(now) - terms - 1, 0.1)
    if family.constant and not (family.differenced or family.period):
        costs[..., 0] = np.inf  # a series that reverts has a mean, which is not free
    for i, j, kept in zip(*np.unravel_index(costs.argsort(axis=None), costs.shape), strict=True):
        constant, ar = np.split(-coefs[i, j, kept, :kept], [int(family.constant)])
        variance = squares[i, j, kept] / max(count - kept, 1) * np.exp(cut[i, j])
        model = Arima(
            family, fades[i], seasonal_fades[j], constant.sum(), ar, variance, costs[i, j, kept]
        )
        if model.is_stable:
            yield model


def _nested_fits(columns: Floats) -> Floats:
    """For each `k`, the weights that give the last column's residual from the first `k`."""
    size = columns.shape[-2]
    ridge = np.broadcast_to(_ROUNDING * np.eye(size), (*columns.shape[:-1], size))
    factor = np.asarray(np.linalg.qr(np.concatenate([columns, ridge], axis=-1).mT, mode="r"))
    gains = np.linalg.inv(factor[..., :-1, :-1]) * factor[..., None, :-1, -1]
    weights = np.zeros(ridge.shape)
    weights[..., 1:, :-1], weights[..., -1] = -gains.cumsum(axis=-1).mT, 1.0
    return weights


def _whiten(columns: Floats, fades: Sequence[float], period: int) -> tuple[Floats, Floats]:
    """For each fade, the innovations of `(1 - fade B^period) noise`, and their log variances.

    They are exact from the first value on, which is what lets a season be nearly fixed.
    """
    count = columns.shape[-1]
    seasons = -(-count // period)
    padded = np.zeros((*columns.shape[:-1], seasons * period))
    padded[..., :count] = columns
    table = padded.reshape(*columns.shape[:-1], seasons, period)
    white, spreads = np.empty((len(fades), *table.shape)), np.empty((len(fades), seasons))
    for row, fade in enumerate(fades):
        determinants = _determinant(fade, np.arange(seasons + 1.0))[:, None]
        before, after = determinants[:-1], determinants[1:]
        white[row] = lfilter([1], [1, -fade], table * before, axis=-2) / np.sqrt(before * after)
        spreads[row] = np.log(after / before)[:, 0]
    white = white.reshape(len(fades), *padded.shape)
    return white[..., :count], spreads.repeat(period, axis=1)[:, :count]


def _determinant(fade: Floats | float, size: Floats | float) -> Floats:
    """That of the covariance of `size` values of `(1 - fade B) noise`."""
    return np.asarray((1 - np.square(fade) ** (size + 1)) / (1 - np.square(fade)))


def _loss(fades: Sequence[float], known: int) -> Floats:
    """The rise in log variance from knowing only so many values."""
    return np.log(_determinant(np.array(fades), known + 1) / _determinant(np.array(fades), known))


def _factors(root: float, seasonal_root: float, period: int) -> Floats:
    plain = np.array([1.0, -root] if root else [1.0])
    return np.convolve(plain, np.r_[1, np.zeros(period - 1), -seasonal_root]) if period else plain


def _memory(fade: float) -> int:
    return ceil(log(_FORGOTTEN) / log(abs(fade))) if fade else 0
