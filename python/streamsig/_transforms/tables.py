"""Keys and features as one table: what feature sets, files and Dask share."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from streamsig._streams.container import Streams, from_parts, parts_of
from streamsig._streams.from_frame import read_points
from streamsig._streams.tally import Tally
from streamsig._tables.frame import Frame
from streamsig._tables.times import time_column
from streamsig._time.stamps import TimeType
from streamsig._transforms.columns import Columns, compute_columns
from streamsig._transforms.recipe import Recipe
from streamsig._utils.extras import needs
from streamsig._utils.typing import Array, Names, Reals, SameTable, TableLike
from streamsig._windows.keys import window_keys
from streamsig._windows.queries import Queries
from streamsig.errors import InvalidValue

with needs("frames"):
    import narwhals as nw
    import pyarrow as pa

_BLOCK = 1 << 15


class KeyedStreams(NamedTuple):
    streams: Streams
    keys: SameTable  # of each row of features
    tally: Tally


def read_keyed(recipe: Recipe, table: TableLike) -> KeyedStreams:
    """The streams of a table, or of one part of an input, and whose each row of features is."""
    parts, tally, point_keys = read_points(table, recipe.layout)
    streams = from_parts(parts)
    if recipe.keyed_by_ticks:
        return KeyedStreams(streams, point_keys(), tally)
    if not recipe.windows:
        return KeyedStreams(streams, streams.keys, tally)
    return KeyedStreams(streams, keys_of_windows(recipe, streams), tally)


def keys_of_windows(recipe: Recipe, streams: Streams) -> SameTable:
    keys = window_keys(streams, recipe.windows[0])
    # A named window counts its own points, and several do not start together.
    own = ["n_points", "start"][: len(recipe.named)]
    return nw.from_native(keys).drop(own).to_native() if own else keys


def query_keys(queries: Queries, streams: Streams) -> SameTable:
    """The table that queries came in, or else one of their times."""
    if queries.table is not None:
        return queries.table.original
    origin = parts_of(streams).origin
    assert origin.type is not None
    return pa.table({str(origin.time[0]): time_column(queries.stamps, origin.type)})


def in_library(table: SameTable, library: nw.Implementation) -> SameTable:
    frame = nw.from_native(table, eager_only=True)
    if frame.implementation == library:
        return table
    if frame.implementation.is_pandas():
        # Other libraries have no index: its named levels become columns, and the rest goes.
        levels = [name for name in table.index.names if name is not None]
        frame = nw.maybe_reset_index(Frame(table, "at", levels).frame)
    return nw.from_arrow(frame.to_arrow(), backend=library).to_native()  # type: ignore[arg-type]


def library_of(table: SameTable) -> nw.Implementation:
    library: nw.Implementation = Frame(table, "the table").frame.implementation
    return library


def as_arrays(table: pa.Table) -> dict[str, Array]:
    return {name: np.asarray(table[name].to_numpy()) for name in table.column_names}


def feature_table(
    recipe: Recipe, streams: Streams, keys: SameTable, n_jobs: int | None = None
) -> SameTable:
    columns = compute_columns(recipe, streams, n_jobs=n_jobs)
    return with_columns(
        keys, recipe, streams.channels or (), columns, parts_of(streams).origin.type
    )


def with_columns(
    keys: SameTable, recipe: Recipe, channels: Names, columns: Columns, kind: TimeType | None
) -> SameTable:
    """The columns of `keys`, then the last ticks' times, the counts of points and the features."""
    added: dict[str, object] = {}
    if columns.last_times is not None and kind is not None:
        added["last_time"] = time_column(columns.masked_times(), kind)
    if recipe.named or columns.last_times is not None:
        names = [f"{prefix}n_points" for prefix in recipe.prefixes()]
        added |= dict(zip(names, columns.points.T, strict=True))
    return with_features(keys, columns.features, recipe.feature_names(channels), added)


def with_features(
    keys: SameTable, features: Reals, names: list[str], added: Mapping[str, object] | None = None
) -> SameTable:
    """The columns of `keys`, then those `added`, then a named one for each feature."""
    frame, added = nw.from_native(keys, eager_only=True), dict(added or {})
    every_name = [*frame.columns, *added, *names]
    if len(set(every_name)) < len(every_name):
        twice = Counter(every_name).most_common(1)[0][0]
        raise InvalidValue(
            f"two columns of the result would be named {twice!r}; rename the input's"
        )
    if frame.implementation.is_pandas():
        return _with_pandas(keys, features, names, pa.table(added))
    later = pa.table(added | dict(zip(names, _transposed(features), strict=True)))
    if isinstance(keys, pa.Table):
        fields = [*keys.schema, *later.schema]
        return pa.table([*keys.columns, *later.columns], schema=pa.schema(fields))
    parts = [frame, nw.from_native(in_library(later, frame.implementation), eager_only=True)]
    return nw.concat(parts, how="horizontal").to_native()


def _with_pandas(keys: SameTable, features: Reals, names: list[str], added: pa.Table) -> SameTable:
    """The features stay one block, which no version of pandas then copies."""
    import pandas as pd

    index = keys.index if len(keys) else None
    table = pd.DataFrame(features, index=index, columns=names, copy=False)
    earlier = [*keys.items(), *added.to_pandas(split_blocks=True).items()]
    if len(earlier) > 90:  # pandas warns of so many insertions
        return pd.concat([keys, added.to_pandas().set_axis(keys.index), table], axis=1)
    for position, (name, column) in enumerate(earlier):
        table.insert(position, name, column.array)
    return table


def _transposed(features: Reals) -> Reals:
    if features.flags.f_contiguous:
        return features.T
    columns = np.empty(features.shape[::-1], features.dtype)
    step = max(64, _BLOCK // len(columns))
    for start in range(0, len(features), step):  # NumPy's own transpose leaves the cache
        columns[:, start : start + step] = features[start : start + step].T
    return columns
