"""Draws the pictures of kernels.md, beside this file. All but one are those of the examples."""

import contextlib
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from streamsig import kernels

FOLDER = Path(__file__).resolve().parent


def scales():
    """Loops that turn one way, and then loops that turn the other."""
    rng = np.random.default_rng(0)
    angles = np.repeat([1, -1], 10)[:, None] * np.linspace(0, 2 * np.pi, 40)
    loops = np.stack([np.cos(angles), np.sin(angles)], axis=-1)
    loops += 0.06 * rng.standard_normal(loops.shape).cumsum(axis=1)
    figure, (drawn, *axes) = plt.subplots(1, 4, figsize=(9, 2.3), layout="constrained")
    for index, loop in enumerate(loops):
        drawn.plot(*loop.T, color="#1f6fb4" if index < 10 else "#e08214", linewidth=0.6)
    drawn.set(title="10 loops each way", aspect="equal")
    for ax, scale in zip(axes, [0.1, 0.6, 12], strict=True):
        gram = kernels.gram(scale * loops, normalize=True)
        image = ax.imshow(gram, vmin=-1, vmax=1, cmap="RdBu")
        ax.set(title=f"scaled by {scale}", xticks=[], yticks=[])
    figure.colorbar(image, label="normalized kernel", ticks=[-1, 0, 1])
    figure.savefig("kernel_scales.png", dpi=110)


if __name__ == "__main__":
    with contextlib.chdir(FOLDER):
        scales()
        for name in ("judge_simulator", "fit_simulator", "unusual_days"):
            runpy.run_path(f"../../examples/{name}.py", run_name="__main__")
