"""One channel's forecast from its own past: the simple model that signatures have to beat."""

from dataclasses import dataclass, replace
from heapq import merge
from itertools import islice
from math import log
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import lfilter

from streamsig._samples.features import chunks
from streamsig._stored.state import record
from streamsig._utils.typing import Floats
from streamsig.learn._forecasting.arima import Arima, Family, fit_family
from streamsig.learn._forecasting.scale import bent
from streamsig.learn._forecasting.seasons import find_bend, find_period, period_cost

_FADES = (0.0, -0.4, 0.25, 0.5, 0.7, 0.85, 0.95)
_SEASONAL_FADES = (0.2, 0.5, 0.7, 0.85, 0.95)
_MOST_SEASONS = 15
_MOST_TERMS = 24
# A season is bent only if so many of the best models have it.
_SURE = 10
# A few wild moves, as in a crash, fit some season by chance. So it is doubted as so many terms are.
_STORM_TERMS = 4
# A plain autoregression stands unless another model costs this much less.
_CLEARLY = 2.0
# Otherwise so many models are averaged, with weights flatter than their posterior's, which would
# hold only if one of them were true.
_AVERAGED, _TEMPERATURE = 24, 6.0


class Limits(NamedTuple):
    """How many past values each kind of model may use."""

    plain: int
    fading: int
    seasonal: int


@record("autoregression")
@dataclass(frozen=True)
class Autoregression:
    """Each step's forecast as `past @ coef + intercept`, with the latest value last."""

    coef: Floats  # (lags, horizon)
    intercept: Floats
    response: Floats  # the share of a surprise that is left after each step
    period: int

    @classmethod
    def iterate(cls, polynomial: Floats, constant: float, horizon: int, period: int) -> Self:
        """From the one-step model `polynomial(B) x = constant + noise`."""
        lags = len(polynomial) - 1
        response = lfilter([1], polynomial, np.eye(1, horizon)[0])
        # What each past value adds to each step directly, and then through the steps between.
        direct = sliding_window_view(np.pad(-polynomial[1:], (0, horizon)), horizon)[:lags]
        coef = lfilter([1], polynomial, direct)[::-1] if lags else np.empty((0, horizon))
        return cls(coef.copy(), constant * response.cumsum(), response, period)

    def predict(self, values: Floats, rows: int, steps: slice = slice(None)) -> Floats:
        """The forecasts that follow each of the last `rows` values."""
        coef, lags = self.coef[:, steps], len(self.coef)
        past = sliding_window_view(values, lags)[-rows:]
        means = [np.ascontiguousarray(past[some]) @ coef for some in chunks(rows, lags)]
        return np.vstack(means) + self.intercept[steps]

    def carry(self, surprises: Floats) -> Floats:
        """The effect on each step of the surprises up to it, which are in the last axis."""
        return np.asarray(lfilter(self.response, [1, 0], surprises))


@dataclass(frozen=True)
class Choice:
    """The models that were chosen for one channel."""

    models: list[Arima]
    weights: Floats
    bend: float
    points: int

    @classmethod
    def make(cls, values: Floats, lowest: float, wandering: bool, limits: Limits) -> Self:
        period = find_period(values, limits.seasonal)
        bend = find_bend(values, period, lowest) if period else 0.0
        models = _best_models(bent(values, bend, lowest), wandering, period, limits)
        if bend and not all(model.family.period for model in models[:_SURE]):
            bend, models = 0.0, _best_models(values, wandering, period, limits)
        weights = np.exp([(models[0].cost - model.cost) / _TEMPERATURE for model in models])
        kept = weights[weights > 0.02]
        return cls(models[: len(kept)], kept / kept.sum(), bend, len(values))

    @property
    def variance(self) -> float:
        return float(self.weights @ [model.variance for model in self.models])

    @property
    def parameters(self) -> float:
        return float(self.weights @ [model.parameters for model in self.models])

    def autoregression(self, horizon: int) -> Autoregression:
        polynomials, constants = zip(*(m.autoregression() for m in self.models), strict=True)
        polynomial = np.zeros(max(map(len, polynomials)))
        for weight, one in zip(self.weights, polynomials, strict=True):
            polynomial[: len(one)] += weight * one
        period = max(model.family.period for model in self.models)
        return Autoregression.iterate(polynomial, float(self.weights @ constants), horizon, period)

    def inflation(self, response: Floats) -> Floats:
        """The factor by which the error of the fit raises the variance of each step.

        The constant's error builds up over the steps, and counts even where it was taken as zero.
        """
        drift = response.cumsum() ** 2 / np.square(response).cumsum()
        inflation: Floats = 1 + (2 * self.parameters + drift) / self.points
        return inflation


def _best_models(values: Floats, wandering: bool, period: int, limits: Limits) -> list[Arima]:
    order = min(limits.plain - wandering, (len(values) - 3) // 3, _MOST_TERMS)
    constants = (False, True) if wandering else (True,)
    doubt = _clustering(values, order + wandering)
    families = [Family(wandering, 0, each, order, limits.fading, doubt) for each in constants]
    if period:
        lags = min(limits.seasonal, _MOST_SEASONS * period + 2)
        families += [Family(True, period, False, 1, lags), Family(False, period, True, 2, lags)]
    start = max(family.span for family in families)
    storm_cost = _STORM_TERMS * (doubt - 1) * log(len(values))

    def ranked(family: Family) -> list[Arima]:
        fits = fit_family(values, family, _FADES, _SEASONAL_FADES if family.period else (0,), start)
        extra = period_cost(family.period) + bool(family.period) * storm_cost
        return [replace(model, cost=model.cost + extra) for model in islice(fits, _AVERAGED)]

    models = list(islice(merge(*map(ranked, families), key=lambda model: model.cost), _AVERAGED))
    plain = [model for model in models if not model.fade and not model.family.period]
    walk = [model for model in plain if not len(model.ar) and not (wandering and model.constant)]
    # No change at all, or a constant, stands until it loses by more than another term's cost.
    for simple, margin in ((walk, log(len(values))), (plain, _CLEARLY)):
        if simple and simple[0].cost < models[0].cost + margin:
            return simple[:1]
    return models


def _clustering(values: Floats, lags: int) -> float:
    """The factor by which calm and stormy stretches raise the variance of an autocorrelation."""
    *past, now = sliding_window_view(values, lags + 1).T
    terms = np.column_stack([np.ones(len(now)), *past])
    squares = np.square(now - terms @ np.linalg.lstsq(terms, now)[0]) + 1e-20
    before = lfilter([0, 0.2], [1, -0.8], squares)
    return max(float(np.mean(squares * before) / squares.mean() ** 2), 1.0)
