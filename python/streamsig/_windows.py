"""Windows: rules for cutting streams into slices, each of which gets a row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from streamsig import _native
from streamsig._checks import as_integer, as_integer_tuple, as_seconds, check_memory, is_number
from streamsig._inputs import Batch, as_batch, as_streams
from streamsig._queries import locate
from streamsig._streams import Streams

NativeWindow: TypeAlias = tuple[str, Any, Any]

# The extension lists a slice for each row.
_BYTES_PER_ROW = 24


class Window:
    """The base of all windows: small immutable values that compare, print and pickle."""

    def _spec(self, x: Any, batch: Batch) -> NativeWindow:
        raise TypeError("window must be a Sliding, Expanding, Dyadic, Intervals or Trailing")

    def _keep_counts(self, *names: str) -> None:
        for name in names:
            object.__setattr__(self, name, as_integer(getattr(self, name), name, 1))


@dataclass(frozen=True)
class Sliding(Window):
    """The windows ``x[i : i + length]``, for ``i = 0, step, ...`` while they fit.

    Examples
    --------
    >>> import streamsig as ss
    >>> ss.signature([0, 1, 3, 6], 1, window=ss.Sliding(3)).tolist()
    [[3.0], [5.0]]
    """

    length: int
    step: int = 1

    def __post_init__(self) -> None:
        self._keep_counts("length", "step")

    def _spec(self, x: Any, batch: Batch) -> NativeWindow:
        return "sliding", self.length, self.step


@dataclass(frozen=True)
class Expanding(Window):
    """The windows ``x[: i + 1]``, for ``i = step, 2 * step, ...``.

    Examples
    --------
    >>> import streamsig as ss
    >>> ss.signature([0, 1, 3, 6], 1, window=ss.Expanding()).tolist()
    [[1.0], [3.0], [6.0]]
    """

    step: int = 1

    def __post_init__(self) -> None:
        self._keep_counts("step")

    def _spec(self, x: Any, batch: Batch) -> NativeWindow:
        return "expanding", self.step, None


@dataclass(frozen=True)
class Dyadic(Window):
    """The whole stream, its halves, its quarters and so on: ``2**levels - 1`` windows.

    Neighbors share their end point, so no increment is lost.

    Examples
    --------
    >>> import streamsig as ss
    >>> ss.signature([0, 1, 3, 6, 10], 1, window=ss.Dyadic(2)).tolist()
    [[10.0], [3.0], [7.0]]
    """

    levels: int

    def __post_init__(self) -> None:
        self._keep_counts("levels")

    def _spec(self, x: Any, batch: Batch) -> NativeWindow:
        return "dyadic", self.levels, None


@dataclass(frozen=True)
class Intervals(Window):
    """The windows ``x[start:stop]``, which must lie within every stream.

    Examples
    --------
    >>> import streamsig as ss
    >>> ss.signature([0, 1, 3, 6], 1, window=ss.Intervals([0, 2], [2, 4])).tolist()
    [[1.0], [3.0]]
    """

    starts: Sequence[int]
    stops: Sequence[int]

    def __post_init__(self) -> None:
        for name in ("starts", "stops"):
            object.__setattr__(self, name, as_integer_tuple(getattr(self, name), name))
        if len(self.starts) != len(self.stops):
            raise ValueError(f"there are {len(self.starts)} starts, but {len(self.stops)} stops")
        empty = np.flatnonzero(np.greater_equal(self.starts, self.stops))
        if empty.size:
            start, stop = self.starts[empty[0]], self.stops[empty[0]]
            raise ValueError(
                f"interval {empty[0]} runs from {start} to {stop}, so it has no points"
            )

    def _spec(self, x: Any, batch: Batch) -> NativeWindow:
        return "intervals", self.starts, self.stops


@dataclass(frozen=True, eq=False)
class Trailing(Window):
    """Windows by the clock: from the point in force `duration` ago, up to each point.

    Parameters
    ----------
    duration : str, timedelta, float or None
        Such as ``"90s"``; ``None`` takes all history. A number is in seconds, or in the unit of
        numeric times, or in steps if there are no times. Text and timedeltas read numeric times
        as seconds.
    at : table, optional
        Queries, with the streams' ``by`` and ``time`` columns. Then there is one row for each, in
        order, which counts back from the query's time and uses strictly earlier points. With none,
        the row is zero.

    Examples
    --------
    >>> import streamsig as ss
    >>> ticks = ss.Streams([0, 1, 3, 6], [0, 4], times=[0, 10, 11, 12])
    >>> ss.signature(ticks, 1, window=ss.Trailing(2)).tolist()
    [[0.0], [1.0], [3.0], [5.0]]
    """

    duration: Any
    at: Any = None

    def __post_init__(self) -> None:
        as_seconds(self.duration)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Trailing):
            return NotImplemented
        return as_seconds(self.duration) == as_seconds(other.duration) and _same(self.at, other.at)

    def __hash__(self) -> int:
        return hash(as_seconds(self.duration))

    def __repr__(self) -> str:
        at = f", at=<{type(self.at).__name__}>" if self.at is not None else ""
        return f"Trailing(duration={self.duration!r}{at})"

    def _spec(self, x: Any, batch: Batch) -> NativeWindow:
        if batch.native[3] is None and not (self.duration is None or is_number(self.duration)):
            raise ValueError(
                f"{self!r} needs times, but x has none; pass Streams with times, or a number of "
                "steps as the duration"
            )
        queries = None
        if self.at is not None:
            queries = tuple(map(np.ascontiguousarray, locate(as_streams(x), self.at)))
        return "trailing", as_seconds(self.duration), queries


def _same(a: Any, b: Any) -> bool:
    if a is b or type(a) is not type(b):
        return a is b
    if isinstance(a, Mapping):
        return a.keys() == b.keys() and all(_same(a[key], b[key]) for key in a)
    return bool(a.equals(b)) if hasattr(a, "equals") else np.array_equal(a, b)


def as_window(window: Any) -> Window:
    if not isinstance(window, Window):
        raise TypeError(f"window must be a window, such as Sliding(10), not {window!r}")
    return window


def plan_rows(x: Any, batch: Batch, window: Any) -> tuple[NativeWindow, tuple[int, ...]]:
    """The window as the extension takes it, and the leading axes of the result."""
    spec = as_window(window)._spec(x, batch)
    rows, per_stream = _native.window_count(batch.native, spec, batch.points or 0)
    check_memory(rows * _BYTES_PER_ROW, f"listing {rows:,} windows")
    return spec, (rows,) if batch.points is None else (*batch.shape, per_stream)


def window_bounds(
    streams: Streams, window: Window
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]:
    """Each row's stream (-1 if it has no points), first point, and one past its last."""
    batch = as_batch(streams)
    return _native.window_bounds(batch.native, plan_rows(streams, batch, window)[0])
