"""Recover a path from its signature, by descending the gradient of the mismatch.

A signature does not see where a path starts or how fast it moves, so only the shape comes back.
This writes invert_signature.png in the current folder.
"""

import math

import matplotlib.pyplot as plt
import numpy as np
from scipy.optimize import minimize

import streamsig as ss


def invert(target, channels, depth, points, starts=8):
    """A path from the origin whose signature is close to `target`."""
    # Level k shrinks as 1 / k!, so without weights the fine detail would not count.
    weights = np.array([math.factorial(len(word)) for word in ss.words(channels, depth)])

    def path_of(steps):
        return np.vstack([np.zeros(channels), steps.reshape(-1, channels).cumsum(axis=0)])

    def loss_and_gradient(steps, smoothing):
        path = path_of(steps)
        error = weights * (ss.signature(path, depth) - target)
        gradient = ss.signature_vjp(path, depth, 2 * weights * error)
        # A step moves all later points.
        by_step = gradient[:0:-1].cumsum(axis=0)[::-1].ravel()
        return error @ error + smoothing * steps @ steps, by_step + 2 * smoothing * steps

    def descend(steps, smoothing):
        return minimize(loss_and_gradient, steps, (smoothing,), "L-BFGS-B", jac=True, tol=1e-12)

    # The loss has local minima, so go on from the best of several random starts.
    guesses = np.random.default_rng(0).normal(0, points**-0.5, (starts, (points - 1) * channels))
    best = min((descend(guess, 1e-3) for guess in guesses), key=lambda result: result.fun)
    # Many paths share a truncated signature. A fading penalty picks a short, evenly paced one.
    for smoothing in (1e-4, 1e-5, 1e-6):
        best = descend(best.x, smoothing)
    return path_of(best.x)


def main(depths=(2, 3, 5), points=40):
    """Returns, for each depth, how far the true curve gets from the recovered one."""
    angle = np.linspace(0, 2 * np.pi, 200)
    curve = np.c_[0.16 * angle + 0.35 * np.sin(angle), 0.3 * (1 - np.cos(angle))]
    figure, axes = plt.subplots(1, len(depths), figsize=(9, 2.6), sharey=True, squeeze=False)
    gaps = {}
    for depth, ax in zip(depths, axes[0], strict=True):
        found = invert(ss.signature(curve, depth), 2, depth, points)
        gaps[depth] = np.linalg.norm(curve[:, None] - found, axis=2).min(axis=1).max()
        print(f"depth {depth}: the curve is within {gaps[depth]:.3f} of a recovered point")
        ax.plot(*curve.T, color="silver", linewidth=5, label="true")
        ax.plot(*found.T, ".-", label="recovered")
        ax.set(title=f"depth {depth}", aspect="equal")
    figure.legend(*ax.get_legend_handles_labels(), loc="lower center", ncols=2, frameon=False)
    figure.savefig("invert_signature.png")
    plt.close(figure)
    return gaps


if __name__ == "__main__":
    main()
