"""Sorting, cutting and searching rows by several columns at once, in NumPy."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from streamsig._times import as_numbers

# Below this, packing costs more than it saves. Above the other, row numbers leave it no room.
_FEW_ROWS, _MANY_ROWS = 2_000, 2**30


def sort_order(columns: Sequence[NDArray[Any]]) -> NDArray[np.int64] | None:
    """The stable order of the rows by each column in turn, or None if they are in it already.

    NumPy sorts plain integers many times faster than it finds an order. So the leading bits of
    the columns and the row number are packed into one integer, and the rows that tie in those
    bits go around again with the next ones.
    """
    columns = [as_numbers(column) for column in columns]
    if _in_order([column[:_FEW_ROWS] for column in columns]) and _in_order(columns):
        return None
    if not _FEW_ROWS < len(columns[0]) < _MANY_ROWS:
        return np.lexsort(columns[::-1])
    unread = [_as_bits(column) for column in columns]
    order, tie = _sort_by_next_bits(unread, np.zeros(len(columns[0]), np.uint64), slice(None))
    places = None
    while unread and tie.any():
        follows = np.concatenate([[False], tie])
        tied = np.flatnonzero(follows | np.concatenate([tie, [False]]))
        places = tied if places is None else places[tied]
        rows = order[places]
        within, tie = _sort_by_next_bits(unread, np.cumsum(~follows[tied], dtype=np.uint64), rows)
        order[places] = rows[within]
    return order


def _in_order(columns: Sequence[NDArray[Any]]) -> bool:
    undecided: Any = True
    for column in columns:
        if (undecided & (column[1:] < column[:-1])).any():
            return False
        undecided = undecided & (column[1:] == column[:-1])
    return True


def _as_bits(column: NDArray[Any]) -> tuple[NDArray[np.uint64], int]:
    """Unsigned integers from 0 in the same order as `column`, and how many bits they need."""
    if column.dtype.kind == "f":
        bits = np.add(column, 0.0, dtype=np.float64).view(np.int64)  # -0.0 ties with 0.0
        column = bits ^ ((bits >> 63) & (2**63 - 1))
    codes = np.subtract(column, column.min(), dtype=np.uint64, casting="unsafe")
    return codes, int(codes.max()).bit_length()


def _sort_by_next_bits(
    unread: list[tuple[NDArray[np.uint64], int]], packed: NDArray[Any], rows: Any
) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Sort `rows` within the ascending groups in `packed`, by as much of `unread` as fits.

    Returns their order, and which neighbors still tie. Both of the first arguments are used up.
    """
    row_bits = (len(packed) - 1).bit_length()
    room = 64 - row_bits - int(packed[-1]).bit_length()
    while unread and room:
        codes, bits = unread.pop(0)
        used = min(room, bits)
        room -= used
        packed <<= used
        if used == bits:
            packed |= codes[rows]
        else:
            packed |= codes[rows] >> (bits - used)
            codes &= (1 << (bits - used)) - 1
            unread.insert(0, (codes, bits - used))
    packed <<= row_bits
    packed |= np.arange(len(packed), dtype=np.uint64)
    packed.sort()
    order = (packed & ((1 << row_bits) - 1)).view(np.int64)
    packed >>= row_bits
    return order, packed[1:] == packed[:-1]


def in_order(column: NDArray[Any], order: NDArray[np.int64] | None) -> NDArray[Any]:
    """The rows of `column` that `order` lists; None stands for all of them as they are."""
    return column if order is None else column.take(order, axis=0)


def run_offsets(columns: Sequence[NDArray[Any]], rows: int) -> NDArray[np.int64]:
    """The offsets of the runs of rows that are equal in every column."""
    edges = np.zeros(rows + 1, bool)
    edges[[0, -1]] = True
    for column in map(as_numbers, columns):
        edges[1:-1] |= column[1:] != column[:-1]
    return np.flatnonzero(edges)


def bisect(
    ascending: NDArray[Any],
    low: NDArray[np.int64],
    high: NDArray[np.int64],
    targets: NDArray[Any],
    side: Literal["left", "right"] = "left",
) -> NDArray[np.int64]:
    """`low + searchsorted(ascending[low:high], target, side)` for each low, high and target."""
    comes_before = np.less if side == "left" else np.less_equal
    found = low.copy()
    for bit in reversed(range(int((high - low).max(initial=0)).bit_length())):
        probe = found + ((1 << bit) - 1)
        passed = comes_before(ascending.take(probe, mode="clip"), targets)
        passed &= probe < high
        found += passed * (1 << bit)
    return found
