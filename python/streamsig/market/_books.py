"""From tables of quotes and trades to normalized streams."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any, TypeAlias

import numpy as np

from streamsig._streams.container import Streams, from_parts
from streamsig._streams.layout import as_columns
from streamsig._streams.parts import Origin, Parts
from streamsig._tables.frame import Frame
from streamsig._tables.times import read_times
from streamsig._time.durations import as_length
from streamsig._time.stamps import check_unit
from streamsig._utils.checks import as_flag, as_integer
from streamsig._utils.typing import Floats, Ints, Mask, SameTable, TableLike
from streamsig.errors import InvalidValue
from streamsig.market._calendar import Calendar, Hours
from streamsig.market._channels import CHANNELS, Trades, normalize, totals
from streamsig.market._quotes import Book, QuoteColumns, read_book
from streamsig.market._spans import Spans, bucket_spans, quoted_points, sampled_points
from streamsig.market._tapes import Keys, Tape, read_tapes, traded_volumes

# The keys of some spans, from a mask of them, their numbers of points and any further columns.
Describe: TypeAlias = Callable[[Mask, Ints, dict[str, object]], SameTable]


def order_book_streams(
    quotes: TableLike,
    *,
    time: str | Sequence[str],
    by: str | Sequence[str] | None = None,
    trades: TableLike | None = None,
    every: str | timedelta | None = "30m",
    intervals: TableLike | None = None,
    sample: str | timedelta | None = None,
    tz: str | None = None,
    source_tz: str | None = None,
    time_unit: str | None = None,
    hours: Hours | None = None,
    min_points: int = 10,
    bid: str = "bid",
    ask: str = "ask",
    bid_size: str | None = "bid_size",
    ask_size: str | None = "ask_size",
    volume: str | None = "volume",
    cumulative: bool = False,
    venue: str | None = None,
    n_jobs: int | None = None,
) -> Streams:
    """Cut level-one data into streams, each normalized on its own.

    The channels are ``time``, from 0 to 1; ``price``, the log mid-price, from 0, over the standard
    deviation of its increments; ``spread`` over its standard deviation; ``imbalance``,
    ``(ask_size - bid_size) / (ask_size + bid_size)``; and ``volume``, the share of the stream's
    volume traded so far. A channel that is constant up to rounding, or undefined, does not move.
    Quotes that are missing, crossed or of size 0 are skipped, but their rows' volume counts.

    Parameters
    ----------
    quotes : pandas, Polars or Arrow table
        Best bids and asks, in any row order.
    time : str or list of str
        The time stamps, or a date and then a time of day. Further columns break ties.
    by : str or list of str, optional
        The columns that name the instrument.
    trades : table, optional
        The `by`, `time` and `volume` columns, when volume is not in `quotes`.
    every : str or timedelta
        The length of the clock buckets ``[start, end)``. Not used with `intervals`.
    intervals : table, optional
        A stream for each row, over ``[start, end)`` of its columns ``start`` and ``end``. Rows may
        overlap. Without the `by` columns, each row gives a stream for every key.
    sample : str or timedelta, optional
        Take the quote in force at each such step from a stream's start to its end, both included,
        and not every quote. No quote is carried over a closure: the end of `hours` or, without
        them, more than 30 minutes (or one step) with no quote.
    tz : str, optional
        The zone whose clock buckets and `hours` follow. By default, that of the stamps.
    source_tz : str, optional
        The zone of stamps that have none.
    time_unit : {"s", "ms", "us", "ns"}, optional
        What numeric times count from 1970.
    hours : pair of str or datetime.time, optional
        Use only rows from the opening until before the closing, as in ``("09:30", "16:00")``.
    min_points : int
        Streams with fewer points are left out, and listed in ``dropped``.
    bid, ask, bid_size, ask_size, volume : str
        Column names. Pass None for sizes or volume that the data lacks. For bars or trades,
        name their one price as both `bid` and `ask`.
    cumulative : bool
        Whether `volume` is a running count, which may restart, and not an amount for each row.
    venue : str, optional
        The column that says whose quote a row is, if several venues' are interleaved. The book
        is then the best bid and ask among each venue's latest quote.
    n_jobs : int, optional
        Threads; all cores by default.

    Returns
    -------
    Streams
        Its ``keys`` has the `by` columns, ``n_points``, ``start``, ``end``, ``traded_volume``,
        ``skipped_quotes``, ``realized_volatility`` and ``mean_spread``.
        With `intervals` it has their columns, and their row numbers as ``interval``.

    Examples
    --------
    >>> from streamsig import market
    >>> quotes = market.simulate_quotes(dates=2, symbols=1)
    >>> streams = market.order_book_streams(quotes, time="time", by="symbol")
    >>> len(streams), streams.channels
    (26, ('time', 'price', 'spread', 'imbalance', 'volume'))
    """
    keys, times = as_columns(by, "by"), as_columns(time, "time")
    if not times:
        raise InvalidValue("time must name the column of time stamps")
    check_unit(time_unit)
    min_points = as_integer(min_points, "min_points", 1)
    step = None if sample is None else as_length(sample, "sample")
    length = as_length(every, "every") if intervals is None else 0
    tables = [Frame(quotes, "quotes", keys + times)]
    if trades is not None:
        tables.append(Frame(trades, "trades", keys + times))
    orders = None if intervals is None else Frame(intervals, "intervals", keys)
    keyed = orders is not None and (not keys or any(name in orders.names for name in keys))
    names = QuoteColumns(bid, ask, bid_size, ask_size, volume, venue)
    names.check(tables[0], tables[-1])

    stamps = [read_times(tables[0], times, time_unit)]
    stamps += [read_times(table, stamps[0].columns, time_unit) for table in tables[1:]]
    calendar = Calendar(stamps[0], tz, source_tz, hours, time_unit)
    tapes, numbering = read_tapes(tables, keys, times, stamps, calendar, orders if keyed else None)
    volumes = traded_volumes(
        tables[-1], volume, keys, tapes[-1], as_flag(cumulative, "cumulative"), venue
    )
    if hours is not None:
        is_open = [calendar.is_open(tape.instants) for tape in tapes]
        tapes = [tape.where(keep) for tape, keep in zip(tapes, is_open, strict=True)]
        volumes = volumes[is_open[-1]]
    book = read_book(tables[0], names, tapes[0], calendar)
    if orders is None:
        spans, describe = _buckets(tapes, length, calendar, numbering)
    else:
        spans, describe = _intervals(orders, calendar, numbering, keyed)
    parts = _normalized(book, volumes, tapes, spans, describe, calendar, step, min_points, n_jobs)
    origin = Origin(keys, stamps[0].columns, calendar.time_type, unit=time_unit)
    return from_parts(parts._replace(origin=origin._replace(cut=True, normalized=True)))


def _normalized(
    book: Book,
    volumes: Floats,
    tapes: list[Tape],
    spans: Spans,
    describe: Describe,
    calendar: Calendar,
    step: int | None,
    min_points: int,
    n_jobs: int | None,
) -> Parts:
    every_row = replace(tapes[0], rows=np.arange(len(tapes[0].rows)))
    quoted, skipped = every_row.where(book.usable), every_row.where(~book.usable)
    points = (
        sampled_points(quoted, spans, step, calendar, n_jobs)
        if step
        else quoted_points(quoted, spans)
    )
    lengths = np.diff(points.offsets)
    unclear = calendar.is_unclear(spans.starts, spans.ends)
    kept = (lengths >= min_points) & ~unclear
    points = points.of_streams(kept)
    firsts, stops = (tapes[-1].before(spans.keys, edge) for edge in (spans.starts, spans.ends))
    side: Any = "left" if step else "right" if len(tapes) > 1 else None
    owned = Trades(volumes, tapes[-1].instants, firsts[kept], stops[kept], side)
    values, levels = normalize(book, points, owned, n_jobs)
    counts = {
        "traded_volume": totals(volumes, firsts, stops),
        "skipped_quotes": skipped.before(spans.keys, spans.ends)
        - skipped.before(spans.keys, spans.starts),
    }
    reasons = np.select(
        [unclear[~kept], lengths[~kept] == 0],
        ["stamps with no zone in an hour that came twice", "no usable quote"],
        f"fewer than {min_points} points",
    )
    return Parts(
        values,
        points.offsets,
        CHANNELS,
        np.require(points.instants, requirements="O").view("M8[ns]"),  # not the table's buffer
        keys=describe(
            kept, lengths[kept], {**{name: x[kept] for name, x in counts.items()}, **levels}
        ),
        dropped=describe(
            ~kept,
            lengths[~kept],
            {**{name: x[~kept] for name, x in counts.items()}, "reason": reasons},
        ),
    )


def _buckets(
    tapes: list[Tape], every: int, calendar: Calendar, numbering: Keys
) -> tuple[Spans, Describe]:
    spans = bucket_spans(tapes, every, calendar)

    def describe(chosen: Mask, lengths: Ints, more: dict[str, object]) -> SameTable:
        some = spans[chosen]
        edges = {"start": calendar.column(some.starts), "end": calendar.column(some.ends)}
        return numbering.table(some.keys, {"n_points": lengths, **edges, **more})

    return spans, describe


def _intervals(
    intervals: Frame, calendar: Calendar, numbering: Keys, keyed: bool
) -> tuple[Spans, Describe]:
    """A span for each interval or, if they name no keys, for each interval and key."""
    starts, ends = (
        calendar.read(intervals, read_times(intervals, [name], calendar.unit), [], exact=True)
        for name in ("start", "end")
    )
    intervals.refuse(ends < starts, "end", [], "is before its start")
    rows = np.arange(len(intervals))
    if keyed:
        keys = numbering.numbers[-1]
    else:
        keys, rows = np.tile(np.arange(numbering.count), len(rows)), rows.repeat(numbering.count)

    def describe(chosen: Mask, lengths: Ints, more: dict[str, object]) -> SameTable:
        unnamed = {} if keyed else numbering.columns(keys[chosen])
        added = {**unnamed, "interval": rows[chosen], "n_points": lengths, **more}
        return intervals.take(intervals.names, rows[chosen], added)

    return Spans(keys, starts[rows], ends[rows]), describe
