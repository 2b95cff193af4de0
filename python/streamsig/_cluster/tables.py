"""A long Dask dataframe as partitions of whole keys."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias, TypeVar

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
from dask.dataframe.dispatch import make_meta
from dask.delayed import delayed

from streamsig._streams.container import Streams, channels_of, from_parts, parts_of, replaced
from streamsig._streams.from_frame import read_frame
from streamsig._streams.layout import Layout
from streamsig._streams.tally import Tally
from streamsig._tables.arrow import composed, holds_numbers, plain
from streamsig._tables.frame import Frame
from streamsig._transforms.settings import Settings
from streamsig._utils.runs import fill_forward
from streamsig._utils.typing import Channels, Column, Reals

_PARTITION, _ROW, _KEY = "__streamsig_partition", "__streamsig_row", "__streamsig_key"

T = TypeVar("T")
# Turns a partition and a `layout` into a result, and says what it read.
Work: TypeAlias = Callable[..., tuple[Any, Tally]]


class LongTable:
    """The columns that a layout uses, and a `target`, with each key's rows in one partition."""

    def __init__(self, frame: Any, layout: Layout, target: Column | None = None) -> None:
        named = [*layout.by, *layout.time]
        if frame.index.name in named and frame.index.name not in frame.columns:
            frame = frame.reset_index()
        self.no_rows = with_typed_dates(make_meta(frame), layout.time[:1])
        read_frame(self.no_rows, layout)  # refuses a layout that does not fit
        columns = layout.columns or [name for name in frame.columns if name not in named]
        self.layout = layout._replace(columns=[name for name in columns if name != target])
        self.no_streams = read_partition(self.no_rows, self.layout)[0]
        stamps = parts_of(self.no_streams).stamps
        # Times of day are checked against whichever other column holds dates.
        if stamps is None or stamps.dtype.kind != "m":
            used = {*named, *columns, target}
            frame = frame[[name for name in frame.columns if name in used]]
        self._frame = _by_key(frame, layout.by)

    def map(self, work: Work, settings: Settings, *shared: object) -> list[Any]:
        """A lazy result for each partition. The last waits to judge the input as a whole."""
        lazy = delayed(partial(work, layout=self.layout), nout=2)
        pairs = [lazy(part, *shared) for part in self._frame.to_delayed()]
        results, tallies = map(list, zip(*pairs, strict=True))
        channels = channels_of(self.no_streams)
        return [*results[:-1], delayed(partial(_judged, settings, channels))(results[-1], tallies)]


def read_partition(frame: pd.DataFrame, layout: Layout) -> tuple[Streams, Tally]:
    parts, tally = read_frame(frame, layout)
    return from_parts(parts), tally


def read_with_targets(
    target: Column, frame: pd.DataFrame, layout: Layout
) -> tuple[tuple[Streams, Reals], Tally]:
    """The streams, and the target of each, which has no say in which points are kept."""
    numbered = frame.assign(**{_ROW: np.arange(len(frame))})
    every_row = read_frame(numbered, layout._replace(columns=[_ROW], initial=None))[0]
    both, tally = read_partition(numbered, layout._replace(columns=[*(layout.columns or []), _ROW]))
    order = every_row.values[:, 0].astype(np.int64)
    targets = Frame(frame, "X").floats(target).take(order)
    if layout.missing == "ffill":
        fill_forward(targets, every_row.offsets)
    position = np.empty(len(frame), np.int64)
    position[order] = np.arange(len(order))
    last_points = position[both.values[both.offsets[1:] - 1, -1].astype(np.int64)]
    # The last row of a stream may hold its target and nothing else.
    last_rows = every_row.offsets[np.searchsorted(every_row.offsets, last_points, "right")] - 1
    y = np.where(np.isnan(targets[last_points]), targets[last_rows], targets[last_points])
    if layout.missing != "drop":
        unknown = np.zeros(len(frame), bool)
        unknown[order[last_rows[np.isnan(y)]]] = True
        Frame(frame, "X").refuse(unknown, target, layout.by, "ends a stream, but is missing")
    values, known = np.ascontiguousarray(both.values[:, :-1]), ~np.isnan(y)
    streams = replaced(both, values=values, channels=(both.channels or ())[:-1])[known]
    lost = int((~known).sum())
    return (streams, y[known]), tally + Tally(-lost, 0, lost, Counter({str(target): lost}))


def _judged(settings: Settings, channels: Channels, result: T, tallies: list[Tally]) -> T:
    settings.judge(sum(tallies, Tally()), channels)
    return result


def with_typed_dates(frame: pd.DataFrame, times: list[Column]) -> pd.DataFrame:
    """Time columns of objects as dates, whose type Dask cannot tell from a table with no rows."""
    # The frame's own `astype` would make a block of each column, which slows all later steps.
    frame = frame.copy(deep=False)
    for name in times:
        if name in frame and frame[name].dtype == object:
            frame[name] = frame[name].astype(pd.ArrowDtype(pa.date32()))
    return frame


def _by_key(frame: Any, by: list[Column]) -> Any:
    # Known divisions are no excuse: those of sorted files let one key lie on both sides.
    if frame.npartitions == 1 or not by:
        return frame.repartition(npartitions=1)
    meta = _marked(make_meta(frame), by, {"number": 0})
    marked: dd.DataFrame = frame.map_partitions(_marked, by, meta=meta)
    return marked.shuffle(_KEY, ignore_index=True).map_partitions(_in_order, meta=make_meta(frame))


def _marked(frame: pd.DataFrame, by: list[Column], partition_info: Any = None) -> pd.DataFrame:
    """Rows with a hash of their key, and with their places, which break ties in time."""
    table = Frame(frame, "x")
    keys = pd.DataFrame({i: _hashable(table.column(name)) for i, name in enumerate(by)})
    hashes = pd.util.hash_pandas_object(keys, index=False).to_numpy()
    return frame.assign(
        **{_KEY: hashes, _PARTITION: partition_info["number"], _ROW: np.arange(len(frame))}
    )


def _hashable(column: pa.ChunkedArray) -> pd.Series:
    """Equal keys in one form, whichever type each file gave them."""
    column = plain(column)
    kind = column.type
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        column = column.cast(pa.timestamp("s", getattr(kind, "tz", None)), safe=False).cast(
            pa.int64()
        )
    elif pa.types.is_duration(kind):
        column = column.cast(pa.duration("s"), safe=False).cast(pa.int64())
    if holds_numbers(column.type):
        return pd.Series(column.cast(pa.float64(), safe=False).to_numpy() + 0.0)
    return composed(column).to_pandas()


def _in_order(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.sort_values([_PARTITION, _ROW]).drop(columns=[_PARTITION, _ROW, _KEY])
