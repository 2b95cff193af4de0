"""Features of one stream that is too long to hold, from its parts in order."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

import streamsig as ss
from streamsig._embeddings import resolve
from streamsig._recipe import Recipe, feature_table
from streamsig._windows import window_bounds
from streamsig.files._chunks import Slices, with_column

Parts = Iterator[ss.Streams]


def can_take_parts(recipe: Recipe) -> bool:
    """Whether the features need no more than a stream's recent past and a running signature."""
    window = recipe.window
    if window is None:
        return ss.CumSum() not in recipe.embed[1:]
    if isinstance(window, ss.Trailing):
        return window.duration is not None
    return isinstance(window, ss.Sliding)


def whole(parts: Parts, recipe: Recipe) -> pa.Table | None:
    """The one row of the stream, if it has any points."""
    running, points = None, 0
    for part in parts:
        channels = part.channels or ()
        running = running or ss.RunningSignature(channels, recipe.depth, embed=recipe.embed)
        running.update(part.values, part._stamps)
        points += len(part.values)
    if running is None:
        return None
    row = running.value
    if recipe.log:
        row = ss.algebra.log(row, len(resolve(recipe.embed, channels)[1]), basis=recipe.basis)
    keys = with_column(part.keys, "n_points", [points])
    return feature_table(keys, row[None].astype(part.values.dtype), recipe.names(channels))


def windows(
    parts: Parts, recipe: Recipe, limit: int
) -> Iterator[tuple[ss.Streams, pa.Table, Recipe]]:
    """Stretches of the stream, with the keys and the recipe of the windows that end in each."""
    window = recipe.window
    tail = None  # the points that later windows reach back to
    origin = skip = 0  # the number of the first of them; the windows' next start, counted from it
    for part in parts:
        seen = 0 if tail is None else len(tail.values)
        joined = part if tail is None else _joined(tail, part)
        count = len(joined.values)
        if isinstance(window, ss.Sliding):
            starts = np.arange(skip, count - window.length + 1, window.step)
            stops, next_start = starts + window.length, skip + len(starts) * window.step
        else:
            starts, stops = (bounds[seen:] for bounds in window_bounds(joined, window)[1:])
            next_start = starts[-1]
        if len(starts):
            listed = Slices(starts, stops)
            keys = ss.window_keys(joined, listed)
            if joined._stamps is None:
                keys = with_column(
                    with_column(keys, "start", starts + origin), "end", stops + origin
                )
            yield joined, keys, replace(recipe, window=listed)
        first = min(next_start, count - 1)
        tail = _like(
            joined,
            joined.values[first:],
            None if joined._stamps is None else joined._stamps[first:],
        )
        origin, skip = origin + first, next_start - first
        if tail.values.nbytes > limit:
            raise MemoryError(
                f"a window has over {len(tail.values):,} points, more than the memory budget "
                "holds. Shorten it, or raise --memory"
            )


def _joined(a: ss.Streams, b: ss.Streams) -> ss.Streams:
    stamps = None if a._stamps is None or b._stamps is None else np.concat([a._stamps, b._stamps])
    return _like(b, np.concat([a.values, b.values]), stamps)


def _like(model: ss.Streams, values: NDArray[Any], stamps: NDArray[Any] | None) -> ss.Streams:
    offsets = np.array([0, len(values)])
    return ss.Streams._trusted(
        values, offsets, model.channels, stamps, model.keys, source=model._source
    )
