"""Saying whose each row of windowed features is."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamsig._inputs import as_streams
from streamsig._queries import read_queries
from streamsig._streams import Streams
from streamsig._windows import window_bounds


def window_keys(x: Any, window: Any) -> Any:
    """Describe each row that a transform of `x` with `window` gives.

    Parameters
    ----------
    x : array, list of arrays or Streams
    window : Sliding, Expanding, Dyadic, Intervals or Trailing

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
    stream, start, stop = window_bounds(streams, window)
    columns = {"stream": stream, "start": start, "end": stop, "n_points": stop - start}
    at = getattr(window, "at", None)
    if at is not None:
        queries = read_queries(streams, at)
        some = stop > start
        first = _stamps_at(streams, stream[some], start[some])
        starts = queries.stamps.astype(np.result_type(first, queries.stamps))
        starts[some] = first
        columns |= {"stream": queries.streams, "start": starts, "end": queries.stamps}
        if queries.table is not None:
            rows = np.arange(len(stream))
            return _as_table(streams, queries.table, list(queries.by), rows, columns)
    elif streams._stamps is not None:
        columns["start"] = _stamps_at(streams, stream, start)
        columns["end"] = _stamps_at(streams, stream, stop - 1)

    keys = streams.keys if len(streams) or at is None else None
    if keys is None or isinstance(keys, np.ndarray):
        return _as_records(None if keys is None else keys[stream], columns)
    from streamsig._tables import Table

    table = Table(keys, "keys")
    if (streams._source or {}).get("normalized"):
        # Every point is scaled by its whole stream, so nothing is known before that ends.
        del columns["end"]
    names = [name for name in table.names if name == "stream" or name not in columns]
    return _as_table(streams, table, names, stream, columns)


def _stamps_at(streams: Streams, stream: NDArray[np.int64], point: NDArray[np.int64]) -> Any:
    assert streams._stamps is not None
    return streams._stamps[streams.offsets[stream] + point]


def _as_table(
    streams: Streams, table: Any, names: list[Any], rows: NDArray[np.int64], columns: dict[str, Any]
) -> Any:
    from streamsig._tables import time_column

    if kind := (streams._source or {}).get("type"):
        times = {"start", "end"} & columns.keys()
        columns = columns | {name: time_column(columns[name], kind) for name in times}
    # A key that is itself called "stream" says as much as the number.
    return table.take(names, rows, {n: x for n, x in columns.items() if n not in names})


def _as_records(keys: NDArray[Any] | None, columns: dict[str, Any]) -> NDArray[Any]:
    if keys is not None:
        fields = keys.dtype.names
        own = {name: keys[name] for name in fields} if fields else {"key": keys}
        columns = {n: x for n, x in own.items() if n not in columns} | columns
    dtype = [(name, column.dtype, column.shape[1:]) for name, column in columns.items()]
    records = np.empty(len(columns["stream"]), dtype)
    for name, column in columns.items():
        records[name] = column
    return records
