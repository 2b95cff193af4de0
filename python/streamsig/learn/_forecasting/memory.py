"""The variance of the next surprise, from fading signatures of those so far.

The terms are of the second level of the fading lead-lag signature of the summed surprises: the
quadratic variation of its falls and of its rises, and the square of its net move. Each is a
recursive filter of one column, and has a mean of one on white noise.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import nnls
from scipy.signal import lfilter

from streamsig._stored.state import record
from streamsig._utils.typing import Floats

# Half-lives in steps. That of 0 is the last surprise alone.
_VARIATIONS, _MOVES = (0, 2, 8, 32, 128), (2, 8, 32)
# Surprises from before this many steps have lost all their weight.
HISTORY = 32 * max(_VARIATIONS)
TERMS = (
    "constant",
    *(f"{side} squared, half-life {h}" for h in _VARIATIONS for side in ("falls", "rises")),
    *(f"net {side} squared, half-life {h}" for h in _MOVES for side in ("fall", "rise")),
)
# Weights are shrunk to these, as if by so many points: the variance of most series persists.
_PRIOR = np.r_[0.25, 0, 0, np.full(2 * len(_VARIATIONS) - 2, 0.75 / 8), np.zeros(2 * len(_MOVES))]
_PRIOR_POINTS = 100
# Student's t likelihood keeps one crash from deciding the weights.
_FREEDOM = 6
# With so many points, terms that add less than this to twice the log-likelihood are dropped.
_MANY, _CONVINCING = 1000, 15.0


@record("fading_variance")
@dataclass(frozen=True)
class Memory:
    """The variance as `unit**2` times a sum of the `TERMS`, with weights that are not negative."""

    unit: float
    weights: Floats

    @classmethod
    def fit(cls, surprises: Floats, unit: float) -> Self:
        """`unit` is their expected size, which counts while they are few."""
        terms, squares = _terms(surprises / unit)[:-1], np.square(surprises / unit)
        weights = _fit_weights(terms, squares, _PRIOR, _PRIOR_POINTS)
        if len(squares) >= _MANY:
            last = np.column_stack([terms[:, 0], terms[:, 1:3].mean(axis=1)])
            constant, latest = _fit_weights(last, squares, np.array([1.0, 0.0]), 1)
            short = np.pad([constant, latest / 2, latest / 2], (0, len(weights) - 3))
            if _cost(terms @ short, squares) < _cost(terms @ weights, squares) + _CONVINCING:
                weights = short
        # The t likelihood finds a shape, but the level has to be that of a variance.
        level = ((squares / (terms @ weights)).sum() + 20) / (len(squares) + 20)
        return cls(unit, weights * level)

    def predict(self, surprises: Floats, rows: int, horizon: int) -> Floats:
        """The variance of each of the next surprises, at each of the last `rows` times."""
        if not self.weights[1:].any():
            return np.full((rows, horizon), self.unit**2 * self.weights[0])
        fades = np.r_[1.0, np.repeat([_fade(h) for h in (*_VARIATIONS, *_MOVES)], 2)]
        # Each term is expected to move toward the variance, by a feedback that must not explode.
        feedback = self.weights / max(self.weights[1:].sum(), 1.0)
        steps = [self.weights]
        for _ in range(horizon - 1):
            steps.append(fades * steps[-1] + (1 - fades) @ steps[-1] * feedback)
        return self.unit**2 * (_terms(surprises / self.unit)[-rows:] @ np.transpose(steps))


def _fade(half_life: int) -> float:
    return 0.5 ** (1 / half_life) if half_life else 0.0


def _terms(surprises: Floats) -> Floats:
    """A row for the time before each surprise, and for that after the last."""

    def by_side(values: Floats) -> Floats:
        return 2 * np.square([np.minimum(values, 0), np.maximum(values, 0)])

    # Before the first surprise, each term is at its mean.
    terms, squares = np.ones((len(TERMS), len(surprises) + 1)), by_side(surprises)
    if not len(surprises):
        return terms.T
    pairs = iter(np.split(terms[1:, 1:], len(TERMS) // 2))
    for fade in map(_fade, _VARIATIONS):
        next(pairs)[:] = lfilter([1 - fade], [1, -fade], squares, zi=np.full((2, 1), fade))[0]
    for fade in map(_fade, _MOVES):
        unseen = fade ** (2.0 * np.arange(1, len(surprises) + 1))
        next(pairs)[:] = by_side(lfilter([np.sqrt(1 - fade**2)], [1, -fade], surprises)) + unseen
    return terms.T


def _fit_weights(terms: Floats, squares: Floats, prior: Floats, points: int) -> Floats:
    """Penalized likelihood, by least squares that are weighted again and again."""
    weights = prior
    for _ in range(8):
        variances = terms @ weights
        ratios, scaled = squares / variances, terms / variances[:, None]
        tamed = (_FREEDOM + 1) * ratios / (_FREEDOM - 2 + ratios)
        gram = scaled.T @ scaled + points * np.eye(len(prior))
        lower = np.linalg.cholesky(gram)
        loads = np.linalg.solve(lower, scaled.T @ tamed + points * prior)
        weights = 0.3 * weights + 0.7 * nnls(lower.T, loads)[0]
        # No calm, however long, makes the next value certain.
        weights[0] = max(weights[0], 1e-3)
    return weights


def _cost(variances: Floats, squares: Floats) -> float:
    tails = (_FREEDOM + 1) * np.log1p(squares / variances / (_FREEDOM - 2))
    return float((np.log(variances) + tails).sum())
