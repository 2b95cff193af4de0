"""Thousands of float32 features as the Gram matrices that ridge takes.

Penalties are shares of the mean squared length of a centered row.
"""

from collections.abc import Callable

import numpy as np

from streamsig._samples.features import chunks
from streamsig._utils.typing import Array, Floats, Indices
from streamsig.learn._least_squares.ridge import ridge_path, solve_gram

# Ties go to the first, and so to the simpler model.
PENALTIES = 30.0 / 10.0 ** np.arange(9)
_USUAL = 3
# Up to this width, float64 costs little.
_NARROW = 256
# Fewer rows than this would spend their time in adding up Gram matrices.
_LEAST_SUMMED = 3000


def held_out_scores(features: Array, targets: Floats, weights: Floats, held: Indices) -> Floats:
    """The `held` rows as all the others predict them: (penalties, rows, targets)."""
    train = np.delete(np.arange(len(features)), held)
    rows = _precise(features[train])
    center, level, loads = _center(rows, targets[train], weights[train])
    cross = features[held] - center
    if len(rows) <= rows.shape[1]:
        gram, cross = rows @ rows.T, cross @ rows.T
    else:
        gram, loads = rows.T @ rows, rows.T @ loads
    path = ridge_path(gram, loads, cross, _sized(PENALTIES / weights[train].sum(), gram, rows))
    return level + np.vstack([scores for _, scores in path]).transpose(1, 2, 0)


def best_penalty(scores: Floats, truth: Floats, weights: Floats) -> int:
    """The place in `PENALTIES` whose held-out scores are nearest the truth."""
    errors = np.square(scores - truth).sum(axis=2) @ weights
    return int(errors.argmin()) if len(truth) else _USUAL


def solve_ridge(
    features: Callable[[slice], Array], width: int, targets: Floats, weights: Floats, penalty: float
) -> tuple[Floats, Floats]:
    """Coefficients and intercepts. `features` makes some rows, which are then overwritten.

    The smaller Gram matrix is solved, so past `width` rows time is linear and memory is fixed.
    """

    def solve(gram: Array, loads: Floats) -> Floats:
        return solve_gram(gram, float(_sized(penalty / weights.sum(), gram, rows)), loads)[0]

    if len(targets) <= width:
        rows = _precise(features(slice(None)))
        center, level, loads = _center(rows, targets, weights)
        coef = (solve(rows @ rows.T, loads).T.astype(rows.dtype) @ rows).T.astype(float)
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
    coef = solve(gram, cross + centers.T @ loads)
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


def _sized(shares: Floats | float, gram: Array, rows: Array) -> Floats:
    """These shares of the trace, or enough to hide the rounding of the `rows` that made it."""
    # The trace is zero if all columns are constant.
    return np.maximum(shares, 4 * float(np.finfo(rows.dtype).eps)) * (float(gram.trace()) or 1.0)
