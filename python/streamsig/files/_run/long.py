"""Features of one stream that is too long to hold, from its parts in order."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from streamsig._streams.container import Streams, parts_of, points_of, replaced
from streamsig._tables.arrow import with_column
from streamsig._transforms.embeddings import CumSum
from streamsig._transforms.names import names_for
from streamsig._transforms.running import RunningSignature
from streamsig._transforms.settings import Settings
from streamsig._transforms.tables import with_features
from streamsig._utils.typing import Reals
from streamsig._windows.keys import window_keys
from streamsig._windows.rules import Slices, Sliding, Trailing, window_bounds
from streamsig.algebra import log
from streamsig.errors import TooLarge


def can_take_parts(settings: Settings) -> bool:
    """Whether the features need no more than a stream's recent past and a running signature."""
    window = settings.window
    if window is None:
        return CumSum() not in settings.embed[1:]
    if isinstance(window, Trailing):
        return window.duration is not None
    return isinstance(window, Sliding)


def whole(parts: Iterator[Streams], settings: Settings) -> pa.Table | None:
    """The one row of the stream, if it has any points."""
    running, points = None, 0
    for part in parts:
        channels = part.channels or ()
        running = running or RunningSignature(channels, settings.depth, embed=settings.embed)
        running.update(part.values, parts_of(part).stamps)
        points += len(part.values)
    if running is None:
        return None
    row: Reals = running.value
    if settings.basis is not None:
        row = log(row, len(settings.letters(channels)), basis=settings.basis)
    keys = with_column(part.keys, "n_points", [points])
    return with_features(keys, row[None].astype(part.values.dtype), names_for(settings, channels))


def windows(
    parts: Iterator[Streams], settings: Settings, limit: int
) -> Iterator[tuple[Streams, pa.Table, Settings]]:
    """Stretches of the stream, with the keys and the settings of the windows that end in each."""
    window = settings.window
    assert window is not None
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
            listed = Slices(starts, stops)
            keys = window_keys(joined, listed)
            if parts_of(joined).stamps is None:
                keys = with_column(
                    with_column(keys, "start", starts + origin), "end", stops + origin
                )
            yield joined, keys, settings._replace(window=listed)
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
