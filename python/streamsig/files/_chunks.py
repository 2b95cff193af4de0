"""Rows, grouped by key, cut into batches of whole streams, of a size that fits in memory."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

import streamsig as ss
from streamsig._arrays import as_nanoseconds
from streamsig._recipe import Recipe
from streamsig._windows import NativeWindow, Window, window_bounds
from streamsig.files._order import Batches, checked


@dataclass(frozen=True)
class Layout:
    """The arguments of `Streams.from_frame`."""

    by: list[str]
    time: list[str]
    columns: list[str]
    every: Any
    missing: str

    @property
    def order_in_key(self) -> list[str]:
        """The columns by which the rows of a key must ascend for `chunks` to cut among them."""
        return self.time if self.every is not None else []

    def streams(self, table: pa.Table) -> ss.Streams:
        if self.every is not None and self.time:
            table = self._with_room_for_edges(table)
        return ss.Streams.from_frame(
            table,
            by=self.by or None,
            time=self.time or None,
            columns=self.columns,
            every=self.every,
            missing=self.missing,
        )

    def _with_room_for_edges(self, table: pa.Table) -> pa.Table:
        """Times in a unit that holds every bucket's edges, so that all chunks' keys agree."""
        times = table[self.time[0]]
        kind = times.type
        if (
            not pa.types.is_temporal(kind)
            or pa.types.is_time(kind)
            or isinstance(self.every, int | float)
        ):
            return table
        unit = "d" if pa.types.is_date(kind) else kind.unit
        if as_nanoseconds(self.every, "every") % as_nanoseconds(f"1{unit}") == 0:
            return table
        finer = pa.timestamp("ns", getattr(kind, "tz", None))
        times = times.cast(pa.duration("ns") if pa.types.is_duration(kind) else finer)
        return table.drop_columns(self.time[0]).append_column(self.time[0], times)


@dataclass(frozen=True, eq=False)
class Slices(Window):
    """`Intervals` that are known to be valid, and too many to check one by one."""

    starts: NDArray[Any]
    stops: NDArray[Any]

    def _spec(self, x: Any, batch: Any) -> NativeWindow:
        return "intervals", self.starts.tolist(), self.stops.tolist()


def with_column(table: pa.Table, name: str, values: Any) -> pa.Table:
    return table.set_column(table.schema.get_field_index(name), name, [values])


def chunks(
    batches: Batches, layout: Layout, size: int, limit: int, in_parts: bool
) -> Iterator[pa.Table | Iterator[pa.Table]]:
    """Tables of about `size` bytes that split no stream.

    A stream of over `limit` bytes is refused or, with `in_parts`, comes as an iterator of its
    parts, which must be used up before the next chunk is asked for.
    """
    batches = iter(batches)
    held: list[pa.RecordBatch] = []
    total, due = 0, size
    for batch in batches:
        held.append(batch)
        total += batch.nbytes
        if total < due:
            continue
        whole, rest = _cut(pa.Table.from_batches(held), layout)
        if len(whole):
            yield whole
        held, total = rest.to_batches(), rest.nbytes
        if total > limit:
            key = rest.select(layout.by).slice(0, 1)
            if not in_parts:
                raise MemoryError(
                    f"the stream {key.to_pylist()[0] if layout.by else 'of all rows'} has over "
                    f"{len(rest):,} points, more than the memory budget holds for these settings. "
                    "Cut it finer with --by or --every, or raise --memory"
                )
            rows, held, total = chain(held, batches), [], 0
            yield _parts(checked(_rows_of(key, rows, held), layout.time, within=[]), layout)
        due = max(size, min(2 * total, limit))
    if held:
        yield pa.Table.from_batches(held)


def _has_key(rows: Any, key: pa.Table) -> Any:
    return reduce(pc.and_, (pc.equal(rows[name], key[name][0]) for name in key.column_names))


def _rows_of(key: pa.Table, batches: Batches, after: list[pa.RecordBatch]) -> Batches:
    """The leading rows that have `key`. The rest of their last batch goes to `after`."""
    for batch in batches:
        count = _has_key(batch, key).true_count if key.num_columns else len(batch)
        if count:
            yield batch.slice(0, count)
        if count < len(batch):
            after.append(batch.slice(count))
            return


def _parts(batches: Batches, layout: Layout) -> Iterator[pa.Table]:
    last: list[pa.RecordBatch] = []
    for batch in batches:
        part = _filled(pa.Table.from_batches([*last, batch]), layout).slice(len(last))
        last = part.slice(len(part) - 1).combine_chunks().to_batches()
        yield part


def _filled(rows: pa.Table, layout: Layout) -> pa.Table:
    """The rows of one key, filled forward if so asked, so that this survives a cut."""
    for name in layout.columns if layout.missing == "ffill" else []:
        values = rows[name].combine_chunks()
        rows = with_column(
            rows, name, pc.fill_null_forward(pc.if_else(pc.is_nan(values), None, values))
        )
    return rows


def _cut(table: pa.Table, layout: Layout) -> tuple[pa.Table, pa.Table]:
    """The rows before the last stream, and those of it, which may go on in later rows."""
    key = table.select(layout.by).slice(len(table) - 1)
    key_start = pc.index(_has_key(table, key), True).as_py() if layout.by else 0
    last_key = table.slice(key_start)
    if layout.every is None:
        return table.slice(0, key_start), last_key
    clock = pa.table({"time": last_key[layout.time[0]], "value": np.zeros(len(last_key))})
    start = int(ss.Streams.from_frame(clock, time="time", every=layout.every).offsets[-2])
    return table.slice(0, key_start + start), _filled(last_key, layout).slice(start)


def pieces(
    streams: ss.Streams, keys: pa.Table, recipe: Recipe, max_rows: int
) -> Iterator[tuple[Recipe, ss.Streams, pa.Table]]:
    """A recipe, its streams and their keys for each run of at most `max_rows` rows of features."""
    if len(keys) <= max_rows:
        yield recipe, streams, keys
    elif recipe.window is None:
        for first in range(0, len(keys), max_rows):
            yield recipe, streams[first : first + max_rows], keys.slice(first, max_rows)
    else:
        owners, starts, stops = window_bounds(streams, recipe.window)
        first = 0
        while first < len(keys):
            end = min(first + max_rows, len(keys))
            owner = owners[first]
            if end < len(keys) and owners[end] != owner:
                end = int(np.searchsorted(owners, owners[end]))
            continued = first > 0 and owners[first - 1] == owner
            if continued or (end < len(keys) and owners[end] == owner):
                # One stream has too many windows: spell out some, over just their points.
                end = min(end, int(np.searchsorted(owners, owner, side="right")))
                low, high = starts[first:end].min(), stops[first:end].max()
                window = Slices(starts[first:end] - low, stops[first:end] - low)
                bounds = streams.offsets[owner] + np.array([low, high])
                part = ss.Streams(
                    streams.values, bounds, channels=streams.channels, times=streams._stamps
                )
                yield replace(recipe, window=window), part, keys.slice(first, end - first)
            else:
                yield recipe, streams[owner : owners[end - 1] + 1], keys.slice(first, end - first)
            first = end
