"""Paths from signatures."""

import math
from functools import partial
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from streamsig._transforms.algebras import algebra_of, as_rows, cached_algebra
from streamsig._transforms.forward import signature
from streamsig._transforms.gradients import signature_vjp
from streamsig._transforms.names import words as all_words
from streamsig._utils.checks import as_integer, is_number
from streamsig._utils.memory import check_memory, new_array
from streamsig._utils.typing import Floats, Ints, Reals
from streamsig.errors import InvalidValue

# The mismatch has local minima, so the search goes on from the best of so many random paths.
_STARTS = 8
_TRIAL_ITERATIONS, _ITERATIONS = 200, 1000
# Many paths share a truncated signature. A fading penalty on the energy picks a short, even one.
_PENALTIES = (3e-3, 3e-4, 3e-5, 3e-6, 3e-7, 0.0)
# The cost of units that differ, against that of their size.
_TIE_BREAK, _ALIKE = 0.01, 0.9
_POOR, _EXACT = 0.05, 1e-4
_LEAST_UNIT = -800
# A term this small, in units that are alike, has no say in the units.
_ROUNDING = 1e-13
# About how many copies of the path the optimizer holds.
_COPIES = 50
# And how many of the table of each word's letters the choice of units does.
_TABLE_COPIES = 6


def invert_signature(
    a: ArrayLike, channels: int, *, points: int = 32, tolerance: float | None = 0.05
) -> Reals:
    """A short, evenly paced path from the origin whose signature is close to `a`.

    A signature does not see where a path starts, how fast it moves or where it retraces itself,
    so only the shape comes back, in more detail the deeper `a` is.

    Parameters
    ----------
    a : array of shape (..., features)
        Signatures. The depth follows from their width.
    channels : int
        The number of channels of the path, after any embedding.
    points : int
        The number of points to give each path.
    tolerance : float or None
        A path whose signature misses `a` by more than this share is refused. The levels count
        alike. None takes the closest that the search finds, as for a mean of signatures.

    Returns
    -------
    array of shape (..., points, channels)

    Examples
    --------
    >>> import streamsig as ss
    >>> corner = ss.signature([[0, 0], [3, 0], [3, 4]], 3)
    >>> (ss.invert_signature(corner, 2, points=3).round(2) + 0).tolist()
    [[0.0, 0.0], [3.0, 0.0], [3.0, 4.0]]
    """
    rows, points = as_rows(a, "a"), as_integer(points, "points", 2)
    channels = as_integer(channels, "channels", 1)
    algebra_of(rows.shape[-1], "a", channels)
    depth = next(d for d in count(1) if cached_algebra(channels, d).width(None) == rows.shape[-1])
    if not np.isfinite(rows).all():
        raise InvalidValue("a has a value that is not finite")
    allowed = _as_tolerance(tolerance)
    size = 8 * channels * (_COPIES * points + _TABLE_COPIES * rows.shape[-1])
    check_memory(size, "this search", "ask for fewer points, or lower the depth")
    paths = new_array((*rows.shape[:-1], points, channels), rows.dtype)
    words = all_words(channels, depth)
    letters = np.array([np.bincount(word, minlength=channels) for word in words])
    # Level k shrinks as 1 / k!, so without weights the fine detail would not count.
    weights = np.array([float(math.factorial(len(word))) for word in words])
    for index in np.ndindex(rows.shape[:-1]):
        fit = partial(_fit, rows[index], letters, weights, points, depth)
        paths[index], miss = fit(_TIE_BREAK)
        # Terms may fix only a product of the units, as for a figure of eight. They then drift
        # far apart and spoil the fit, which is exact in units that are alike.
        if miss > _POOR and (alike := fit(_ALIKE))[1] < _EXACT:
            paths[index], miss = alike
        if miss > allowed:
            raise InvalidValue(
                f"the closest path of {points} points misses a{list(index) or ''} by {miss:.1%}. "
                "If that is the signature of a path, give more `points`. Or pass `tolerance=None`"
            )
    return paths


def _as_tolerance(tolerance: Any) -> float:
    if tolerance is not None and not (is_number(tolerance) and 0 < tolerance <= 1):
        raise InvalidValue(f"tolerance must be a share from 0 to 1, or None, not {tolerance!r}")
    return np.inf if tolerance is None else float(tolerance)


def _fit(
    row: Reals, letters: Ints, weights: Floats, points: int, depth: int, pull: float
) -> tuple[Floats, float]:
    """A path for one signature, and the share by which it misses that."""
    with np.errstate(divide="ignore"):
        sizes = np.log(np.abs(row, dtype=float)) + np.log(weights)
    is_noise = sizes - letters @ _log_units(letters, sizes, _ALIKE) < math.log(_ROUNDING)
    units = _log_units(letters, np.where(is_noise, -np.inf, sizes), pull)
    moves = letters[row != 0].any(axis=0)
    if (units[moves] <= _LEAST_UNIT).any():
        return np.zeros((points, len(units))), 1.0
    target = np.sign(row) * np.exp(sizes - letters @ units)
    path = _search(target, weights, (points, len(units)), depth) * moves
    gap = np.linalg.norm(weights * signature(path, depth) - target)
    return path * np.exp(units), float(gap / (np.linalg.norm(target) or 1.0))


def _log_units(letters: Ints, sizes: Floats, pull: float) -> Floats:
    """For each channel, the logarithm of the least unit in which no weighted term is over 1."""
    from scipy.optimize import linprog

    channels, known = letters.shape[1], np.isfinite(sizes)
    # Two more unknowns, the least and the greatest unit, let `pull` draw the units together.
    cost = np.r_[np.ones(channels), -pull, pull]
    identity, ones = np.eye(channels), np.ones((channels, 1))
    terms = np.pad(-letters[known], ((0, 0), (0, 2)))
    limits = np.block([[terms], [-identity, ones, 0 * ones], [identity, 0 * ones, -ones]])
    bounds = np.pad(-sizes[known], (0, 2 * channels))
    return np.asarray(linprog(cost, limits, bounds, bounds=(_LEAST_UNIT, None)).x[:channels])


def _search(target: Floats, weights: Floats, shape: tuple[int, int], depth: int) -> Floats:
    """A path whose signature, times `weights`, is near `target`."""
    from scipy.optimize import OptimizeResult, minimize

    points, channels = shape

    def path_of(steps: Floats) -> Floats:
        return np.vstack([np.zeros(channels), steps.reshape(-1, channels).cumsum(axis=0)])

    def loss_and_gradient(steps: Floats, penalty: float) -> tuple[float, Floats]:
        path, penalty = path_of(steps), penalty * (points - 1)
        error = weights * signature(path, depth, n_jobs=1) - target
        gradient = signature_vjp(path, depth, 2 * weights * error, n_jobs=1)
        # A step moves all later points.
        by_step = gradient[:0:-1].cumsum(axis=0)[::-1].ravel()
        return float(error @ error + penalty * steps @ steps), by_step + 2 * penalty * steps

    def descend(steps: Floats, penalty: float, most: int) -> OptimizeResult:
        options = {"maxiter": most, "ftol": 1e-14, "gtol": 1e-10}
        return minimize(loss_and_gradient, steps, (penalty,), "L-BFGS-B", True, options=options)

    guesses = np.random.default_rng(0).normal(0, points**-0.5, (_STARTS, (points - 1) * channels))
    trials = (descend(guess, _PENALTIES[0], _TRIAL_ITERATIONS) for guess in guesses)
    best = min(trials, key=lambda found: found.fun)
    for penalty in _PENALTIES:
        best = descend(best.x, penalty, _ITERATIONS)
    return path_of(best.x)
