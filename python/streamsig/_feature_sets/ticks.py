"""A batch of live ticks, from a table or from a dict of arrays or scalars."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from streamsig._streams.layout import Layout
from streamsig._time.stamps import Stamps, as_numbers, as_stamps, has_zone
from streamsig._utils.arrays import as_floats
from streamsig._utils.typing import Array, Column, Floats, SameTable, TableLike
from streamsig.errors import InvalidValue


class Ticks(NamedTuple):
    keys: list[Any]  # a value for each tick, or a tuple if `by` has not just one column
    values: Floats
    stamps: Stamps | None
    zoned: bool
    ties: Sequence[Array] = ()  # further columns that order ticks with one time


def as_keys(columns: list[list[Any]], count: int) -> list[Any]:
    if len(columns) == 1:
        return columns[0]
    return list(zip(*columns, strict=True)) if columns else [()] * count


def key_values(table: Any, by: Sequence[Column]) -> list[Any]:
    """The keys of a `Frame`'s rows."""
    from streamsig._tables.arrow import plain

    columns = [plain(table.column(name)) for name in by]
    # NumPy is far quicker, but has other objects for times, and NaN for a missing integer.
    listed = [
        c.to_pylist() if c.null_count or c.to_numpy().dtype.kind in "Mm" else c.to_numpy().tolist()
        for c in columns
    ]
    return as_keys(listed, len(table))


def as_table(ticks: TableLike) -> SameTable:
    """A dict with its scalars repeated, or any other table as it is."""
    if not isinstance(ticks, Mapping):
        return ticks
    count = _count(ticks, list(ticks))
    return {name: [value] * count if _is_scalar(value) else value for name, value in ticks.items()}


def read_table(ticks: TableLike, layout: Layout, channels: Sequence[Column]) -> Ticks:
    from streamsig._tables.frame import Frame
    from streamsig._tables.times import read_times

    table = Frame(as_table(ticks), "ticks", layout.by + layout.time)
    values = np.empty((len(table), len(channels)))
    for index, name in enumerate(channels):
        values[:, index] = table.floats(name)
    keys = key_values(table, layout.by)
    if not layout.time:
        return Ticks(keys, values, None, False)
    times = read_times(table, layout.time, layout.time_unit)
    ties = layout.time[len(times.columns) :]
    missing = np.logical_or.reduce([times.missing, *map(table.missing, ties)])
    if layout.missing != "drop":
        table.refuse(missing, layout.time[0], layout.by, "is missing. Fill it in, or drop the row")
    values[missing] = np.nan
    return Ticks(keys, values, times.stamps, times.type[1] is not None, [*map(table.ranks, ties)])


def read_dict(ticks: Mapping[Any, Any], layout: Layout, channels: Sequence[Column]) -> Ticks | None:
    """The ticks of a dict of plain columns, without the cost of making a table of them."""
    names = [*layout.by, *layout.time, *channels]
    if len(layout.time) != 1 or not ticks.keys() >= set(names):
        return None
    count, keys = _count(ticks, names), []
    for name in layout.by:
        column = ticks[name]
        if type(column) is np.ndarray and column.dtype.kind in "UTOiu" and column.ndim == 1:
            keys.append(_listed(column))
        elif _is_scalar(column):
            keys.append([column] * count)
        elif type(column) in (list, tuple):
            keys.append(list(column))
        else:
            return None
    values, times = np.empty((count, len(channels))), ticks[layout.time[0]]
    for index, name in enumerate(channels):
        column = ticks[name]
        if type(column) not in (float, int):
            column = np.asarray(column) if type(column) in (list, tuple, np.float64) else column
            if type(column) is not np.ndarray or column.dtype.kind not in "fiu" or column.ndim > 1:
                return None
        values[:, index] = as_floats(column, f"ticks[{name!r}]") if type(column) is int else column
    if _is_scalar(times):
        times = np.array([times]) if isinstance(times, (np.generic, float)) else [times]
    stamps = as_stamps(times, f"ticks[{layout.time[0]!r}]", layout.time_unit)
    if not count or np.count_nonzero(np.isfinite(stamps)) < len(stamps):
        return None
    zoned = getattr(times, "dtype", None) != stamps.dtype and has_zone(times)
    stamps = stamps if len(stamps) == count else stamps.repeat(count)
    return Ticks(as_keys(keys, count), values, stamps, zoned)


def time_order(ticks: Ticks) -> Array | None:
    """The positions of the ticks by time, unless they are in that order."""
    if ticks.stamps is None:
        return None
    times = as_numbers(ticks.stamps)
    if not ticks.ties and (times[1:] >= times[:-1]).all():
        return None
    return np.lexsort([*ticks.ties[::-1], times])


def place(ticks: Ticks, row: int, by: Sequence[Column]) -> str:
    """Which tick this is, for a message."""
    when = "" if ticks.stamps is None else f" at {ticks.stamps[row]}"
    return f"{f'key {ticks.keys[row]!r}' if by else 'the tick'}{when}"


def chosen(ticks: Ticks, rows: Array) -> Ticks:
    """The ticks at these positions."""
    keys = list(map(ticks.keys.__getitem__, rows.tolist()))
    stamps = None if ticks.stamps is None else ticks.stamps[rows]
    return Ticks(keys, ticks.values[rows], stamps, ticks.zoned, [x[rows] for x in ticks.ties])


def _listed(column: Array) -> list[Any]:
    """A feed mostly sends the same keys again, and making their strings anew is slow."""
    if column.dtype.kind == "U" and 0 < column.nbytes < 1 << 20:
        return _texts(_Content(column.tobytes()), column.dtype)
    listed: list[Any] = column.tolist()
    return listed


class _Content(bytes):
    """Comparing bytes is far quicker than hashing them."""

    def __hash__(self) -> int:
        return len(self)


@lru_cache(maxsize=4)
def _texts(data: bytes, dtype: np.dtype[Any]) -> list[str]:
    texts: list[str] = np.frombuffer(data, dtype).tolist()
    return texts


def _is_scalar(value: object) -> bool:
    if type(value) is np.ndarray:
        return not value.ndim
    return isinstance(value, (str, bytes)) or not hasattr(value, "__len__")


def _count(ticks: Mapping[Any, Any], names: Sequence[Column]) -> int:
    lengths = {name: len(column) for name in names if not _is_scalar(column := ticks[name])}
    if len(counts := set(lengths.values())) > 1:
        raise InvalidValue(f"the columns of ticks must be equally long, but are {lengths}")
    return counts.pop() if counts else 1
