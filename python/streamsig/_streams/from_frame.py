"""Streams from a long table."""

import numpy as np

from streamsig._streams.channels import as_channel_names
from streamsig._streams.layout import Layout
from streamsig._streams.parts import Origin, Parts
from streamsig._tables.arrow import holds_numbers
from streamsig._tables.frame import Frame
from streamsig._tables.keys import SortedRows, sort_rows
from streamsig._tables.times import as_zone, time_column, time_type
from streamsig._time.buckets import buckets
from streamsig._time.stamps import Stamps, TimeType, as_numbers
from streamsig._utils.runs import fill_forward, offsets_of, run_offsets
from streamsig._utils.sorting import in_order
from streamsig._utils.typing import Array, Column, Duration, Ints, Mask, Reals, SameTable, TableLike
from streamsig.errors import InvalidType, InvalidValue

_BLOCK = 16_384  # rows whose channels are interleaved at a time, to stay in the cache


def read_frame(table: TableLike, layout: Layout) -> Parts:
    """See `Streams.from_frame`."""
    by, time = layout.by, layout.time
    frame = Frame(table, "frame", by + time)
    columns = _channel_columns(frame, layout)
    channels = {name: frame.floats(name) for name in columns}
    (order, key_offsets), stamps = _placed_rows(frame, layout)
    values = _interleave(list(channels.values()), order)
    kind = time_type(frame, time[0]) if time else None
    offsets, edges = key_offsets, dict[str, Stamps]()
    if layout.every is not None and stamps is not None and kind is not None:
        offsets, edges = _cut(stamps, key_offsets, layout.every, kind)
    first_rows = offsets[:-1] if order is None else order[offsets[:-1]]
    lengths = np.diff(offsets)

    if not np.isfinite(values).all():
        _refuse_values(frame, channels, layout)
        for channel in values.T if layout.missing == "ffill" else []:
            fill_forward(channel, key_offsets)
        complete = ~np.isnan(values).any(axis=1)
        lengths = np.add.reduceat(complete, offsets[:-1], dtype=np.int64)
        values = values.compress(complete, axis=0)
        stamps = None if stamps is None else stamps[complete]

    def describe(chosen: Mask, **more: Array) -> SameTable:
        times = {name: time_column(edge[chosen], kind) for name, edge in edges.items() if kind}
        return frame.take(by, first_rows[chosen], {"n_points": lengths[chosen], **times, **more})

    kept = lengths > 0
    reason = "a channel has had no value" if layout.missing == "ffill" else "no row is complete"
    return Parts(
        values,
        offsets_of(lengths[kept]),
        as_channel_names(map(str, columns)),
        stamps,
        keys=describe(kept),
        dropped=describe(~kept, reason=np.full((~kept).sum(), reason)),
        origin=Origin(by, time[0] if time else None, kind, cut=bool(edges)),
    )


def _channel_columns(table: Frame, layout: Layout) -> list[Column]:
    taken, names = layout.by + layout.time, layout.columns
    for name in taken:
        table.column(name)
    if names is None:
        names = [name for name in table.names if name not in taken]
        # Skipping such a column would hide numbers read as text, or a key or time left unnamed.
        if other := [name for name in names if not holds_numbers(table.column(name).type)]:
            numeric = [name for name in names if name not in other]
            raise InvalidType(
                f"{table.label(other[0])} has type {table.column(other[0]).type}, so it cannot be "
                f"a channel. Name it in by or time, convert it, or pass columns={numeric or '...'}"
            )
    if not names:
        raise InvalidValue("frame has no column to use as a channel")
    return names


def _placed_rows(frame: Frame, layout: Layout) -> tuple[SortedRows, Stamps | None]:
    """The rows that have a key and a time, sorted, and their stamps in that order."""
    absent = {name: frame.missing(name) for name in layout.by + layout.time[1:]}
    stamps, within = None, []
    if layout.time:
        stamps, absent[layout.time[0]] = frame.stamps(layout.time[0])
        within = [as_numbers(stamps), *map(frame.ranks, layout.time[1:])]
    unplaced = np.zeros(len(frame), bool)
    for name, where in absent.items():
        if layout.missing != "drop":
            frame.refuse(where, name, layout.by, "is missing. Fill it in, or pass `missing='drop'`")
        unplaced |= where
    rows = sort_rows(
        frame, layout.by, within, np.flatnonzero(~unplaced) if unplaced.any() else None
    )
    if stamps is not None:
        # Always a copy: editing the table later must not change the streams.
        stamps = stamps.copy() if rows.order is None else stamps.take(rows.order)
    return rows, stamps


def _cut(
    stamps: Stamps, key_offsets: Ints, every: Duration, kind: TimeType
) -> tuple[Ints, dict[str, Stamps]]:
    """The offsets of the keys' buckets, and where each starts and ends."""
    starts, ends_of = buckets(stamps, every, as_zone(kind[1], "time zone")[1] if kind[1] else None)
    offsets = run_offsets([as_numbers(starts)], key_offsets)
    return offsets, {"start": starts[offsets[:-1]], "end": ends_of(stamps[offsets[:-1]])}


def _refuse_values(frame: Frame, channels: dict[Column, Reals], layout: Layout) -> None:
    for name, channel in channels.items():
        frame.refuse(np.isinf(channel), name, layout.by, "is infinite. Replace it, or make it null")
        if layout.missing == "raise":
            remedy = "is missing. Pass `missing='drop'` or `missing='ffill'`"
            frame.refuse(np.isnan(channel), name, layout.by, remedy)


def _interleave(channels: list[Reals], order: Ints | None) -> Reals:
    values = np.empty((len(channels[0]), len(channels)), np.result_type(*channels))
    for start in range(0, len(values), _BLOCK):
        block = slice(start, start + _BLOCK)
        for index, channel in enumerate(channels):
            values[block, index] = channel[block]
    # Whole rows are gathered, at one cache miss each.
    return in_order(values, order)
