"""From tables of quotes and trades to normalized streams."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamsig._arrays import as_nanoseconds
from streamsig._streams import Streams
from streamsig._tables import Table, as_names
from streamsig.market._calendar import Calendar, Ints
from streamsig.market._channels import CHANNELS, Trades, normalize, totals
from streamsig.market._spans import Spans, bucket_spans, quoted_points, sampled_points
from streamsig.market._tapes import Keys, read_tapes, traded_volumes

# Feeds write zero or the largest float for "no quote". Between these, nothing overflows.
_TINY = np.float64(1e-30)


def order_book_streams(
    quotes: Any,
    *,
    time: str | Sequence[str],
    by: str | Sequence[str] | None = None,
    trades: Any = None,
    every: str | timedelta | None = "30m",
    intervals: Any = None,
    sample: str | timedelta | None = None,
    tz: Any = None,
    source_tz: Any = None,
    hours: Any = None,
    min_points: int = 10,
    bid: str = "bid",
    ask: str = "ask",
    bid_size: str | None = "bid_size",
    ask_size: str | None = "ask_size",
    volume: str | None = "volume",
    cumulative: bool = False,
) -> Streams:
    """Cut level-one data into streams, each normalized on its own.

    The channels are ``time``, from 0 to 1; ``price``, the log mid-price, from 0, over the standard
    deviation of its increments; ``spread`` over its standard deviation; ``imbalance``,
    ``(ask_size - bid_size) / (ask_size + bid_size)``; and ``volume``, the share of the stream's
    volume traded so far. A channel that is constant up to rounding, or undefined, does not move.
    Missing and crossed quotes are skipped, but the volume on their rows counts.

    Parameters
    ----------
    quotes : pandas, Polars or Arrow table
        Best bids and asks, in any row order.
    time : str or list of str
        The column of time stamps, then any columns that break its ties.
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
    hours : pair of str or datetime.time, optional
        Use only rows from the opening until before the closing, as in ``("09:30", "16:00")``.
    min_points : int
        Streams with fewer points are left out, and listed in ``dropped``.
    bid, ask, bid_size, ask_size, volume : str
        Column names. Pass None for sizes or volume that the data lacks.
    cumulative : bool
        Whether `volume` is a running count, which may restart, and not an amount for each row.

    Returns
    -------
    Streams
        Its ``keys`` has the `by` columns, ``n_points``, ``start``, ``end`` and ``traded_volume``.
        With `intervals` it has their columns, and their row numbers as ``interval``.

    Examples
    --------
    >>> from streamsig import market
    >>> quotes = market.simulate_quotes(dates=2, symbols=1)
    >>> streams = market.order_book_streams(quotes, time="time", by="symbol")
    >>> len(streams), streams.channels
    (26, ('time', 'price', 'spread', 'imbalance', 'volume'))
    """
    keys, times = as_names(by, "by"), as_names(time, "time")
    if not times:
        raise ValueError("time must name the column of time stamps")
    if not isinstance(min_points, Integral) or min_points < 1:
        raise ValueError(f"min_points must be a positive integer, not {min_points!r}")
    if (bid_size is None) != (ask_size is None):
        raise ValueError("bid_size and ask_size must both be column names, or both None")
    step = None if sample is None else _as_length(sample, "sample")
    length = _as_length(every, "every") if intervals is None else 0
    tables = [Table(quotes, "quotes", keys + times)]
    if trades is not None:
        tables.append(Table(trades, "trades", keys + times))
    orders = None if intervals is None else Table(intervals, "intervals", keys)
    keyed = orders is not None and (not keys or any(name in orders.names for name in keys))
    named = {"bid": bid, "ask": ask, "bid_size": bid_size, "ask_size": ask_size, "volume": volume}
    _check_columns(tables, named)
    book = [tables[0].floats(name) for name in (bid, ask, bid_size, ask_size) if name is not None]

    calendar = Calendar(tables[0], times[0], tz, source_tz, hours)
    everything, numbering = read_tapes(tables, keys, times, calendar, orders if keyed else None)
    volumes = traded_volumes(tables[-1], volume, keys, everything[-1], cumulative)
    tapes = everything
    if hours is not None:
        is_open = [calendar.is_open(tape.instants) for tape in everything]
        tapes = [tape.where(keep) for tape, keep in zip(everything, is_open, strict=True)]
        volumes = volumes[is_open[-1]]

    if orders is None:
        spans = bucket_spans(tapes, length, calendar)
    else:
        spans, order_rows = _interval_spans(orders, calendar, numbering, keyed)
    usable = (book[0] > _TINY) & (book[0] <= book[1]) & (book[1] < 1 / _TINY)
    quoted = replace(tapes[0], rows=np.arange(len(tapes[0].rows)))
    quoted = quoted if usable.all() else quoted.where(usable.take(tapes[0].rows))
    if step is None:
        points = quoted_points(quoted, spans)
    else:
        points = sampled_points(quoted, spans, step, calendar)

    lengths = np.diff(points.offsets)
    unclear = calendar.is_unclear(spans.starts, spans.ends)
    kept = (lengths >= min_points) & ~unclear
    points = points.of_streams(kept)
    firsts, stops = (tapes[-1].before(spans.keys, edge) for edge in (spans.starts, spans.ends))
    side: Any = "left" if step else "right" if trades is not None else None
    owned = Trades(volumes, tapes[-1].instants, firsts[kept], stops[kept], side)
    values = normalize(book, tapes[0].rows, points, owned)
    traded = totals(volumes, firsts, stops)

    def describe(chosen: NDArray[np.bool_], **more: Any) -> Any:
        span, count = spans[chosen], {"n_points": lengths[chosen]}
        more = {"traded_volume": traded[chosen], **more}
        if orders is None:
            edges = {"start": calendar.column(span.starts), "end": calendar.column(span.ends)}
            return numbering.table(span.keys, count | edges | more)
        rows = order_rows[chosen]
        unnamed = {} if keyed else numbering.columns(span.keys)
        return orders.take(orders.names, rows, unnamed | {"interval": rows} | count | more)

    reasons = np.select(
        [unclear[~kept], lengths[~kept] == 0],
        ["stamps with no zone in an hour that came twice", "no usable quote"],
        f"fewer than {min_points} points",
    )
    return Streams._trusted(
        values,
        points.offsets,
        CHANNELS,
        np.require(points.instants, requirements="O").view("M8[ns]"),  # not the table's buffer
        keys=describe(kept),
        dropped=describe(~kept, reason=reasons),
        source={
            "by": keys,
            "time": times[0],
            "type": calendar.time_type,
            "cut": True,
            "normalized": True,
        },
    )


def _as_length(duration: Any, name: str) -> int:
    length = as_nanoseconds(duration, name)
    if length <= 0:
        raise ValueError(f"{name} must be positive, not {duration!r}")
    return length


def _check_columns(tables: list[Table], named: dict[str, Any]) -> None:
    for argument, name in named.items():
        table = tables[-1 if argument == "volume" else 0]
        required = argument in ("bid", "ask")
        if name not in table.names and (required or name is not None):
            otherwise = "" if required else f", or {argument}=None if there is none"
            raise ValueError(
                f"{table.name} has no column {name!r}; its columns are {table.names}. "
                f"Pass the right one as {argument}={otherwise}"
            )


def _interval_spans(
    intervals: Table, calendar: Calendar, numbering: Keys, keyed: bool
) -> tuple[Spans, Ints]:
    """A span for each interval (or each interval and key), and its row in the table."""
    starts, ends = (calendar.read(intervals, name, [], exact=True) for name in ("start", "end"))
    intervals.refuse(ends < starts, "end", [], "is before its start")
    rows = np.arange(len(intervals))
    if keyed:
        keys = numbering.numbers[-1]
    else:
        keys, rows = np.tile(np.arange(numbering.count), len(rows)), rows.repeat(numbering.count)
    return Spans(keys, starts[rows], ends[rows]), rows
