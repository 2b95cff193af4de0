"""Matching the queries of `Trailing(at=...)` with streams."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from streamsig import _times
from streamsig._streams import Streams

if TYPE_CHECKING:
    from streamsig._tables import Table


@dataclass(frozen=True)
class Queries:
    """Each query's stream (-1 if its key has none) and time, and the table and key it came with."""

    streams: NDArray[np.int64]
    stamps: NDArray[Any]
    table: "Table | None" = None
    by: tuple[Any, ...] = ()


def locate(streams: Streams, at: Any) -> tuple[NDArray[np.int64], NDArray[Any]]:
    """Each query's stream (-1 if its key has none), and its time on that stream's `_clock`."""
    queries = read_queries(streams, at)
    own, asked = streams._stamps, queries.stamps
    assert own is not None
    if _times.is_dated(own):
        return queries.streams, _times.as_numbers(asked)
    if not _times.needs_origin(own):
        return queries.streams, asked.astype(np.float64, copy=False)
    origins = own[streams.offsets[queries.streams.clip(min=0)]]
    since = np.where(asked < origins, -1.0, _times.elapsed(asked, origins))
    return queries.streams, since


def read_queries(streams: Streams, at: Any) -> Queries:
    """The queries in `at`: a table or, for a lone stream, an array of times."""
    source = streams._source or {}
    if streams._stamps is None:
        raise ValueError("Trailing needs streams with times: pass time= or times= to Streams")
    if source.get("cut"):
        raise ValueError(
            "Trailing(at=...) needs each key's whole history as one stream, but these streams are "
            "buckets or intervals. Build them with Streams.from_frame, without every"
        )
    fields = getattr(getattr(at, "dtype", None), "names", None)
    if hasattr(at, "columns") or isinstance(at, Mapping) or fields:
        queries = _from_table(streams, at)
    else:
        _refuse_several(streams)
        at = at if hasattr(at, "__len__") else [at]
        stamps = _times.as_stamps(at, "at")
        if not np.isfinite(stamps).all():
            raise ValueError(f"at[{np.isfinite(stamps).argmin()}] is not a time. Leave it out")
        if stamps.size and stamps.dtype.kind == "M":
            _refuse_mixed_zones(streams, _times.has_zone(at))
        queries = Queries(np.full(len(stamps), len(streams) - 1), stamps)
    if queries.stamps.size and _kind(queries.stamps) != _kind(streams._stamps):
        raise TypeError(
            f"the times in at are {_kind(queries.stamps)}, but the streams' are "
            f"{_kind(streams._stamps)}"
        )
    if not queries.stamps.size:
        return Queries(queries.streams, streams._stamps[:0], queries.table, queries.by)
    return queries


def _from_table(streams: Streams, at: Any) -> Queries:
    from streamsig._tables import Table, match_keys

    keys = Table(streams.keys, "keys") if _is_table(streams.keys) else None
    if streams._source and "by" in streams._source:
        by, time = streams._source["by"], streams._source["time"]
        table = Table(at, "at", [*by, time])
    else:
        table = Table(at, "at")
        by = [name for name in table.names if keys is not None and name in keys.names]
        others = [name for name in table.names if name not in by]
        if len(others) != 1:
            raise ValueError(
                "these streams were not read from a table, so at must have columns of their keys "
                f"and one more, the time; it has {table.names}"
            )
        time = others[0]
    stamps, missing = table.stamps(time)
    for name in [*by, time]:
        absent = missing if name == time else table.missing(name)
        table.refuse(absent, name, [], "is missing. Leave that query out")
    if stamps.dtype.kind == "M":
        _refuse_mixed_zones(streams, table.zone(time) is not None)
    if keys is None or not by:
        _refuse_several(streams)
        return Queries(np.full(len(table), len(streams) - 1), stamps, table)
    count = len(streams)
    firsts = match_keys(by, [(keys, np.arange(count)), (table, np.arange(len(table)))])
    if (repeated := firsts[:count] != np.arange(count)).any():
        stream = repeated.argmax()
        raise ValueError(f"streams {firsts[stream]} and {stream} have the same {by}; keep just one")
    return Queries(np.where(firsts[count:] < count, firsts[count:], -1), stamps, table, tuple(by))


def _is_table(keys: Any) -> bool:
    """Whether the keys of a `Streams` have named columns."""
    return keys is not None and (not isinstance(keys, np.ndarray) or bool(keys.dtype.names))


def _refuse_several(streams: Streams) -> None:
    by = (streams._source or {}).get("by")
    if len(streams) > 1:
        wanted = f"the columns {by} and the time" if by else "columns of their keys and a time"
        raise ValueError(f"there are {len(streams)} streams, so at must be a table with {wanted}")


def _refuse_mixed_zones(streams: Streams, zoned: bool) -> None:
    """Read as UTC, a query on a local clock could be hours late, and so see the future."""
    assert streams._stamps is not None
    zone = (streams._source or {}).get("type", (None, None))[1]
    if streams._stamps.dtype.kind == "M" and (zone is not None) != zoned:
        has, lacks = ("at", "the streams") if zoned else ("the streams", "at")
        raise ValueError(
            f"the time stamps of {has} have a zone, but those of {lacks} have none. "
            "Give both a zone, or neither"
        )


def _kind(stamps: NDArray[Any]) -> str:
    return {"M": "time stamps", "m": "durations"}.get(stamps.dtype.kind, "numbers")
