"""The regions that a path in the plane encloses, on a square of pixels."""

import numpy as np

from streamsig._utils.memory import check_memory
from streamsig._utils.runs import ranges
from streamsig._utils.typing import Floats, Indices


def winding_numbers(points: Floats, pixels: int) -> Indices:
    """How often the closed path goes counterclockwise around the center of each pixel."""
    x, y = points.T - 0.5
    dx, dy = np.roll(x, -1) - x, np.roll(y, -1) - y
    level = np.ceil(y).astype(np.intp)
    rows_crossed = np.roll(level, -1) - level
    counts = np.abs(rows_crossed)
    check_memory(64 * int(counts.sum()), "shading this path", "draw a part of it")
    segment = np.repeat(np.arange(len(x)), counts)
    row = ranges(level + np.minimum(rows_crossed, 0), counts)
    column = np.ceil(x[segment] + (row - y[segment]) / dy[segment] * dx[segment]).astype(np.intp)
    crossings = np.zeros((pixels, pixels + 1), dtype=np.intp)
    np.subtract.at(crossings, (row, column.clip(0, pixels)), np.sign(rows_crossed[segment]))
    return crossings.cumsum(axis=1)[:, :-1]
