"""Ridge solutions, for one penalty or for a whole grid of them."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import cho_factor, cho_solve, eigvalsh_tridiagonal, solve_banded
from scipy.linalg.lapack import dormqr, dsytrd

from streamsig._samples.features import chunks
from streamsig._utils.typing import Array, Floats
from streamsig.learn._least_squares.summary import Moments, Summary

# Ridge penalties per unit of weight. Ties go to the first, and so to the simpler model.
RIDGE_GRID = np.geomspace(1e6, 1e-10, 49)
# Shuffle identities hold up to the engine's rounding, so smaller directions are noise.
_RANK_TOLERANCE = 1e-11
# From this share of its trace, a penalty hides the rounding of a Gram matrix, and spares the SVD.
_GRAM_SAFE = 1e-10
# Up to this size an SVD costs little, and it keeps more digits.
_SMALL = 128
# LAPACK's workspace for each column, with which it works in blocks.
_BLOCK = 64


def solve_gram(gram: Array, penalty: float, targets: Array) -> Floats:
    """`(gram + penalty I)^-1 targets`, for a Gram matrix of rows or of columns."""
    penalized = gram.astype(np.float64)
    penalized[np.diag_indices_from(gram)] += penalty
    factor = cho_factor(penalized.T, overwrite_a=True, check_finite=False)
    return np.asarray(cho_solve(factor, targets, check_finite=False))


class RidgePath:
    """A Gram matrix as `Q T Q'` with `T` tridiagonal, after which each penalty takes linear time.

    Eigenvectors would serve too, at three times the cost. The matrix is overwritten.
    """

    def __init__(self, gram: Floats) -> None:
        packed, self._diagonal, self._beside, self._scales, _ = dsytrd(
            gram.T, lower=True, lwork=_BLOCK * len(gram), overwrite_a=True
        )
        self._reflectors = np.asfortranarray(packed[1:, :-1])

    def rotate(self, columns: Floats, *, back: bool = False) -> Floats:
        """`Q' columns`, or `Q columns`."""
        if len(columns) == 1:
            return columns
        work = _BLOCK * (columns.shape[1] + _BLOCK + 1)
        rest = dormqr("L", "N" if back else "T", self._reflectors, self._scales, columns[1:], work)
        return np.vstack([columns[:1], rest[0]])

    def solve(self, penalties: Floats, rotated: Floats) -> Floats:
        """`(T + penalty I)^-1 rotated` as (columns, penalties, rows), from one banded system."""
        bands = np.zeros((3, len(penalties), len(rotated)))
        bands[0, :, 1:] = bands[2, :, :-1] = self._beside
        bands[1] = self._diagonal + penalties[:, None]
        repeated = np.tile(rotated.T, len(penalties)).T
        solved: Floats = solve_banded(
            (1, 1), bands.reshape(3, -1), repeated, overwrite_b=True, check_finite=False
        )
        return solved.T.reshape(-1, len(penalties), len(rotated))

    def spectrum(self) -> Floats:
        return np.asarray(eigvalsh_tridiagonal(self._diagonal, self._beside)).clip(0.0)


def fit_ridge(whole: Moments, width: int, alphas: Floats) -> tuple[Floats, Floats]:
    """The coefficients and the degrees of freedom of each target, at its own penalty."""
    features, targets = np.hsplit(whole.compressed(width).factor, [width])
    safe = alphas.min(initial=np.inf) > _GRAM_SAFE * np.einsum("rc,rc->", features, features)
    if safe and min(features.shape) > _SMALL:
        return _fit_by_gram(features, targets, alphas)
    left, singular, right = np.linalg.svd(features, full_matrices=False)
    kept = singular > _RANK_TOLERANCE * singular[0]
    singular = singular[kept, None]
    shares = singular**2 / (singular**2 + alphas)
    return right[kept].T @ (shares / singular * (left[:, kept].T @ targets)), shares.sum(axis=0)


def _fit_by_gram(features: Floats, targets: Floats, alphas: Floats) -> tuple[Floats, Floats]:
    wide = len(features) < features.shape[1]
    path = RidgePath(features @ features.T if wide else features.T @ features)
    solved = path.rotate(targets if wide else features.T @ targets)
    solved[:, np.isinf(alphas)] = 0.0
    for alpha in np.unique(alphas[np.isfinite(alphas)]):
        same = alphas == alpha
        solved[:, same] = path.solve(np.array([alpha]), solved[:, same])[:, 0].T
    solved, spectrum = path.rotate(solved, back=True), path.spectrum()[:, None]
    return features.T @ solved if wide else solved, (spectrum / (spectrum + alphas)).sum(axis=0)


def ridge_errors(summary: Summary) -> Floats:
    """The summed validation errors, of shape (penalties, targets)."""
    errors = np.zeros((len(RIDGE_GRID), len(summary.parts[0].mean) - summary.width))
    # Here a Gram matrix is accurate enough, since no penalty is below its rounding.
    for gram, loads, held, truth, weight in _validation_problems(summary):
        path = RidgePath(gram)
        # Either the solutions or the held-out rows must be rotated, so it is the fewer.
        few = len(RIDGE_GRID) * truth.shape[1] < len(truth)
        loads, held = path.rotate(loads), held if few else path.rotate(held)
        for some in chunks(truth.shape[1], len(RIDGE_GRID) * max(held.shape)):
            solved = path.solve(weight * RIDGE_GRID, loads[:, some]).reshape(-1, len(held))
            solved = path.rotate(solved.T, back=True).T if few else solved
            misses = (solved @ held).reshape(-1, len(RIDGE_GRID), len(truth)) - truth.T[some, None]
            errors[:, some] += np.einsum("tpr,tpr->pt", misses, misses)
    return errors


def _validation_problems(
    summary: Summary,
) -> Iterator[tuple[Floats, Floats, Floats, Floats, float]]:
    """For each split, what makes `held' (gram + alpha I)^-1 loads` its prediction of `truth`.

    The last item is the weight trained on. The Gram matrix is that of the shorter side.
    """
    parts, width = summary.parts, summary.width
    weights, means = np.array([p.weight for p in parts]), np.array([p.mean for p in parts])
    # A last row for each part holds its mean's distance from that of the training rows.
    features, targets = np.hsplit(np.vstack([*(p.factor for p in parts), means]), [width])
    owners = np.repeat(np.arange(len(parts)), [len(p.factor) for p in parts])
    owners, last = np.r_[owners, : len(parts)], slice(-len(parts), None)
    splits = list(summary.splits())
    wide = all(np.isin(owners, train_parts).sum() < width for train_parts, _ in splits)
    products = features @ features.T if wide else None
    for train_parts, test_parts in splits:
        train, test = np.isin(owners, train_parts), np.isin(owners, test_parts)
        center = np.average(means[train_parts], axis=0, weights=weights[train_parts])
        offsets = np.sqrt(weights)[:, None] * (means - center)
        features[last], targets[last] = np.hsplit(offsets, [width])
        if products is None:
            rows = features[train]
            problem = rows.T @ rows, rows.T @ targets[train], features[test].T
        else:
            products[last] = features[last] @ features.T
            products[:, last] = products[last].T
            rows = products[train]
            problem = rows.compress(train, axis=1), targets[train], rows.compress(test, axis=1)
        yield *problem, targets[test], float(weights[train_parts].sum())
