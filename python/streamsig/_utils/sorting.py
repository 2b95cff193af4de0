"""Sorting rows by several columns of numbers, many times faster than `np.lexsort` or Arrow."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from streamsig._utils.typing import Array, Ints, Mask

# Below this, packing costs more than it saves. Above the other, row numbers leave it no room.
_FEW_ROWS, _MANY_ROWS = 2_000, 2**30


def sort_order(columns: Sequence[Array]) -> Ints | None:
    """The stable order of the rows by each column in turn, or None if they are in it already.

    NumPy sorts plain integers many times faster than it finds an order. So the leading bits of
    the columns and the row number are packed into one integer, and the rows that tie in those
    bits go around again with the next ones.
    """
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


def _in_order(columns: Sequence[Array]) -> bool:
    undecided: Mask | bool = True
    for column in columns:
        if (undecided & (column[1:] < column[:-1])).any():
            return False
        undecided = undecided & (column[1:] == column[:-1])
    return True


def _as_bits(column: Array) -> tuple[NDArray[np.uint64], int]:
    """Unsigned integers from 0 in the same order as `column`, and how many bits they need."""
    if column.dtype.kind == "f":
        bits = np.add(column, 0.0, dtype=np.float64).view(np.int64)  # -0.0 ties with 0.0
        column = bits ^ ((bits >> 63) & (2**63 - 1))
    codes = np.subtract(column, column.min(), dtype=np.uint64, casting="unsafe")
    return codes, int(codes.max()).bit_length()


def _sort_by_next_bits(
    unread: list[tuple[NDArray[np.uint64], int]], packed: Array, rows: Ints | slice
) -> tuple[Ints, Mask]:
    """Sort `rows` within the ascending groups in `packed`, by as much of `unread` as fits.

    Returns their order, and which neighbors still tie. Both of the first arguments are used up.
    """
    row_bits = (len(packed) - 1).bit_length()
    spare = 64 - row_bits - int(packed[-1]).bit_length()
    while unread and spare:
        codes, bits = unread.pop(0)
        used = min(spare, bits)
        spare -= used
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


def in_order(column: Array, order: Ints | None) -> Array:
    """The rows of `column` that `order` lists; None stands for all of them as they are."""
    return column if order is None else column.take(order, axis=0)
