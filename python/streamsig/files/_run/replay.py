"""The rows of windows by the clock along one stream that has too many to hold, through a bank."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from streamsig._streams.container import Streams, parts_of, points_of
from streamsig._tables.arrow import with_column
from streamsig._time.stamps import Stamps, as_numbers, is_dated
from streamsig._transforms.columns import Columns, bank_columns, new_bank
from streamsig._transforms.recipe import Recipe
from streamsig._transforms.tables import with_columns
from streamsig._utils.typing import Ints
from streamsig._windows.keys import opening_column, opening_times
from streamsig._windows.rules import Trailing
from streamsig.errors import InvalidValue, TooLarge


def needs_replay(recipe: Recipe) -> bool:
    """Whether there is a row at each point that is more than the signature of one slice."""
    window = recipe.settings.window
    is_slice = isinstance(window, Trailing) and not window.exact and window.duration is not None
    return recipe.by_clock and not is_slice


class Replay:
    """Takes the parts of one stream in order. Its windows may keep `limit` bytes of points."""

    def __init__(self, recipe: Recipe, first: Streams, limit: int) -> None:
        stamps = parts_of(first).stamps
        self._recipe, self._channels, self._points = recipe, first.channels or (), 0
        self._start = None if stamps is None else stamps[:1]
        dated = stamps is not None and is_dated(stamps)
        self._bank, self._width = new_bank(recipe, self._channels, dated)
        self._bounded = [getattr(window, "duration", None) is not None for window in recipe.windows]
        self._most_points = limit // (8 * len(self._channels) + 16)

    def rows(self, part: Streams, stops: Ints, asked: Stamps | None = None) -> Columns:
        """Take in a part, with a row after so many of its points: at the last, or when `asked`."""
        stamps, windows = parts_of(part).stamps, len(self._recipe.windows)
        columns = bank_columns(
            len(stops), self._width, windows, float if stamps is None else stamps.dtype
        )
        assert columns.last_times is not None
        fault = self._bank.replay(
            np.ascontiguousarray(part.values, float),
            _clock(stamps),
            stops=stops,
            at=_clock(asked),
            rows=columns.features,
            points=columns.points,
            latest=columns.last_times.view(np.int64),
        )
        key = part.keys.select(self._recipe.layout.by).to_pylist() or "of all rows"
        if fault and fault[0] == "not positive":
            values = part.values[fault[1]].tolist()
            raise InvalidValue(
                f"the stream {key} has the point {values}, but Log needs positive values"
            )
        with np.errstate(over="ignore"):
            features = columns.features.astype(part.values.dtype, copy=False)
        if fault or not np.isfinite(features).all():
            raise InvalidValue(
                f"the stream {key} overflows; scale the values down or lower the depth"
            )
        if (
            most := columns.points[:, self._bounded].sum(axis=1).max(initial=0)
        ) > self._most_points:
            raise TooLarge(
                f"the windows have {most:,} points, more than the memory budget holds. Shorten "
                "them, or raise `memory`"
            )
        self._points += len(part.values)
        return columns._replace(features=features)

    def tables(self, part: Streams, keys: pa.Table, max_rows: int) -> Iterator[pa.Table]:
        """The rows at each point of a part, given the keys that it would have alone."""
        recipe, kind = self._recipe, parts_of(part).origin.type
        for first in range(0, len(keys), max_rows):
            own, piece = (
                keys.slice(first, max_rows),
                points_of(part, slice(first, first + max_rows)),
            )
            stops, stamps, earlier = (
                np.arange(1, len(own) + 1),
                parts_of(piece).stamps,
                self._points,
            )
            columns = self.rows(piece, stops)
            if not recipe.keyed_by_ticks:
                columns, points = columns._replace(last_times=None), columns.points[:, 0]
                mended: dict[str, object] = {
                    "n_points": points,
                    "start": earlier + stops - points,
                    "end": earlier + stops,
                }
                if stamps is not None and self._start is not None and kind is not None:
                    starts = opening_times(recipe.windows[0], self._start.repeat(len(own)), stamps)
                    mended = {
                        "n_points": points,
                        "start": opening_column(recipe.windows[0], starts, kind),
                    }
                for name in mended.keys() & own.column_names:
                    own = with_column(own, name, mended[name])
            yield with_columns(own, recipe, self._channels, columns, kind)


def _clock(stamps: Stamps | None) -> tuple[str, Stamps | None]:
    return ("-", None) if stamps is None else (stamps.dtype.kind, as_numbers(stamps).copy())
