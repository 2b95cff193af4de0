"""Streams from a long table."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamsig import _times
from streamsig._arrays import as_nanoseconds, offsets_of
from streamsig._clocks import WallClock
from streamsig._sorting import in_order, run_offsets, sort_order
from streamsig._streams import Streams, as_channel_names
from streamsig._tables import Table, as_names, as_zone, time_column, time_type

_BLOCK = 16_384  # rows whose channels are interleaved at a time, to stay in the cache


def from_frame(frame: Any, by: Any, time: Any, columns: Any, every: Any, missing: str) -> Streams:
    """See `Streams.from_frame`."""
    if missing not in ("raise", "drop", "ffill"):
        raise ValueError(f"missing must be 'raise', 'drop' or 'ffill', not {missing!r}")
    by, time = as_names(by, "by"), as_names(time, "time")
    if every is not None and not time:
        raise ValueError("every cuts streams by the clock, so it needs a time column")
    table = Table(frame, "frame", by + time)
    columns = _channel_columns(table, columns, by + time)
    channels = [table.floats(name) for name in columns]

    order, key_ranks, stamps = _sorted_rows(table, by, time, missing)
    values = _interleave(channels, order)
    key_offsets = offsets = run_offsets(key_ranks, len(values))
    kind = time_type(table, time[0]) if time else ("", None)
    edges = {}
    if every is not None and stamps is not None:
        starts, ends_of = _buckets(stamps, every, kind[1])
        offsets = run_offsets([*key_ranks, starts], len(values))
        edges = {"start": starts[offsets[:-1]], "end": ends_of(stamps[offsets[:-1]])}
    first_rows = offsets[:-1] if order is None else order[offsets[:-1]]
    lengths = np.diff(offsets)

    if not np.isfinite(values).all():
        for name, channel in zip(columns, channels, strict=True):
            table.refuse(np.isinf(channel), name, by, "is infinite. Replace it, or make it null")
            if missing == "raise":
                remedy = "is missing. Pass missing='drop' or missing='ffill'"
                table.refuse(np.isnan(channel), name, by, remedy)
        if missing == "ffill":
            _fill_forward(values, key_offsets)
        complete = ~np.isnan(values).any(axis=1)
        lengths = np.add.reduceat(complete, offsets[:-1], dtype=np.int64)
        values = values.compress(complete, axis=0)
        stamps = None if stamps is None else stamps[complete]

    def describe(chosen: NDArray[np.bool_], **more: Any) -> Any:
        times = {name: time_column(edge[chosen], kind) for name, edge in edges.items()}
        return table.take(by, first_rows[chosen], {"n_points": lengths[chosen], **times, **more})

    kept = lengths > 0
    reason = "a channel has had no value" if missing == "ffill" else "no row is complete"
    return Streams._trusted(
        values,
        offsets_of(lengths[kept]),
        as_channel_names(map(str, columns), len(columns)),
        stamps,
        keys=describe(kept),
        dropped=describe(~kept, reason=np.full((~kept).sum(), reason)),
        source={"by": by, "time": time[0] if time else None, "type": kind, "cut": bool(edges)},
    )


def _channel_columns(table: Table, columns: Any, taken: list[Any]) -> list[Any]:
    for name in taken:
        table.column(name)
    if columns is not None:
        names = as_names(columns, "columns")
    else:
        names = [name for name in table.names if name not in taken]
        # Skipping such a column would hide numbers read as text, or a key or time left unnamed.
        if other := [name for name in names if not table.is_numeric(name)]:
            numeric = [name for name in names if name not in other]
            raise TypeError(
                f"{table.label(other[0])} has type {table.column(other[0]).type}, so it cannot be "
                f"a channel. Name it in by or time, convert it, or pass columns={numeric or '...'}"
            )
    if not names:
        raise ValueError("frame has no column to use as a channel")
    return names


def _sorted_rows(
    table: Table, by: list[Any], time: list[Any], missing: str
) -> tuple[NDArray[np.int64] | None, list[NDArray[Any]], NDArray[Any] | None]:
    """The order of the rows that have a key and a time, and their keys and stamps in it."""
    stamps = None
    sort_by, unplaced = [], np.zeros(len(table), bool)
    for position, name in enumerate(by + time):
        if position == len(by):
            stamps, absent = table.stamps(name)
            sort_by.append(stamps)
        else:
            absent = table.missing(name)
            sort_by.append(table.ranks(name))
        if missing != "drop":
            table.refuse(absent, name, by, "is missing. Fill it in, or pass missing='drop'")
        unplaced |= absent
    if unplaced.any():
        placed = np.flatnonzero(~unplaced)
        order: NDArray[np.int64] | None = in_order(
            placed, sort_order([column[placed] for column in sort_by])
        )
    else:
        order = sort_order(sort_by)
    key_ranks = [in_order(column, order) for column in sort_by[: len(by)]]
    if stamps is not None:
        # Always a copy: editing the table later must not change the streams.
        stamps = stamps.copy() if order is None else stamps.take(order)
    return order, key_ranks, stamps


def _interleave(channels: list[NDArray[Any]], order: NDArray[np.int64] | None) -> NDArray[Any]:
    values = np.empty((len(channels[0]), len(channels)), np.result_type(*channels))
    for start in range(0, len(values), _BLOCK):
        block = slice(start, start + _BLOCK)
        for index, channel in enumerate(channels):
            values[block, index] = channel[block]
    # Whole rows are gathered, at one cache miss each.
    return in_order(values, order)


def _fill_forward(values: NDArray[Any], key_offsets: NDArray[np.int64]) -> None:
    for channel in values.T:
        gaps = np.isnan(channel)
        gaps[key_offsets[:-1]] = False
        if gaps.any():
            source = np.arange(len(channel))
            source[gaps] = 0
            channel[gaps] = channel[np.maximum.accumulate(source)[gaps]]


def _buckets(
    stamps: NDArray[Any], every: Any, zone: str | None
) -> tuple[NDArray[Any], Callable[[NDArray[Any]], NDArray[Any]]]:
    """The start of each stamp's bucket, and a function from stamps to their buckets' ends."""
    dated = _times.is_dated(stamps)
    if dated == (isinstance(every, Real) and not isinstance(every, np.timedelta64)):
        wanted = "a length of time such as '30m'" if dated else "a number in the same unit"
        held = "time stamps" if dated else "numbers"
        raise TypeError(f"the time column holds {held}, so every must be {wanted}, not {every!r}")
    length: Any = as_nanoseconds(every, "every") if dated else every
    if not 0 < length < 2**63:
        raise ValueError(f"every must be positive and finite, not {every!r}")
    if dated:
        instants = _times.as_numbers(stamps)
        clock = WallClock(as_zone(zone, "time zone")[1] if zone else None, instants, length)
        return (
            clock.bucket_starts(instants, length).view(stamps.dtype),
            lambda some: clock.bucket_ends(some.view(np.int64), length).view(stamps.dtype),
        )
    if stamps.dtype.kind == "i" and (isinstance(length, Integral) or length == int(length)):
        whole = int(length)
        return stamps // whole * whole, lambda some: (some // whole + 1) * whole
    step = float(length)

    def number(some: NDArray[Any]) -> Any:
        # The quotient is rounded, so check it against the edges as they will be reported.
        guess = np.floor(some / step)
        return guess - (guess * step > some) + ((guess + 1) * step <= some)

    return number(stamps) * step, lambda some: (number(some) + 1) * step
