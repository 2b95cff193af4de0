"""The LASSO with alpha chosen by cross-validation, fast on wide and collinear features.

scikit-learn's coordinate descent does the solving. Two things make this quicker than `LassoCV`:
the solver sees only the few columns that can be non-zero, and all folds go down the grid of
alphas together, so that the search can stop once the validation error has turned.
"""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lasso_path

from streamsig._utils.typing import Floats, Indices
from streamsig.errors import InvalidValue

# LassoCV's default grid, as fractions of the alpha at which the first column enters.
_GRID = np.geomspace(1.0, 1e-3, 100)
# The error has turned when it is this many steps past its lowest point, and above it by this share
# or by what this many useless columns cost, which is about 1 / rows each.
_PATIENCE = 15
_RISE = 0.1
_USELESS_COLUMNS = 50


@dataclass(frozen=True)
class LassoFit:
    """A fitted LASSO. `errors` are the mean validation errors at the `alphas` that were tried."""

    coef: Floats
    intercept: float
    alpha: float
    alphas: Floats
    errors: Floats


def fit_lasso(
    features: Floats,
    target: Floats,
    folds: Iterable[tuple[Indices, Indices]] = (),
    *,
    alpha: float | None = None,
    weights: Floats | None = None,
) -> LassoFit:
    """Minimize `mean((target - features @ coef - intercept)**2) / 2 + alpha * sum(abs(coef))`.

    The columns of `features` are standardized, or zero. Without `alpha`, it is chosen on `folds`,
    pairs of training and validation rows. Positive `weights`, of any scale, weight every mean.
    """
    features = np.asarray(features, dtype=np.float64)
    target = np.asarray(target, dtype=np.float64)
    weights = np.ones(len(target)) if weights is None else weights
    whole = _Path(features, target, weights, np.arange(len(target)))
    grid = whole.largest_alpha * _GRID
    errors = np.empty(0)
    with warnings.catch_warnings(), config_context(skip_parameter_validation=True):
        # On collinear columns the predictions settle long before the duality gap closes.
        warnings.simplefilter("ignore", ConvergenceWarning)
        if alpha is None:
            paths = [(_Path(features, target, weights, train), test) for train, test in folds]
            errors = _validation_errors(paths, grid, min(_RISE, _USELESS_COLUMNS / len(target)))
            alpha = float(grid[errors.argmin()])
        for step in [*grid[grid > alpha], alpha]:
            whole.descend(step)
    whole.merge_twins()
    return LassoFit(whole.coef, whole.intercept, alpha, grid[: len(errors)], errors)


def _validation_errors(paths: list[tuple["_Path", Indices]], grid: Floats, rise: float) -> Floats:
    if not paths:
        raise InvalidValue(
            "cv gave no folds to choose alpha on; pass a splitter or a list of folds"
        )
    errors: list[float] = []
    for alpha in grid:
        for path, _ in paths:
            path.descend(alpha)
        errors.append(float(np.mean([path.error(test) for path, test in paths])))
        best = int(np.argmin(errors))
        if len(errors) > best + _PATIENCE and errors[-1] > (1 + rise) * errors[best]:
            break
    return np.array(errors)


class _Path:
    """The LASSO on some of the rows, solved for one alpha after another."""

    def __init__(self, features: Floats, target: Floats, weights: Floats, rows: Indices) -> None:
        self._features, self._target, self._all_weights = features, target, weights
        # Weights stand for the choice of rows, so that no fold copies the features.
        scaled = weights[rows] / weights[rows].mean()
        self._weights = np.bincount(rows, scaled, minlength=len(target))
        self._means = self._weights @ features / len(rows)
        self._level = float(np.average(target[rows], weights=scaled))
        self._centered = (target[rows] - self._level) * np.sqrt(scaled)
        self._moments = (self._weights * (target - self._level)) @ features
        self._gradient = self._moments
        self._gram_rows: dict[int, Floats] = {}
        self.coef = np.zeros(features.shape[1])
        self.largest_alpha = float(np.abs(self._moments).max(initial=0.0)) / len(rows)

    @property
    def intercept(self) -> float:
        return self._level - float(self._means @ self.coef)

    def error(self, rows: Indices) -> float:
        used = np.flatnonzero(self.coef)
        scores = self._features[np.ix_(rows, used)] @ self.coef[used] + self.intercept
        return float(
            np.average((self._target[rows] - scores) ** 2, weights=self._all_weights[rows])
        )

    def descend(self, alpha: float) -> None:
        """Solve on a working set, widened until no column outside it would enter."""
        if alpha >= self.largest_alpha:
            return
        count = len(self._centered)
        working = (self.coef != 0) | (np.abs(self._gradient) > count * alpha)
        while working.any():
            self._solve(np.flatnonzero(working), alpha)
            entering = ~working & (np.abs(self._gradient) > count * alpha)
            if not entering.any():
                return
            working |= entering

    def merge_twins(self) -> None:
        """Give the weight of identical columns, which the solver splits at will, to the first."""
        used = np.flatnonzero(self.coef)
        if len(used):
            gram = self._gram(used)[:, used]
            first = (np.abs(gram) >= (1 - 1e-10) * gram.diagonal().max()).argmax(axis=0)
            signed = self.coef[used] * np.sign(gram[first, np.arange(len(used))])
            self.coef[used] = np.bincount(first, signed, minlength=len(used))

    def _solve(self, columns: Indices, alpha: float) -> None:
        gram = self._gram(columns)
        _, coefs, _ = lasso_path(
            # Given a Gram matrix, the solver reads only the shape of the features.
            np.broadcast_to(0.0, (len(self._centered), len(columns))),
            self._centered,
            alphas=np.array([alpha]),
            precompute=gram.take(columns, axis=1),
            Xy=self._moments[columns],
            coef_init=self.coef[columns],
            check_input=False,
        )
        self.coef[columns] = coefs[:, 0]
        self._gradient = self._moments - coefs[:, 0] @ gram

    def _gram(self, columns: Indices) -> Floats:
        """Rows of the centered Gram matrix, each computed when first needed."""
        if missing := set(columns.tolist()) - self._gram_rows.keys():
            # A pass over the features costs little more for the likeliest next columns too.
            likely = np.argsort(-np.abs(self._gradient))[: len(self._gram_rows) * 9 // 8 + 8]
            new = sorted(missing | set(likely.tolist()) - self._gram_rows.keys())
            centered = (self._features.take(new, axis=1) - self._means[new]) * self._weights[
                :, None
            ]
            self._gram_rows.update(zip(new, centered.T @ self._features, strict=True))
        return np.array([self._gram_rows[column] for column in columns.tolist()])
