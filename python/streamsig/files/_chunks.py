"""Rows, grouped by key, cut into batches of whole streams, of a size that fits in memory."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import streamsig as ss
from streamsig._arrays import as_nanoseconds
from streamsig._recipe import Recipe
from streamsig._windows import window_bounds
from streamsig.files._order import Batches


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


def chunks(batches: Batches, layout: Layout, size: int, limit: int) -> Iterator[pa.Table]:
    """Tables of about `size` bytes that split no stream. A stream may take up to `limit`."""
    held: list[pa.RecordBatch] = []
    total, due = 0, size
    for batch in batches:
        held.append(batch)
        total += batch.nbytes
        if total < due:
            continue
        table = pa.Table.from_batches(held)
        whole, rest = _cut(table, layout)
        if len(whole):
            yield whole
        held, total = rest.to_batches(), rest.nbytes
        if total > limit:
            key = rest.select(layout.by).slice(0, 1).to_pylist()[0] if layout.by else ""
            raise MemoryError(
                f"the stream {key} has over {len(rest):,} points, more than the memory budget "
                "holds. Cut it with --by or --every, or raise --memory"
            )
        due = max(size, min(2 * total, limit))
    if held:
        yield pa.Table.from_batches(held)


def _cut(table: pa.Table, layout: Layout) -> tuple[pa.Table, pa.Table]:
    """The rows before the last stream, and those of it, which may go on in later rows."""
    same = [pc.equal(table[name], table[name][-1]) for name in layout.by]
    key_start = pc.index(reduce(pc.and_, same), True).as_py() if same else 0
    last_key = table.slice(key_start)
    if layout.every is None:
        return table.slice(0, key_start), last_key

    clock = pa.table({"time": last_key[layout.time[0]], "value": np.zeros(len(last_key))})
    start = int(ss.Streams.from_frame(clock, time="time", every=layout.every).offsets[-2])
    if layout.missing == "ffill":
        for name in layout.columns:  # what is carried forward must survive the cut
            values = last_key[name]
            filled = pc.fill_null_forward(pc.if_else(pc.is_nan(values), None, values))
            last_key = last_key.set_column(last_key.schema.get_field_index(name), name, filled)
    return table.slice(0, key_start + start), last_key.slice(start)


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
                window = ss.Intervals(starts[first:end] - low, stops[first:end] - low)
                bounds = streams.offsets[owner] + np.array([low, high])
                part = ss.Streams(
                    streams.values, bounds, channels=streams.channels, times=streams._stamps
                )
                yield replace(recipe, window=window), part, keys.slice(first, end - first)
            else:
                yield recipe, streams[owner : owners[end - 1] + 1], keys.slice(first, end - first)
            first = end
