"""Ridge, LASSO and minimum-norm least squares on standardized features, from a `Summary`."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from streamsig._samples.features import Scaler
from streamsig._stored.state import record
from streamsig._utils.arrays import as_floats
from streamsig._utils.checks import check_choice, is_number
from streamsig._utils.typing import Floats, Mask
from streamsig.errors import InvalidType, InvalidValue
from streamsig.learn._least_squares.lasso import fit_lasso
from streamsig.learn._least_squares.ridge import RIDGE_GRID, Ridge
from streamsig.learn._least_squares.summary import Moments, Summary


@record("linear_model")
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

    @classmethod
    def zero(cls, rows: int, targets: int) -> Self:
        """The model of no features, which predicts zero."""
        zeros, ones = np.zeros(targets), np.ones(targets)
        coef = np.zeros((0, targets))
        return cls(np.zeros(0), coef, zeros, np.inf * ones, zeros, rows, Scaler(zeros, ones))

    def predict(self, values: Floats) -> Floats:
        return (values - self.center) @ self.coef + self.level

    @property
    def spare(self) -> Floats:
        """The share of the rows that the fit has not used up."""
        spare = 1 - (self.freedom + 1) / self.rows
        return np.where(spare > 1e-9, spare, 0.0)

    def errors(self, values: Floats, targets: Floats) -> Floats:
        """Residuals of training rows, enlarged to the size that they would have on new ones."""
        # A fit that passes through every row says nothing of its errors: assume it explains none.
        informative = self.spare > 0
        errors = (targets - self.predict(values)) / np.where(informative, self.spare, 1.0)
        return np.where(informative, errors, targets - self.level)


def check_penalty(penalty: object, alpha: object) -> None:
    check_choice(penalty, "penalty", ("ridge", "lasso", None))
    if alpha is not None and not is_number(alpha):
        raise InvalidType(f"alpha must be a number, or None to choose it by validation: {alpha!r}")
    if alpha is not None and not 0 <= float(as_floats(alpha, "alpha")) < np.inf:
        raise InvalidValue(f"alpha must be finite and not negative, not {alpha}")


def solve(
    summary: Summary,
    penalty: str | None = "ridge",
    alpha: Floats | float | None = None,
    *,
    penalty_scale: Floats | float = 1.0,
    shared: bool = False,
) -> LinearModel:
    """Fit each target, choosing `alpha` on the summary's splits if it is None.

    Ridge and least squares see the standardized features times their `penalty_scale`, so a larger
    one means less shrinkage. Ridge takes an alpha for each target, or with `shared` chooses one.
    """
    width, lasso = summary.width, penalty == "lasso" and alpha != 0
    scaler, gains, scaled = _standardized(summary, 1.0 if lasso else penalty_scale)
    targets, weight = scaler[width:], sum(part.weight for part in summary.parts)
    alphas = np.full(len(targets.mean), 0.0 if alpha is None or penalty is None else alpha, float)
    coef, freedom = np.zeros((width, len(alphas))), np.zeros(len(alphas))
    if scaled.width and not np.isinf(alphas).all():
        if lasso:
            given = None if alpha is None else float(alpha)
            found, alphas, freedom = _lasso(scaled, given, targets.constant)
        else:
            ridge = Ridge(scaled)
            if penalty is not None and alpha is None:
                errors = ridge.errors()
                if shared:
                    errors = errors @ targets.scale[:, None] ** -2.0
                alphas[:] = weight * RIDGE_GRID[errors.argmin(axis=0)]
            found, freedom = ridge.fit(alphas)
        coef[gains != 0] = found * gains[gains != 0, None]
    center, level = np.split(scaler.mean, [width])
    return LinearModel(center, coef, level, alphas, freedom, summary.rows, targets)


def validation_errors(summary: Summary, penalty_scale: Floats | float = 1.0) -> Floats:
    """Those of `solve` at each penalty of `RIDGE_GRID`, for each target."""
    scaled = _standardized(summary, penalty_scale)[2]
    if not scaled.width:
        return np.full((len(RIDGE_GRID), len(scaled.parts[0].mean)), np.inf)
    return Ridge(scaled).errors()


def _standardized(
    summary: Summary, penalty_scale: Floats | float
) -> tuple[Scaler, Floats, Summary]:
    """The scaler, each feature's factor, and the summary of those that vary, times theirs."""
    width, scaler = summary.width, summary.scaler()
    gains = penalty_scale / scaler.scale[:width]
    varying = np.flatnonzero(gains)
    columns = np.r_[varying, width : len(scaler.mean)]
    factors = np.r_[gains[varying], np.ones(len(scaler.mean) - width)]

    def scaled(part: Moments) -> Moments:
        factor = part.factor.take(columns, axis=1)
        factor *= factors
        return Moments(part.weight, (part.mean - scaler.mean)[columns] * factors, factor)

    parts = tuple(map(scaled, summary.parts))
    return scaler, gains, replace(summary, parts=parts, width=len(varying))


def _lasso(summary: Summary, alpha: float | None, constant: Mask) -> tuple[Floats, Floats, Floats]:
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
