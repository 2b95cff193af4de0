"""Recover a path from its signature, by descending the gradient of the mismatch.

A signature does not see where a path starts or how fast it moves, so only the shape comes back.
This writes invert_signature.png in the current folder.
"""

import math

import matplotlib.pyplot as plt
import numpy as np
from scipy.optimize import minimize

import streamsig as ss


def invert(target, channels, depth, points):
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

    # Many paths share a truncated signature. A fading penalty picks a short, evenly paced one.
    steps = np.tile(target[:channels] / (points - 1), points - 1)
    for smoothing in 10.0 ** np.arange(-1, -7, -1):
        steps = minimize(loss_and_gradient, steps, (smoothing,), "L-BFGS-B", jac=True, tol=1e-14).x
    return path_of(steps)


def main(depths=(2, 4, 7), points=40):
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
