"""The period of a series, and whether its season grows with its level."""

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.signal import correlate, periodogram

from streamsig._utils.typing import Floats, Indices
from streamsig.learn._forecasting.arima import Family, fit_family
from streamsig.learn._forecasting.scale import bent

_LONGEST_PERIOD = 400
# Those of the calendar. Any other period needs more evidence, by this cost.
_USUAL, _UNUSUAL_COST = (4, 7, 12, 24, 48, 52, 168, 365), 4.0
# A multiple of a period fits nearly as well as it does, and so has to beat it by this much.
_MULTIPLE_COST = 10.0
# A wave stands out if it has this many times the usual power of the periods near and above it.
_PEAK = 10.0
# How far below the lowest value a logarithm may have its pole, in ranges of the series.
_POLES, _BEND_COST = (2.0, 0.5, 0.15), 2.0


def find_period(values: Floats, lags: int) -> int:
    """The likeliest period that `lags` values can span, or 0. The series may still have none."""
    longest = min(_LONGEST_PERIOD, lags - 2, len(values) // 2 - 3)
    # An unusual one has to come round four times.
    allowed = [m for m in range(2, longest + 1) if m in _USUAL or 4 * m <= len(values)]
    if not allowed:
        return 0
    periods = sorted({*_echoes(values, np.array(allowed)), *_waves(values, np.array(allowed))})

    def cost(period: int) -> float:
        multiple = sum(period % other == 0 for other in periods if other < period)
        extra = period_cost(period) + _MULTIPLE_COST * multiple
        return _cost(values, period, periods[-1] + 2) + extra

    return min(periods, key=cost, default=0)


def period_cost(period: int) -> float:
    return 0.0 if not period or period in _USUAL else _UNUSUAL_COST


def find_bend(values: Floats, period: int, lowest: float) -> float:
    """The bend under which the season is most like one of a fixed size."""

    def cost(bend: float) -> float:
        start = period + 2
        jacobian = 2 * float(np.log1p(bend * values[start:]).sum())
        return _cost(bent(values, bend, lowest), period, start) + jacobian + _BEND_COST * bool(bend)

    return min([0.0, *(1 / (pole * (values.max() - lowest) - lowest) for pole in _POLES)], key=cost)


def _cost(values: Floats, period: int, start: int) -> float:
    family = Family(True, period, False, 1, len(values))
    return next(fit_family(values, family, (0.0, 0.5, 0.9), (0.4, 0.8, 0.97), start)).cost


def _echoes(values: Floats, periods: Indices) -> list[int]:
    """The few periods at whose first multiples the changes are most alike."""
    changes = np.diff(values)
    changes -= changes.mean()
    # No stretch of the series, and no jump, may outweigh the rest.
    changes /= np.sqrt(uniform_filter1d(changes**2, len(values) // 4).clip(0) + 1e-12)
    changes = changes.clip(-3, 3)
    changes -= changes.mean()
    if not changes.any():
        return []
    noise = changes[1:] - changes[:-1] * (changes[1:] @ changes[:-1]) / (changes @ changes)
    count = len(noise)
    products = np.pad(correlate(noise, noise, method="fft")[count - 1 :], (0, count + 8))
    shifts = periods[:, None] * np.arange(1, 5)
    errors = (products[0] or 1.0) * np.sqrt((count - shifts).clip(0).sum(axis=1)) / count
    scores = products[shifts].sum(axis=1) / errors + np.isin(periods, _USUAL)
    return [int(periods[best]) for best in (-scores).argsort()[:2] if scores[best] > 0]


def _waves(values: Floats, periods: Indices) -> list[int]:
    """The period of a wave that stands out, since changes hide a long and smooth one in noise."""
    size = 8 * len(values)
    power = periodogram(values, nfft=size, detrend="linear")[1][np.rint(size / periods).astype(int)]
    best = (power * (1 + 0.2 * np.isin(periods, _USUAL))).argmax()
    # The power of a wandering series rises with the period, wave or no wave.
    return [int(periods[best])] if power[best] > _PEAK * np.median(power[best // 2 :]) else []
