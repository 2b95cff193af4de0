"""Ridge on thousands of float32 features, through Gram matrices, validated on held-out rows.

Penalties are shares of the mean squared length of a centered row.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from streamsig._samples.features import chunks
from streamsig._utils.typing import Array, Floats, Indices
from streamsig.learn._least_squares.ridge import solve_gram

# Ties go to the first, and so to the simpler model.
_PENALTIES = (30.0, 3.0, 0.3, 0.03, 3e-3, 3e-4, 3e-5, 3e-6, 3e-7)
_USUAL = 3
# Up to this width, float64 and every penalty cost little.
_NARROW = 256
# Fewer rows than this would spend their time in adding up Gram matrices.
_LEAST_SUMMED = 3000


@dataclass(frozen=True)
class Fold:
    """Rows to hold out, and factors for the columns, which the other rows may have chosen."""

    held: Indices
    scales: Array


class Validation:
    """Ridge on some features, ready to predict the rows of each fold from all the other rows."""

    def __init__(
        self, features: Array, targets: Floats, weights: Floats, folds: Sequence[Fold]
    ) -> None:
        self.is_narrow = features.shape[1] <= _NARROW
        self._predictors = [_predictor(features, targets, weights, fold) for fold in folds]
        self._no_rows = targets[:0]
        self._known: dict[float, Floats] = {}

    def predictions(self, penalty: float) -> Floats:
        """Of the held-out rows, fold after fold."""
        if penalty not in self._known:
            parts = [predict(penalty) for predict in self._predictors]
            self._known[penalty] = np.vstack([self._no_rows, *parts])
        return self._known[penalty]


def choose_penalty(models: Sequence[Validation], truth: Floats, weights: Floats) -> float:
    """The one penalty with which the mean of these models best predicts the held-out rows."""
    if not len(truth):
        return _PENALTIES[_USUAL]

    def error(place: int) -> float:
        mean = np.mean([model.predictions(_PENALTIES[place]) for model in models], axis=0)
        return float(np.sum(weights @ (mean - truth) ** 2))

    if all(model.is_narrow for model in models):
        return _PENALTIES[min(range(len(_PENALTIES)), key=error)]
    # Each penalty costs large factorizations, so walk downhill from the usual one.
    best = _USUAL
    for step in (-1, 1):
        while 0 <= best + step < len(_PENALTIES) and error(best + step) < error(best):
            best += step
        if best != _USUAL:
            break
    return _PENALTIES[best]


def _predictor(
    features: Array, targets: Floats, weights: Floats, fold: Fold
) -> Callable[[float], Floats]:
    train = np.setdiff1d(np.arange(len(features)), fold.held)
    rows, held = (_precise(features[some] * fold.scales) for some in (train, fold.held))
    center, level, loads = _center(rows, targets[train], weights[train])
    if len(rows) <= rows.shape[1]:
        gram, cross = rows @ rows.T, (held - center) @ rows.T
    else:
        gram, cross, loads = rows.T @ rows, held - center, rows.T @ loads
    return lambda penalty: (
        level + cross @ _solve(gram, loads, penalty / weights[train].sum(), held.dtype)
    )


def solve_ridge(
    features: Callable[[slice], Array], width: int, targets: Floats, weights: Floats, penalty: float
) -> tuple[Floats, Floats]:
    """Coefficients and intercepts. `features` makes some rows, which are then overwritten.

    The smaller Gram matrix is solved, so past `width` rows time is linear and memory is fixed.
    """
    if len(targets) <= width:
        rows = _precise(features(slice(None)))
        center, level, loads = _center(rows, targets, weights)
        dual = _solve(rows @ rows.T, loads, penalty / weights.sum(), rows.dtype)
        coef = (dual.T.astype(rows.dtype) @ rows).T.astype(float)
        return coef, level - center @ coef
    gram, cross = np.zeros((width, width)), np.zeros((width, targets.shape[1]))
    parts = []
    for some in chunks(len(targets), width, least=_LEAST_SUMMED):
        rows = _precise(features(some))
        center, level, loads = _center(rows, targets[some], weights[some])
        gram += rows.T @ rows
        cross += (loads.T.astype(rows.dtype) @ rows).T
        parts.append((weights[some].sum(), center, level))
    # Each part is centered on its own mean, so add how the means vary.
    totals, centers, levels = (np.array(each, float) for each in zip(*parts, strict=True))
    center, level, loads = _center(centers, levels, totals)
    gram += centers.T @ centers
    coef = _solve(gram, cross + centers.T @ loads, penalty / weights.sum(), rows.dtype)
    return coef, level - center @ coef


def _precise(rows: Array) -> Array:
    return rows.astype(np.float64 if rows.shape[1] <= _NARROW else np.float32, copy=False)


def _center(rows: Array, targets: Floats, weights: Floats) -> tuple[Array, Floats, Floats]:
    """Center and weigh `rows` in place. Returns both means, and the targets treated alike."""
    shares, roots = weights / weights.sum(), np.sqrt(weights)[:, None]
    center, level = shares.astype(rows.dtype) @ rows, shares @ targets
    rows -= center
    rows *= roots.astype(rows.dtype)
    return center, level, roots * (targets - level)


def _solve(gram: Array, loads: Floats, share: float, precision: np.dtype[np.floating]) -> Floats:
    """With a penalty of this share of the trace, or enough to hide the rounding of `gram`."""
    penalty = max(share, 4 * float(np.finfo(precision).eps)) * float(gram.trace())
    # The trace is zero if all columns are constant.
    return solve_gram(gram, penalty or 1.0, loads)[0]
