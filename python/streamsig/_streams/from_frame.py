"""Streams from a long table."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from streamsig._streams.channels import as_channel_names
from streamsig._streams.layout import Layout
from streamsig._streams.parts import Origin, Parts
from streamsig._streams.tally import Tally
from streamsig._tables.arrow import holds_numbers
from streamsig._tables.frame import Frame, hint
from streamsig._tables.keys import SortedRows, sort_rows
from streamsig._tables.times import (
    Times,
    bucket_type,
    read_times,
    refuse_unused_dates,
    time_column,
)
from streamsig._time.buckets import buckets
from streamsig._time.stamps import as_numbers
from streamsig._utils.runs import fill_forward, offsets_of, run_offsets
from streamsig._utils.sorting import in_order
from streamsig._utils.typing import Array, Column, Duration, Ints, Mask, Reals, SameTable, TableLike
from streamsig.errors import InvalidType, InvalidValue

_BLOCK = 16_384  # rows whose channels are interleaved at a time, to stay in the cache


def read_frame(table: TableLike, layout: Layout) -> tuple[Parts, Tally]:
    """See `Streams.from_frame`. It may be one part of an input, so losses are just counted."""
    return read_points(table, layout)[:2]


def read_points(table: TableLike, layout: Layout) -> tuple[Parts, Tally, Callable[[], SameTable]]:
    """`read_frame`, and a function that gives the table's own key and time for each point."""
    by = layout.by
    frame = Frame(table, "frame", by + layout.time)
    channels = {name: frame.floats(name) for name in channel_columns(frame, layout)}
    names, initial = as_channel_names(map(str, channels)), layout.initial_values(list(channels))
    (order, key_offsets), times = _placed_rows(frame, layout)
    values, stamps = _interleave(list(channels.values()), order), times.stamps if times else None
    offsets, edges = _cut(frame, times, key_offsets, layout.every)
    first_rows = offsets[:-1] if order is None else order[offsets[:-1]]
    lengths, lacking = np.diff(offsets), Counter[str]()

    if not np.isfinite(values).all():
        _refuse_values(frame, channels, layout)
        for channel, first in (
            zip(values.T, initial, strict=True) if layout.missing == "ffill" else []
        ):
            fill_forward(channel, key_offsets)
            channel[np.isnan(channel)] = first
        gaps = np.isnan(values)
        complete = ~gaps.any(axis=1)
        lengths = np.add.reduceat(complete, offsets[:-1], dtype=np.int64)
        if not lengths.all():
            never = np.logical_and.reduceat(gaps, offsets[:-1]).sum(axis=0)
            lacking += Counter(dict(zip(names, never.tolist(), strict=True)))
        values = values.compress(complete, axis=0)
        order = np.flatnonzero(complete) if order is None else order[complete]
        stamps = None if stamps is None else stamps[complete]

    def describe(chosen: Mask, **more: Array) -> SameTable:
        bounds = {name: edge.filter(chosen) for name, edge in edges.items()}
        return frame.take(by, first_rows[chosen], {"n_points": lengths[chosen], **bounds, **more})

    def point_keys() -> SameTable:
        rows = np.arange(len(values)) if order is None else order
        return frame.take([*dict.fromkeys(by + layout.time)], rows, {})

    kept = lengths > 0
    reason = "a channel has had no value" if layout.missing == "ffill" else "no row is complete"
    origin = Origin(by, cut=bool(edges), unit=layout.time_unit)
    parts = Parts(
        values,
        offsets_of(lengths[kept]),
        names,
        stamps,
        keys=describe(kept),
        dropped=describe(~kept, reason=np.full((~kept).sum(), reason)),
        origin=origin._replace(time=times.columns, type=times.type) if times else origin,
    )
    return parts, Tally(int(kept.sum()), len(values), int((~kept).sum()), lacking), point_keys


def channel_columns(table: Frame, layout: Layout) -> list[Column]:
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
                f"{hint(table.column(other[0]).type)}"
            )
    if not names:
        raise InvalidValue("frame has no column to use as a channel")
    return names


def _placed_rows(frame: Frame, layout: Layout) -> tuple[SortedRows, Times | None]:
    """The rows that have a key and a time, sorted, and their times in that order."""
    absent = {name: frame.missing(name) for name in layout.by + layout.time[1:]}
    times, within = None, []
    if layout.time:
        times = read_times(frame, layout.time, layout.time_unit)
        absent[layout.time[0]] = times.missing
        within = [as_numbers(times.stamps), *map(frame.ranks, layout.time[len(times.columns) :])]
    unplaced = np.zeros(len(frame), bool)
    for name, where in absent.items():
        if layout.missing != "drop":
            frame.refuse(where, name, layout.by, "is missing. Fill it in, or pass `missing='drop'`")
        unplaced |= where
    rows = sort_rows(
        frame, layout.by, within, np.flatnonzero(~unplaced) if unplaced.any() else None
    )
    if times is None:
        return rows, None
    refuse_unused_dates(frame, times, layout.by, rows)
    # Always a copy: editing the table later must not change the streams.
    stamps = times.stamps.copy() if rows.order is None else times.stamps.take(rows.order)
    return rows, times._replace(stamps=stamps)


def _cut(
    frame: Frame, times: Times | None, key_offsets: Ints, every: Duration | None
) -> tuple[Ints, dict[str, Any]]:
    """The offsets of the keys' buckets, and Arrow arrays of where each starts and ends."""
    if times is None or every is None:
        return key_offsets, {}
    starts, ends_of = buckets(times.stamps, every, times.clock_zone(frame.label(times.columns[0])))
    offsets, kind = run_offsets([as_numbers(starts)], key_offsets), bucket_type(times.type, every)
    edges = {"start": starts[offsets[:-1]], "end": ends_of(times.stamps[offsets[:-1]])}
    return offsets, {name: time_column(edge, kind) for name, edge in edges.items()}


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
