"""The simulated data of the examples, which the benchmarks and tests use too."""

import numpy as np


def sde(paths, steps, rng, duration=0.25):
    """Driving paths (t, W) and the final Y of dY = (1 - Y) dt + 2 Y^2 o dW, Y(0) = 0."""
    dt = duration / steps
    shocks = rng.normal(scale=np.sqrt(dt), size=(paths, steps))
    y = np.zeros(paths)
    for dw in shocks.T:  # Milstein's scheme
        y += (1 - y) * dt + 2 * y**2 * dw + 4 * y**3 * dw**2
    increments = np.stack([np.full_like(shocks, dt), shocks], axis=-1)
    return np.pad(increments, ((0, 0), (1, 0), (0, 0))).cumsum(axis=1), y


# The mean of the next value, given the last three: a is the latest.
MEANS = {
    "AR": lambda a, b, c: 0.6 * a + 0.15 * b - 0.1 * c,
    "polynomial": lambda a, b, c: 0.2 * c + 0.1 * a * (b - a),
    "mixture": lambda a, b, c: (
        -0.6 * c - 0.15 * b + (0.4 * a - 0.015 * b**2 if a > 0 else 0.8 * a - 0.02 * b**2)
    ),
}


def series(name, points, rng):
    """One of the three series, and the true conditional mean of each of its values."""
    values, means = 0.7 * rng.normal(size=points), np.zeros(points)
    for t in range(3, points):
        means[t] = MEANS[name](values[t - 1], values[t - 2], values[t - 3])
        values[t] += means[t]
    return values, means


def arch(points, rng):
    """ARCH(1) returns, and the true conditional variance of each: 0.2 + 0.3 r^2."""
    returns, variances = rng.normal(size=points), np.empty(points)
    for t in range(points):
        variances[t] = 0.2 + 0.3 * (returns[t - 1] ** 2 if t else 0.0)
        returns[t] *= np.sqrt(variances[t])
    return returns, variances
