"""Signatures and logarithms in exact arithmetic, and the tolerance of each term."""

from fractions import Fraction
from math import comb, factorial, lcm

import numpy as np


def fractions(x):
    return np.frompyfunc(Fraction, 1, 1)(np.asarray(x))


def levels_of_steps(steps, depth):
    """Levels 1 to `depth`. Integers are far quicker, so level `k` is held times `k! unit^k`."""
    unit = lcm(*(step.denominator for step in steps.flat))
    total = [np.ones(1, object)]
    total += [np.zeros(steps.shape[1] ** k, object) for k in range(1, depth + 1)]
    for step in np.frompyfunc(int, 1, 1)(steps * unit):
        for k in range(depth, 0, -1):
            level = total[0]
            for j in range(1, k + 1):
                level = np.outer(level, step).ravel() + comb(k, j) * total[j]
            total[k] = level
    return [total[k] * Fraction(1, factorial(k) * unit**k) for k in range(1, depth + 1)]


def levels(path, depth):
    return levels_of_steps(np.diff(fractions(path), axis=0), depth)


def signature(path, depth):
    return np.concatenate(levels(path, depth))


def magnitudes(path, depth):
    """The signature of the path whose steps are the magnitudes of these."""
    steps = np.abs(np.diff(fractions(path), axis=0))
    return np.concatenate(levels_of_steps(steps, depth)).astype(float)


def tolerance(path, depth):
    """The exact signature, rounded, and how far each term may be from it."""
    want = signature(path, depth).astype(float)
    return want, np.maximum(1e-6 * np.abs(want), 1e-12 * magnitudes(path, depth))


def logarithm(levels, sign=-1):
    """The tensor logarithm. With `sign=1`, its series with every term added."""
    power, total = levels, np.concatenate(levels)
    for n in range(2, len(levels) + 1):
        power = [
            sum((np.outer(power[i], levels[k - 1 - i]).ravel() for i in range(k)), 0 * levels[k])
            for k in range(len(levels))
        ]
        total = total + np.concatenate(power) * sign ** (n - 1) / n
    return total


def slopes(path, direction, depth):
    """The derivative of each term along `direction`, from a step too small to be seen."""
    path, step = fractions(path), Fraction(1, 2**120)
    moved = signature(path + step * fractions(direction), depth)
    return ((moved - signature(path, depth)) / step).astype(float)
