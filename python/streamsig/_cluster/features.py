"""The features of a long Dask dataframe."""

from functools import partial
from typing import Any

import dask.dataframe as dd
import narwhals as nw
import numpy as np
import pandas as pd
from dask.delayed import delayed

from streamsig._cluster.tables import LongTable, read_partition, with_typed_dates
from streamsig._streams.container import Streams, parts_of
from streamsig._streams.layout import Layout
from streamsig._streams.tally import Tally
from streamsig._transforms.columns import Columns, compute_columns
from streamsig._transforms.recipe import Recipe
from streamsig._transforms.tables import (
    feature_table,
    in_library,
    query_keys,
    read_keyed,
    with_columns,
)
from streamsig._utils.typing import Ints
from streamsig._windows.queries import Queries, read_queries
from streamsig.errors import InvalidType


def feature_frame(recipe: Recipe, ticks: Any, at: Any = None) -> dd.DataFrame:
    """A lazy table of keys and features or, in one partition, of the labels `at` and theirs."""
    if not isinstance(ticks, dd.DataFrame):
        raise InvalidType(f"ticks must be a table, not a Dask {type(ticks).__name__}")
    table = LongTable(ticks, recipe.layout)
    frame: dd.DataFrame
    if at is None:
        work = partial(_of_partition, recipe)
        meta = work(table.no_rows, table.layout)[0]
        parts = table.map(partial(work, meta=meta), recipe.horizons()[0])
        frame = dd.from_delayed(parts, meta, verify_meta=False)
        return frame
    recipe, nothing = recipe.asked("`at`"), table.no_streams
    labels = at.compute() if isinstance(at, dd.DataFrame) else at
    keys = in_library(query_keys(read_queries(nothing, labels), nothing), nw.Implementation.PANDAS)
    labels = delayed(keys, traverse=False)
    parts = table.map(partial(_of_labels, recipe), recipe.horizons()[0], labels)
    meta = _gathered(recipe, nothing, keys.iloc[:0], [])
    whole = delayed(partial(_gathered, recipe, nothing))(labels, parts)
    frame = dd.from_delayed([whole], meta, verify_meta=False)
    return frame


def _of_partition(
    recipe: Recipe, frame: pd.DataFrame, layout: Layout, meta: pd.DataFrame | None = None
) -> tuple[pd.DataFrame, Tally]:
    streams, keys, tally = read_keyed(recipe._replace(layout=layout), frame)
    if meta is not None and not len(streams):
        return meta, tally
    if "stream" in keys and "stream" not in [*layout.by, *layout.time]:
        keys = keys.drop(columns="stream")  # it counts within this partition only
    table = feature_table(recipe, streams, keys)
    times = table.columns.intersection(["start", "end", "last_time"])
    return with_typed_dates(table, [name for name in times if name not in layout.by]), tally


def _of_labels(
    recipe: Recipe, frame: pd.DataFrame, labels: pd.DataFrame, layout: Layout
) -> tuple[tuple[Ints, Columns], Tally]:
    """The positions of the labels whose keys are in a partition, and their rows."""
    streams, tally = read_partition(frame, layout)
    queries = read_queries(streams, labels)
    own = np.flatnonzero(queries.streams >= 0)
    columns = compute_columns(recipe, streams, Queries(queries.streams[own], queries.stamps[own]))
    return (own, columns), tally


def _gathered(
    recipe: Recipe, nothing: Streams, labels: pd.DataFrame, parts: list[tuple[Ints, Columns]]
) -> pd.DataFrame:
    like = compute_columns(recipe, nothing, read_queries(nothing, labels.iloc[:0]))
    columns = Columns.zeros(len(labels), like)
    for rows, part in parts:
        columns.put(rows, part)
    kind = parts_of(nothing).origin.type
    return with_columns(labels, recipe, nothing.channels or (), columns, kind)
