"""Ridge solutions, for one penalty or for a whole grid of them."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from streamsig._samples.features import chunks
from streamsig._utils.typing import Array, Floats
from streamsig.learn._least_squares.summary import Moments, Summary

# Ridge penalties per unit of weight. Ties go to the first, and so to the simpler model.
RIDGE_GRID = np.geomspace(1e6, 1e-10, 49)
# Shuffle identities hold up to the engine's rounding, so smaller directions are noise.
_RANK_TOLERANCE = 1e-11
# From this share of its trace, a penalty hides the rounding of a Gram matrix, and spares the SVD.
_GRAM_SAFE = 1e-6


def solve_gram(gram: Array, penalty: float, targets: Array) -> Floats:
    """`(gram + penalty I)^-1 targets`, for a Gram matrix of rows or of columns."""
    penalized = gram.astype(np.float64)
    penalized[np.diag_indices_from(gram)] += penalty
    factor = cho_factor(penalized.T, overwrite_a=True, check_finite=False)
    return np.asarray(cho_solve(factor, targets, check_finite=False))


def fit_ridge(whole: Moments, width: int, alphas: Floats) -> tuple[Floats, Floats]:
    features, targets = np.hsplit(whole.compressed(width).factor, [width])
    if alphas.min(initial=np.inf) > _GRAM_SAFE * np.vdot(features, features):
        spectrum, basis, loads = _eigen(features, targets)
        return basis @ (loads / (spectrum + alphas)), (spectrum / (spectrum + alphas)).sum(axis=0)
    left, singular, right = np.linalg.svd(features, full_matrices=False)
    kept = singular > _RANK_TOLERANCE * singular[0]
    singular = singular[kept, None]
    shares = singular**2 / (singular**2 + alphas)
    return right[kept].T @ (shares / singular * (left[:, kept].T @ targets)), shares.sum(axis=0)


def _eigen(features: Floats, targets: Floats) -> tuple[Floats, Floats, Floats]:
    """From the smaller Gram matrix, the ridge fit as `basis @ (loads / (spectrum + alpha))`."""
    if len(features) >= features.shape[1]:
        spectrum, basis = np.linalg.eigh(features.T @ features)
        loads = basis.T @ (features.T @ targets)
    else:
        spectrum, left = np.linalg.eigh(features @ features.T)
        basis, loads = features.T @ left, left.T @ targets
    return np.maximum(spectrum, 0)[:, None], basis, loads


def ridge_errors(summary: Summary) -> Floats:
    """The summed validation errors, of shape (penalties, targets)."""
    width = summary.width
    errors = np.zeros((len(RIDGE_GRID), len(summary.parts[0].mean) - width))
    for train_parts, test_parts in summary.splits():
        train = Moments.pool([summary.parts[part] for part in train_parts])
        test = Moments.pool([summary.parts[part] for part in test_parts]).about(train.mean)
        features, targets = np.hsplit(train.factor, [width])
        held, truth = np.hsplit(test, [width])
        # Here a Gram matrix is accurate enough, since no penalty is below its rounding.
        spectrum, basis, loads = _eigen(features, targets)
        held = held @ basis
        inverses = 1 / (spectrum + train.weight * RIDGE_GRID)
        for some in chunks(targets.shape[1], len(RIDGE_GRID) * max(held.shape)):
            coefs = inverses[:, :, None] * loads[:, None, some]
            misses = np.tensordot(held, coefs, 1) - truth[:, None, some]
            errors[:, some] += np.einsum("rpt,rpt->pt", misses, misses)
    return errors
