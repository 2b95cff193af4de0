"""Rows in the order of their keys and times, and keys matched between tables."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamsig._tables.arrow import plain, ranks
from streamsig._tables.frame import Frame
from streamsig._utils.extras import needs
from streamsig._utils.runs import run_offsets
from streamsig._utils.sorting import in_order, sort_order
from streamsig._utils.typing import Array, Column, Ints
from streamsig.errors import InvalidType

with needs("frames"):
    import pyarrow as pa


class SortedRows(NamedTuple):
    order: Ints | None  # None if the table's rows are all there, and in order already
    key_offsets: Ints


def sort_rows(
    frame: Frame, by: Sequence[Column], within: Sequence[Array], rows: Ints | None = None
) -> SortedRows:
    """Sort some `rows`, or all, by the key `by` and then by the numbers `within`."""
    columns = [in_order(column, rows) for column in [*map(frame.ranks, by), *within]]
    order = sort_order(columns)
    keys = [in_order(column, order) for column in columns[: len(by)]]
    offsets = run_offsets(keys, np.array([0, len(frame if rows is None else rows)]))
    return SortedRows(order if rows is None else in_order(rows, order), offsets)


def join_columns(name: Column, parts: Sequence[tuple[Frame, Ints]]) -> pa.ChunkedArray:
    """Some rows of the column `name` from each of several tables, end to end, in one type."""
    pieces = [pa.table({"key": plain(table.column(name)).take(rows)}) for table, rows in parts]
    pieces = [piece for piece in pieces if len(piece)] or pieces[:1]
    try:
        return pa.concat_tables(pieces, promote_options="permissive")["key"]
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        kinds = " and ".join(f"{t.column(name).type} in {t.name}" for t, _ in parts)
        raise InvalidType(f"column {name!r} has type {kinds}; cast it to one type") from error


def match_keys(by: Sequence[Column], parts: Sequence[tuple[Frame, Ints]]) -> Ints:
    """For these rows of several tables, end to end, the position of the first with the same key."""
    count = sum(len(rows) for _, rows in parts)
    columns = [ranks(join_columns(name, parts), parts[0][0].label(name)) for name in by]
    order = sort_order(columns)
    runs = run_offsets([in_order(column, order) for column in columns], np.array([0, count]))
    order = np.arange(count) if order is None else order
    firsts = np.empty(count, np.int64)
    firsts[order] = order[runs[:-1]].repeat(np.diff(runs))
    return firsts
