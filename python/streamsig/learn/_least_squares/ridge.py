"""Ridge through the Gram matrix of the rows or of the columns, whichever is smaller."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import cho_solve, cholesky
from scipy.linalg.lapack import dgtsv, dormqr, dsytrd, dtrtri

from streamsig._samples.features import chunks
from streamsig._utils.typing import Array, Floats, Mask
from streamsig.learn._least_squares.summary import Moments, Summary

# Ridge penalties per unit of weight. Ties go to the first, and so to the simpler model.
RIDGE_GRID = np.geomspace(1e6, 1e-10, 49)
# Shuffle identities hold up to the engine's rounding, so smaller directions are noise.
_RANK_TOLERANCE = 1e-11
# From this share of its trace, a penalty hides the rounding of a Gram matrix, and spares the SVD.
_GRAM_SAFE = 1e-10
# LAPACK's workspace for each column, with which it works in blocks.
_BLOCK = 16
# Its fixed workspace for a block of reflectors. Given none, it applies them one by one.
_REFLECTOR_WORK = 65 * 64


def solve_gram(gram: Array, penalty: float, loads: Array) -> tuple[Floats, Floats]:
    """`(gram + penalty I)^-1 loads`, and the Cholesky factor of that matrix."""
    penalized = gram.astype(np.float64)
    penalized[np.diag_indices_from(gram)] += penalty
    factor = cholesky(penalized.T, lower=True, overwrite_a=True, check_finite=False)
    return cho_solve((factor, True), loads, check_finite=False), factor


def ridge_path(
    gram: Array, loads: Floats, held: Array, penalties: Floats
) -> Iterator[tuple[slice, Floats]]:
    """`held @ (gram + penalty I)^-1 loads` as (targets, penalties, rows), some targets at a time.

    The Gram matrix is overwritten by `Q T Q'` with `T` tridiagonal, after which each penalty takes
    linear time. Eigenvectors would serve too, at three times the cost.
    """
    size = len(gram)
    packed, diagonal, beside, scales, _ = dsytrd(
        gram.T, lower=True, lwork=_BLOCK * size, overwrite_a=True
    )
    # The reflectors start in the second row. So shifted, they are read without a copy.
    reflectors = packed.ravel("F")[1 : 1 + size * (size - 1)].reshape(size - 1, size).T

    def rotated(columns: Array, transpose: str) -> Floats:
        result = np.array(columns, float, order="F")
        if size > 1:
            count = columns.shape[1]
            work = _BLOCK * count + _REFLECTOR_WORK if count > 4 else count
            result[1:] = dormqr("L", transpose, reflectors, scales, result[1:], work)[0]
        return result

    # All penalties make one tridiagonal system.
    diagonal = (diagonal + penalties[:, None]).ravel()
    beside = np.tile(np.append(beside, 0), len(penalties))[:-1]
    # Either the solutions or the held-out rows must be rotated, so it is the fewer.
    few = len(penalties) * loads.shape[1] < len(held)
    loads, cross = rotated(loads, "T"), held.T if few else rotated(held.T, "T")
    for some in chunks(loads.shape[1], len(penalties) * max(held.shape)):
        repeated = np.tile(loads[:, some].T, len(penalties)).T
        solved = dgtsv(beside, diagonal, beside, repeated, overwrite_b=True)[3].T.reshape(-1, size)
        solved = rotated(solved.T, "N").T if few else solved
        yield some, (solved @ cross).reshape(-1, len(penalties), len(held))


class Ridge:
    """The regressions on any parts of a summary, which share their sums of products."""

    def __init__(self, summary: Summary) -> None:
        self._summary, parts = summary, summary.parts
        self._weights = np.array([part.weight for part in parts])
        self._means = np.array([part.mean for part in parts])
        self._means -= self._weights @ self._means / self._weights.sum()
        # A last row for each part holds its mean's distance from that of the training rows.
        self._rows, self._last = np.vstack([*(p.factor for p in parts), self._means]), -len(parts)
        self._features, self._targets = np.hsplit(self._rows, [summary.width])
        sizes = np.array([len(part.factor) for part in parts])
        self._owners = np.r_[np.repeat(np.arange(len(parts)), sizes), : len(parts)]
        trained = [sizes[train].sum() + len(train) for train, _ in summary.splits()]
        self._wide = max(trained, default=len(self._rows)) < summary.width
        if self._wide:
            self._products = self._features @ self._features.T
            self._mean_products = self._products[self._last :].copy()

    def errors(self) -> Floats:
        """The summed validation errors, of shape (penalties, targets)."""
        errors = np.zeros((len(RIDGE_GRID), self._targets.shape[1]))
        # Here a Gram matrix is accurate enough, since no penalty is below its rounding.
        for train_parts, test_parts in self._summary.splits():
            chosen, tested = np.zeros((2, len(self._weights)), bool)
            chosen[train_parts] = tested[test_parts] = True
            gram, loads = self._normal_equations(chosen)
            train, test = chosen[self._owners], tested[self._owners]
            held = self._products[test].compress(train, 1) if self._wide else self._features[test]
            penalties = self._weights[chosen].sum() * RIDGE_GRID
            for some, predictions in ridge_path(gram, loads, held, penalties):
                misses = predictions - self._targets[test, some].T[:, None]
                errors[:, some] += np.einsum("tpr,tpr->pt", misses, misses)
        return errors

    def fit(self, alphas: Floats) -> tuple[Floats, Floats]:
        """The coefficients and the degrees of freedom of each target, at its own penalty."""
        gram, loads = self._normal_equations(np.ones(len(self._weights), bool))
        if alphas.min() <= _GRAM_SAFE * gram.trace():
            return self._fit_by_svd(alphas)
        solved, freedom = np.zeros(loads.shape), np.zeros(len(alphas))
        for alpha in np.unique(alphas[np.isfinite(alphas)]):
            same = alphas == alpha
            solved[:, same], factor = solve_gram(gram, alpha, loads[:, same])
            inverse = dtrtri(factor, lower=True, overwrite_c=True)[0]
            freedom[same] = max(len(gram) - alpha * np.einsum("rc,rc->", inverse, inverse), 0)
        return self._features.T @ solved if self._wide else solved, freedom

    def _fit_by_svd(self, alphas: Floats) -> tuple[Floats, Floats]:
        width, whole = self._summary.width, Moments.pool(self._summary.parts)
        features, targets = np.hsplit(whole.compressed(width).factor, [width])
        left, singular, right = np.linalg.svd(features, full_matrices=False)
        kept = singular > _RANK_TOLERANCE * singular[0]
        singular = singular[kept, None]
        shares = singular**2 / (singular**2 + alphas)
        return right[kept].T @ (shares / singular * (left[:, kept].T @ targets)), shares.sum(axis=0)

    def _normal_equations(self, parts: Mask) -> tuple[Floats, Floats]:
        """The Gram matrix and loads of these parts. All rows are left centered on their mean."""
        shares = self._weights * parts / (self._weights @ parts)
        last, train = self._last, parts[self._owners]

        def distances(means: Floats) -> Floats:
            return np.asarray(np.sqrt(self._weights)[:, None] * (means - shares @ means))

        self._rows[last:] = distances(self._means)
        if not self._wide:
            rows = self._features[train]
            return rows.T @ rows, rows.T @ self._targets[train]
        edge = distances(self._mean_products)
        edge[:, last:] = distances(edge[:, last:].T)
        self._products[last:], self._products[:, last:] = edge, edge.T
        gram = self._products if parts.all() else self._products[train].compress(train, axis=1)
        return gram, self._targets[train]
