"""Saying whose each row of windowed features is."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from streamsig._streams.batch import StreamsLike, as_streams
from streamsig._streams.container import Streams, parts_of
from streamsig._streams.parts import Origin
from streamsig._time.durations import SECOND, as_seconds
from streamsig._time.stamps import Stamps, TimeType, elapsed, is_dated
from streamsig._utils.typing import Array, Column, Ints, SameTable
from streamsig._windows.queries import read_queries
from streamsig._windows.rules import Trailing, Window, window_bounds

if TYPE_CHECKING:
    from streamsig._tables.frame import Frame


def window_keys(x: StreamsLike, window: Window) -> SameTable:
    """Describe each row that a transform of `x` with `window` gives.

    Parameters
    ----------
    x : array, list of arrays or Streams
    window : Sliding, Expanding, Blocks, Dyadic, Intervals, Trailing or Fading

    Returns
    -------
    table or structured array
        A table like ``x.keys`` if that is one, and otherwise a NumPy structured array. After
        the stream's key come these columns:

        ``stream``
            The stream's number, or -1 for a query whose key has no stream.
        ``start``, ``end``
            The times of the window's first and last points; for a query, ``end`` is its own
            time. A row is known only at ``end``, so that is the column to join on. An exact
            window starts `duration` before that, unless its stream starts later. Without times,
            the window is ``x[stream][start:end]``.
            Streams of order books are normalized as a whole, so there ``end`` is the stream's.
        ``n_points``
            The number of points in the window.
        ``last_time``
            Only for queries: the time of the last point, which shows how stale the row is.
            It is missing if there is no earlier point.

    Examples
    --------
    >>> import streamsig as ss
    >>> streams = ss.Streams([1, 2, 4, 7, 8], [0, 3, 5], times=[0, 5, 6, 1, 9], keys=["a", "b"])
    >>> ss.window_keys(streams, ss.Sliding(2))[["key", "start", "end"]].tolist()
    [('a', 0, 5), ('a', 5, 6), ('b', 1, 9)]
    """
    streams = as_streams(x)
    stamps, origin = parts_of(streams).stamps, parts_of(streams).origin
    stream, start, stop = window_bounds(streams, window)
    columns: dict[str, Array] = {
        "stream": stream,
        "start": start,
        "end": stop,
        "n_points": stop - start,
    }
    at = getattr(window, "at", None)
    if at is not None and stamps is not None:
        queries = read_queries(streams, at)
        some = stop > start
        starts = queries.stamps.astype(np.result_type(stamps, queries.stamps))
        starts[some] = stamps[streams.offsets[stream[some]] + start[some]]
        starts = opening_times(window, starts, queries.stamps)
        columns |= {"stream": queries.streams, "start": starts, "end": queries.stamps}
        columns["last_time"] = last_times(streams, stream, stop)
        if queries.table is not None:
            return _as_table(
                queries.table, queries.by, np.arange(len(stream)), columns, origin, window
            )
    elif stamps is not None:
        ends = stamps[streams.offsets[stream] + stop - 1]
        columns["start"] = opening_times(window, stamps[streams.offsets[stream] + start], ends)
        columns["end"] = ends

    keys = streams.keys if len(streams) or at is None else None
    if keys is None or isinstance(keys, np.ndarray):
        return _as_records(None if keys is None else keys[stream], columns)
    from streamsig._tables.frame import Frame

    table = Frame(keys, "keys")
    if origin.normalized:
        # Every point is scaled by its whole stream, so nothing is known before that ends.
        del columns["end"]
    names = [name for name in table.names if name == "stream" or name not in columns]
    return _as_table(table, names, stream, columns, origin, window)


def last_times(streams: Streams, stream: Ints, stop: Ints) -> Array:
    """The time of the point before each `stop` of `stream`, masked where there is none."""
    stamps, some = parts_of(streams).stamps, stop > 0
    assert stamps is not None
    times = np.zeros(len(stop), stamps.dtype)
    times[some] = stamps[streams.offsets[stream[some]] + stop[some] - 1]
    return np.ma.masked_array(times, ~some)


def with_gaps(times: Array) -> Array:
    """Masked times as a plain array, with NaT or NaN in the gaps."""
    if not np.ma.is_masked(times):
        return np.asarray(times)
    gap = times.dtype.type("NaT", "ns") if is_dated(times) else np.nan
    return np.where(np.ma.getmask(times), gap, np.asarray(times))


def opening_times(window: Window, firsts: Stamps, ends: Stamps) -> Stamps:
    """When the windows start, from the times of their first points."""
    if not (isinstance(window, Trailing) and window.exact):
        return firsts
    seconds = as_seconds(window.duration) or np.inf
    if not is_dated(ends) and np.isfinite(seconds) and not seconds.is_integer():
        firsts, ends = firsts.astype(float), ends.astype(float)
    late = elapsed(ends, firsts) > seconds * (SECOND if is_dated(ends) else 1)
    if not late.any():
        return firsts
    if is_dated(ends):
        return np.where(late, ends - np.timedelta64(round(seconds * SECOND), "ns"), firsts)
    return np.where(late, ends - (int(seconds) if seconds.is_integer() else seconds), firsts)


def opening_column(window: Window, starts: Stamps, kind: TimeType) -> object:
    """An Arrow array of a type that holds any start, so that the parts of a file agree."""
    from streamsig._tables.times import bucket_type, time_column

    if isinstance(window, Trailing) and window.exact and is_dated(starts):
        nanos = (as_seconds(window.duration) or np.inf) * SECOND
        kind = bucket_type(kind, f"{max(round(nanos), 1)}ns") if nanos < 2**62 else kind
    return time_column(starts, kind)


def _as_table(
    table: "Frame",
    names: Sequence[Column],
    rows: Ints,
    columns: dict[str, Any],
    origin: Origin,
    window: Window,
) -> SameTable:
    from streamsig._tables.times import time_column

    if origin.type:
        times = {"end", "last_time"} & columns.keys()
        columns = columns | {name: time_column(columns[name], origin.type) for name in times}
        columns["start"] = opening_column(window, columns["start"], origin.type)
    # A key that is itself called "stream" says as much as the number.
    return table.take(names, rows, {n: x for n, x in columns.items() if n not in names})


def _as_records(keys: Array | None, columns: dict[str, Array]) -> Array:
    columns = {name: with_gaps(column) for name, column in columns.items()}
    if keys is not None:
        fields = keys.dtype.names
        own = {name: keys[name] for name in fields} if fields else {"key": keys}
        columns = {n: x for n, x in own.items() if n not in columns} | columns
    dtype = [(name, column.dtype, column.shape[1:]) for name, column in columns.items()]
    records = np.empty(len(columns["stream"]), dtype)
    for name, column in columns.items():
        records[name] = column
    return records
