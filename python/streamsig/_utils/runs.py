"""Runs of rows, laid end to end. Run `i` is the rows `offsets[i]:offsets[i + 1]`."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from streamsig._utils.typing import Array, Ints, Reals


def offsets_of(lengths: Array) -> Ints:
    """The offsets of runs of these lengths."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """`start, start + 1, ...` for each start and length, laid end to end."""
    offsets = offsets_of(lengths)
    rows: Ints = np.repeat(starts - offsets[:-1], lengths)
    rows += np.arange(offsets[-1])
    return rows


def run_offsets(columns: Sequence[Array], within: Ints) -> Ints:
    """The runs of the offsets `within`, cut further wherever one of the columns changes."""
    edges = np.zeros(within[-1] + 1, bool)
    edges[within] = True
    for column in columns:
        edges[1:-1] |= column[1:] != column[:-1]
    return np.flatnonzero(edges)


def place_of(offsets: Ints, row: int) -> str:
    """Where a row of some streams stands, for a message."""
    stream = np.searchsorted(offsets, row, side="right") - 1
    return f"stream {stream}, point {row - offsets[stream]}"


def fill_forward(values: Reals, offsets: Ints) -> None:
    """Replace each NaN of a 1-D array by the last number before it in its run, if there is one."""
    gaps = np.isnan(values)
    gaps[offsets[:-1]] = False
    if gaps.any():
        source = np.arange(len(values))
        source[gaps] = 0
        values[gaps] = values[np.maximum.accumulate(source)[gaps]]


def bisect(
    ascending: Array,
    low: Ints,
    high: Ints,
    targets: Array,
    side: Literal["left", "right"] = "left",
) -> Ints:
    """`low + searchsorted(ascending[low:high], target, side)` for each low, high and target."""
    comes_before = np.less if side == "left" else np.less_equal
    found = low.copy()
    for bit in reversed(range(int((high - low).max(initial=0)).bit_length())):
        probe = found + ((1 << bit) - 1)
        passed = comes_before(ascending.take(probe, mode="clip"), targets)
        passed &= probe < high
        found += passed * (1 << bit)
    return found
