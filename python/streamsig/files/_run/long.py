"""Features of one stream that is too long to hold, from its parts in order."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from streamsig._streams.container import Streams, parts_of, points_of, replaced
from streamsig._tables.arrow import with_column
from streamsig._transforms.embeddings import can_run
from streamsig._transforms.recipe import Recipe
from streamsig._transforms.tables import keys_of_windows, with_features
from streamsig._windows.rules import Slices, Sliding, Trailing, window_bounds
from streamsig.errors import TooLarge
from streamsig.files._run.replay import Replay, needs_replay


def can_take_parts(recipe: Recipe) -> bool:
    """Whether the features need no more than a stream's recent past and a running signature."""
    if not recipe.windows or needs_replay(recipe):
        return can_run(recipe.settings.embed)
    return isinstance(recipe.windows[0], Sliding | Trailing)


def whole(parts: Iterator[Streams], recipe: Recipe) -> pa.Table | None:
    """The one row of the stream, if it has any points."""
    replay, nowhere = None, np.empty(0, np.int64)
    for part in parts:
        replay = replay or Replay(recipe.with_window(Trailing(None)), part, limit=0)
        replay.rows(part, nowhere)
    if replay is None:
        return None
    columns = replay.rows(points_of(part, slice(0, 0)), np.zeros(1, np.int64))
    keys = with_column(part.keys, "n_points", columns.points[0])
    return with_features(keys, columns.features, recipe.feature_names(part.channels or ()))


def windows(
    parts: Iterator[Streams], recipe: Recipe, limit: int
) -> Iterator[tuple[Streams, pa.Table, Recipe]]:
    """Stretches of the stream, with the keys and the recipe of the windows that end in each."""
    window = recipe.windows[0]
    tail = None  # the points from where the next window may start
    origin = skip = 0  # the number of the first of them; points to pass over before that window
    for part in parts:
        seen = 0 if tail is None else len(tail.values)
        joined = part if tail is None else _joined(tail, part)
        count = len(joined.values)
        first = min(skip, count - 1)
        starts, stops = window_bounds(points_of(joined, slice(first, None)), window)[1:]
        fresh = (stops + first > seen) & (first == skip)
        starts, stops = starts[fresh] + first, stops[fresh] + first
        if len(starts):
            skip = int(starts[-1]) + getattr(window, "step", 0)
            listed = recipe.with_window(Slices(starts, stops))
            keys = keys_of_windows(listed, joined)
            if parts_of(joined).stamps is None:
                keys = with_column(
                    with_column(keys, "start", starts + origin), "end", stops + origin
                )
            yield joined, keys, listed
        first = min(skip, count - 1)
        tail = points_of(joined, slice(first, None))
        origin, skip = origin + first, skip - first
        if tail.values.nbytes > limit:
            raise TooLarge(
                f"a window has over {len(tail.values):,} points, more than the memory budget "
                "holds. Shorten it, or raise `memory`"
            )


def _joined(a: Streams, b: Streams) -> Streams:
    values, early, late = np.concat([a.values, b.values]), parts_of(a).stamps, parts_of(b).stamps
    stamps = None if early is None or late is None else np.concat([early, late])
    return replaced(b, values=values, offsets=np.array([0, len(values)]), stamps=stamps)
