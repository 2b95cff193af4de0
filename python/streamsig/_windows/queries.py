"""Matching the queries of `Trailing` and `Fading` with streams."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from streamsig._streams.container import Streams, parts_of
from streamsig._time.stamps import (
    Clock,
    Stamps,
    as_numbers,
    as_stamps,
    check_clocks,
    elapsed,
    has_zone,
    is_dated,
    kind_of,
    needs_origin,
)
from streamsig._utils.typing import Array, Column, Ints, TableLike
from streamsig.errors import InvalidValue

if TYPE_CHECKING:
    from streamsig._tables.frame import Frame


@dataclass(frozen=True)
class Queries:
    """Each query's stream (-1 if its key has none) and time, and the table and key it came with."""

    streams: Ints
    stamps: Stamps
    table: "Frame | None" = None
    by: tuple[Column, ...] = ()


def locate(streams: Streams, queries: Queries) -> tuple[Ints, Array]:
    """Each query's stream (-1 if its key has none), and its time on that stream's clock."""
    own, asked = parts_of(streams).stamps, queries.stamps
    assert own is not None
    if is_dated(own):
        return queries.streams, np.ascontiguousarray(as_numbers(asked))
    if not needs_origin(own):
        return queries.streams, np.ascontiguousarray(asked, np.float64)
    origins = own[streams.offsets[queries.streams.clip(min=0)]]
    since = np.where(asked < origins, -1.0, elapsed(asked, origins))
    return queries.streams, since


def read_queries(streams: Streams, at: Any) -> Queries:
    """The queries in `at`: a table or, for a lone stream, an array of times."""
    own = parts_of(streams).stamps
    if own is None:
        raise InvalidValue("`at` needs streams with times: pass time= or times= to Streams")
    if parts_of(streams).origin.cut:
        raise InvalidValue(
            "`at` needs each key's whole history as one stream, but these streams are "
            "buckets or intervals. Build them with Streams.from_frame, without every"
        )
    fields = getattr(getattr(at, "dtype", None), "names", None)
    if hasattr(at, "columns") or isinstance(at, Mapping) or fields:
        queries = _from_table(streams, at)
    else:
        _refuse_several(streams)
        at = at if hasattr(at, "__len__") else [at]
        stamps = as_stamps(at, "at", parts_of(streams).origin.unit)
        if not np.isfinite(stamps).all():
            raise InvalidValue(f"at[{np.isfinite(stamps).argmin()}] is not a time. Leave it out")
        _check_clock(streams, stamps, has_zone(at))
        queries = Queries(np.full(len(stamps), len(streams) - 1), stamps)
    if not queries.stamps.size:
        return Queries(queries.streams, own[:0], queries.table, queries.by)
    return queries


def _from_table(streams: Streams, at: TableLike) -> Queries:
    from streamsig._tables.frame import Frame
    from streamsig._tables.keys import match_keys
    from streamsig._tables.times import read_times

    keys = Frame(streams.keys, "keys") if _is_table(streams.keys) else None
    origin = parts_of(streams).origin
    if origin.by is not None:
        by, time = list(origin.by), list(origin.time)
        table = Frame(at, "at", by + time)
    else:
        table = Frame(at, "at")
        by = [name for name in table.names if keys is not None and name in keys.names]
        others = [name for name in table.names if name not in by]
        if len(others) != 1:
            raise InvalidValue(
                "these streams were not read from a table, so at must have columns of their keys "
                f"and one more, the time; it has {table.names}"
            )
        time = others
    times = read_times(table, time, origin.unit)
    stamps = times.stamps
    for name, absent in {
        **{name: table.missing(name) for name in by},
        time[0]: times.missing,
    }.items():
        table.refuse(absent, name, [], "is missing. Leave that query out")
    _check_clock(streams, stamps, times.type[1] is not None)
    if keys is None or not by:
        _refuse_several(streams)
        return Queries(np.full(len(table), len(streams) - 1), stamps, table)
    count = len(streams)
    firsts = match_keys(by, [(keys, np.arange(count)), (table, np.arange(len(table)))])
    if (repeated := firsts[:count] != np.arange(count)).any():
        stream = repeated.argmax()
        raise InvalidValue(
            f"streams {firsts[stream]} and {stream} have the same {by}; keep just one"
        )
    return Queries(np.where(firsts[count:] < count, firsts[count:], -1), stamps, table, tuple(by))


def _is_table(keys: object) -> bool:
    """Whether the keys of a `Streams` have named columns."""
    return keys is not None and (not isinstance(keys, np.ndarray) or bool(keys.dtype.names))


def _refuse_several(streams: Streams) -> None:
    by = parts_of(streams).origin.by
    if len(streams) > 1:
        wanted = f"the columns {by} and the time" if by else "columns of their keys and a time"
        raise InvalidValue(f"there are {len(streams)} streams, so at must be a table with {wanted}")


def _check_clock(streams: Streams, asked: Stamps, zoned: bool) -> None:
    own, origin = parts_of(streams).stamps, parts_of(streams).origin
    if asked.size and own is not None:
        own_zoned = None if origin.unit else bool(origin.type and origin.type[1])
        check_clocks(
            Clock("at", kind_of(asked), zoned), Clock("the streams", kind_of(own), own_zoned)
        )
