"""Saying whose each row of windowed features is."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from streamsig._streams.batch import StreamsLike, as_streams
from streamsig._streams.container import parts_of
from streamsig._streams.parts import Origin
from streamsig._utils.typing import Array, Column, Ints, SameTable
from streamsig._windows.queries import read_queries
from streamsig._windows.rules import Window, window_bounds

if TYPE_CHECKING:
    from streamsig._tables.frame import Frame


def window_keys(x: StreamsLike, window: Window) -> SameTable:
    """Describe each row that a transform of `x` with `window` gives.

    Parameters
    ----------
    x : array, list of arrays or Streams
    window : Sliding, Expanding, Blocks, Dyadic, Intervals or Trailing

    Returns
    -------
    table or structured array
        A table like ``x.keys`` if that is one, and otherwise a NumPy structured array. After
        the stream's key come these columns:

        ``stream``
            The stream's number, or -1 for a query whose key has no stream.
        ``start``, ``end``
            The times of the window's first and last points; for a query, ``end`` is its own
            time. A row is known only at ``end``, so that is the column to join on. Without
            times, the window is ``x[stream][start:end]``.
            Streams of order books are normalized as a whole, so there ``end`` is the stream's.
        ``n_points``
            The number of points in the window.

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
        columns |= {"stream": queries.streams, "start": starts, "end": queries.stamps}
        if queries.table is not None:
            return _as_table(queries.table, queries.by, np.arange(len(stream)), columns, origin)
    elif stamps is not None:
        columns["start"] = stamps[streams.offsets[stream] + start]
        columns["end"] = stamps[streams.offsets[stream] + stop - 1]

    keys = streams.keys if len(streams) or at is None else None
    if keys is None or isinstance(keys, np.ndarray):
        return _as_records(None if keys is None else keys[stream], columns)
    from streamsig._tables.frame import Frame

    table = Frame(keys, "keys")
    if origin.normalized:
        # Every point is scaled by its whole stream, so nothing is known before that ends.
        del columns["end"]
    names = [name for name in table.names if name == "stream" or name not in columns]
    return _as_table(table, names, stream, columns, origin)


def _as_table(
    table: "Frame", names: Sequence[Column], rows: Ints, columns: dict[str, Array], origin: Origin
) -> SameTable:
    from streamsig._tables.times import time_column

    if origin.type:
        times = {"start", "end"} & columns.keys()
        columns = columns | {name: time_column(columns[name], origin.type) for name in times}
    # A key that is itself called "stream" says as much as the number.
    return table.take(names, rows, {n: x for n, x in columns.items() if n not in names})


def _as_records(keys: Array | None, columns: dict[str, Array]) -> Array:
    if keys is not None:
        fields = keys.dtype.names
        own = {name: keys[name] for name in fields} if fields else {"key": keys}
        columns = {n: x for n, x in own.items() if n not in columns} | columns
    dtype = [(name, column.dtype, column.shape[1:]) for name, column in columns.items()]
    records = np.empty(len(columns["stream"]), dtype)
    for name, column in columns.items():
        records[name] = column
    return records
