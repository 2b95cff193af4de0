"""Ridge, LASSO and minimum-norm least squares on standardized features, from a `Summary`."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from streamsig.learn._features import Floats, Scaler, chunks
from streamsig.learn._lasso import fit_lasso
from streamsig.learn._summary import Moments, Summary

# Ridge penalties per unit of weight. Ties go to the first, and so to the simpler model.
_RIDGE_GRID = np.geomspace(1e6, 1e-10, 49)
# Shuffle identities hold up to the engine's rounding, so smaller directions are noise.
_RANK_TOLERANCE = 1e-11
# From this share of its trace, a penalty hides the rounding of a Gram matrix, and spares the SVD.
_GRAM_SAFE = 1e-6


@dataclass(frozen=True)
class LinearModel:
    """`(values - center) @ coef + level`, with a column of `coef` for each target."""

    center: Floats
    coef: Floats
    level: Floats
    alpha: Floats
    freedom: Floats  # effective degrees of freedom, without the intercept
    rows: int
    targets: Scaler

    def predict(self, values: Floats) -> Floats:
        return (values - self.center) @ self.coef + self.level

    def errors(self, values: Floats, targets: Floats) -> Floats:
        """Residuals of training rows, enlarged to the size that they would have on new ones."""
        spare = 1 - (self.freedom + 1) / self.rows
        # A fit that passes through every row says nothing of its errors: assume it explains none.
        informative = spare > 1e-9
        errors = (targets - self.predict(values)) / np.where(informative, spare, 1.0)
        return np.where(informative, errors, targets - self.level)


def check_penalty(penalty: Any, alpha: Any) -> None:
    if penalty not in ("ridge", "lasso", None):
        raise ValueError(f'penalty must be "ridge", "lasso" or None, not {penalty!r}')
    if alpha is not None and not isinstance(alpha, Real):
        raise TypeError(f"alpha must be a number, or None to choose it by validation: {alpha!r}")
    if alpha is not None and not 0 <= float(alpha) < np.inf:
        raise ValueError(f"alpha must be finite and not negative, not {alpha}")


def solve(
    summary: Summary,
    penalty: str | None = "ridge",
    alpha: float | None = None,
    *,
    emphasis: Floats | float = 1.0,
    shared: bool = False,
) -> LinearModel:
    """Fit each target, choosing `alpha` on the summary's splits if it is None.

    Ridge and least squares see the standardized features times their `emphasis`, so a larger one
    means less shrinkage. With `shared`, ridge chooses one alpha for all targets.
    """
    width, alpha = summary.width, None if alpha is None else float(alpha)
    whole = Moments.pool(summary.parts)
    scaler = summary.scaler(whole)
    lasso = penalty == "lasso" and alpha != 0
    gains = (1.0 if lasso else emphasis) / scaler.scale[:width]
    varying = np.flatnonzero(gains)
    columns = np.r_[varying, width : len(whole.mean)]
    factors = np.r_[gains[varying], np.ones(len(whole.mean) - width)]

    def standardized(part: Moments) -> Moments:
        mean = (part.mean - whole.mean)[columns] * factors
        return Moments(part.weight, mean, part.factor[:, columns] * factors)

    coef = np.zeros((width, len(whole.mean) - width))
    alphas, freedom = np.full(coef.shape[1], alpha or 0.0), np.zeros(coef.shape[1])
    if len(varying):
        summary = replace(
            summary, parts=tuple(map(standardized, summary.parts)), width=len(varying)
        )
        if lasso:
            found, alphas, freedom = _lasso(summary, alpha, scaler.constant[width:])
        else:
            if penalty is None:
                alphas[:] = 0.0
            elif alpha is None:
                errors = _ridge_errors(summary)
                if shared:
                    errors = errors @ scaler.scale[width:, None] ** -2.0
                alphas[:] = whole.weight * _RIDGE_GRID[errors.argmin(axis=0)]
            found, freedom = _ridge(standardized(whole), len(varying), alphas)
        coef[varying] = found * gains[varying, None]
    center, level = np.split(whole.mean, [width])
    return LinearModel(center, coef, level, alphas, freedom, summary.rows, scaler[width:])


def _ridge(whole: Moments, width: int, alphas: Floats) -> tuple[Floats, Floats]:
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


def _ridge_errors(summary: Summary) -> Floats:
    """The summed validation errors, of shape (penalties, targets)."""
    width = summary.width
    errors = np.zeros((len(_RIDGE_GRID), len(summary.parts[0].mean) - width))
    for train_parts, test_parts in summary.splits():
        train = Moments.pool([summary.parts[part] for part in train_parts])
        test = Moments.pool([summary.parts[part] for part in test_parts]).about(train.mean)
        features, targets = np.hsplit(train.factor, [width])
        held, truth = np.hsplit(test, [width])
        # Here a Gram matrix is accurate enough, since no penalty is below its rounding.
        spectrum, basis, loads = _eigen(features, targets)
        held = held @ basis
        inverses = 1 / (spectrum + train.weight * _RIDGE_GRID)
        for some in chunks(targets.shape[1], len(_RIDGE_GRID) * max(held.shape)):
            coefs = inverses[:, :, None] * loads[:, None, some]
            misses = np.tensordot(held, coefs, 1) - truth[:, None, some]
            errors[:, some] += np.einsum("rpt,rpt->pt", misses, misses)
    return errors


def _lasso(summary: Summary, alpha: float | None, constant: Any) -> tuple[Floats, Floats, Floats]:
    samples = [_stand_ins(part) for part in summary.parts]
    sizes = [len(sample) for sample in samples]
    owners = np.repeat(np.arange(len(sizes)), sizes)
    weights = np.array([part.weight for part in summary.parts])[owners] / np.take(sizes, owners)
    features, targets = np.hsplit(np.vstack(samples), [summary.width])
    features = np.ascontiguousarray(features)
    folds = [
        (np.flatnonzero(np.isin(owners, train)), np.flatnonzero(np.isin(owners, test)))
        for train, test in summary.splits()
    ]
    coef, alphas = np.zeros((summary.width, len(constant))), np.full(len(constant), alpha or 0.0)
    for target in np.flatnonzero(~constant):
        fit = fit_lasso(features, targets[:, target], folds, alpha=alpha, weights=weights)
        coef[:, target], alphas[target] = fit.coef, fit.alpha
    return coef, alphas, (coef != 0).sum(axis=0).astype(np.float64)


def _stand_ins(part: Moments) -> Floats:
    """Equally weighted rows with the part's mean and covariance, for a solver that wants rows."""
    if not part.weight:
        return part.factor[:0]
    # Add a zero row, then reflect its direction onto that of the ones: columns now sum to zero.
    root = np.sqrt(len(part.factor) + 1)
    last = part.factor.sum(axis=0) / root
    rows = np.vstack([part.factor - last / (root + 1), -last])
    stand_ins: Floats = part.mean + rows * (root / np.sqrt(part.weight))
    return stand_ins
