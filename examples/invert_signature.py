"""Recover a path from its signatures of several depths.

A signature does not see where a path starts or how fast it moves, so only the shape comes back.
This writes invert_signature.png in the current folder.
"""

import matplotlib.pyplot as plt
import numpy as np

import streamsig as ss


def main(depths=(2, 3, 5), points=40):
    """Returns, for each depth, how far the true curve gets from the recovered one."""
    angle = np.linspace(0, 2 * np.pi, 200)
    curve = np.c_[0.16 * angle + 0.35 * np.sin(angle), 0.3 * (1 - np.cos(angle))]
    figure, axes = plt.subplots(1, len(depths), figsize=(9, 2.6), sharey=True, squeeze=False)
    gaps = {}
    for depth, ax in zip(depths, axes[0], strict=True):
        found = ss.invert_signature(ss.signature(curve, depth), 2, points=points)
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
