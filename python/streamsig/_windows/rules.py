"""Windows: rules for cutting streams into slices, each of which gets a row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from streamsig import _native
from streamsig._stored.state import Stored
from streamsig._streams.batch import Batch, StreamsLike, as_batch, as_streams
from streamsig._streams.container import Streams
from streamsig._time.durations import as_seconds
from streamsig._time.stamps import check_duration
from streamsig._utils.checks import as_flag, as_integer, as_integer_tuple, is_number
from streamsig._utils.memory import check_memory
from streamsig._utils.typing import Duration, Ints, TableLike
from streamsig._windows.queries import locate, read_queries
from streamsig.errors import InvalidType, InvalidValue

# The extension lists a slice for each row.
_BYTES_PER_ROW = 24
# With the bounds of that slice, and the keys that are made of them.
_BYTES_PER_KEY = 120


class Window(Stored):
    """The base of all windows: small immutable values that compare, print and pickle."""

    # Its name on command lines and in files, which never changes.
    kind: ClassVar[str]

    def _as_native(self, x: StreamsLike, batch: Batch) -> _native.Window:
        """The window as the extension takes it, which has a constructor of the same name."""
        native: _native.Window = getattr(_native.Window, self.kind)(**vars(self))
        return native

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
    kind = "sliding"

    def __post_init__(self) -> None:
        self._keep_counts("length", "step")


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
    kind = "expanding"

    def __post_init__(self) -> None:
        self._keep_counts("step")


@dataclass(frozen=True)
class Blocks(Window):
    """The windows ``x[i : i + steps + 1]``, for ``i = 0, steps, ...``. The last may be shorter.

    Neighbors share their end point, so each increment is in exactly one window.

    Examples
    --------
    >>> import streamsig as ss
    >>> ss.signature([0, 1, 3, 6, 10, 15], 1, window=ss.Blocks(2)).tolist()
    [[3.0], [7.0], [5.0]]
    """

    steps: int
    kind = "blocks"

    def __post_init__(self) -> None:
        self._keep_counts("steps")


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
    kind = "dyadic"

    def __post_init__(self) -> None:
        self._keep_counts("levels")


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
    kind = "intervals"

    def __post_init__(self) -> None:
        for name in ("starts", "stops"):
            object.__setattr__(self, name, as_integer_tuple(getattr(self, name), name))
        if len(self.starts) != len(self.stops):
            raise InvalidValue(f"there are {len(self.starts)} starts, but {len(self.stops)} stops")
        for i, (start, stop) in enumerate(zip(self.starts, self.stops, strict=True)):
            if start >= stop:
                raise InvalidValue(f"interval {i} runs from {start} to {stop}, so it has no points")


class ClockWindow(Window):
    """A window with a row at each point or, given the queries `at`, at each of those."""

    at: TableLike | ArrayLike | None

    @property
    def _span(self) -> Duration | None:
        """The length of time that sets it."""
        raise NotImplementedError

    def _without_queries(self) -> _native.Window:
        raise NotImplementedError

    def _identity(self) -> tuple[object, ...]:
        return self.kind, as_seconds(self._span), getattr(self, "exact", False)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ClockWindow):
            return NotImplemented
        return self._identity() == other._identity() and _same(self.at, other.at)

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        at = f", at=<{type(self.at).__name__}>" if self.at is not None else ""
        exact = ", exact=True" if getattr(self, "exact", False) else ""
        return f"{type(self).__name__}({next(iter(vars(self)))}={self._span!r}{at}{exact})"

    def _as_native(self, x: StreamsLike, batch: Batch) -> _native.Window:
        if batch.clock is None and not (self._span is None or is_number(self._span)):
            raise InvalidValue(
                f"{self!r} needs times, but x has none; pass Streams with times, or a number of "
                "steps as the duration"
            )
        native = on_clock(self, dated=batch.clock is None or batch.clock.dtype.kind == "i")
        if self.at is None:
            return native
        streams = as_streams(x)
        owners, times = locate(streams, read_queries(streams, self.at))
        return native.at(streams=owners, times=times)


@dataclass(frozen=True, eq=False, repr=False)
class Trailing(ClockWindow):
    """Windows by the clock: from the point in force `duration` ago, up to each point.

    Parameters
    ----------
    duration : str, timedelta, float or None
        Such as ``"90s"``; ``None`` takes all history. A number is in seconds, or in the unit of
        numeric times, or in steps if there are no times. Text and timedeltas need time stamps, or
        numeric times with a ``time_unit``.
    at : table, optional
        Queries, with the streams' ``by`` and ``time`` columns. Then there is one row for each, in
        order, which counts back from the query's time and uses strictly earlier points. With none,
        the row is zero.
    exact : bool
        Run the path from exactly `duration` before the row's time to that time. It starts with the
        value then in force, unless the stream starts later, and ends by holding the latest value.
        That changes only what a time channel sees.

    Examples
    --------
    >>> import streamsig as ss
    >>> ticks = ss.Streams([0, 1, 3, 6], [0, 4], times=[0, 10, 11, 12])
    >>> ss.signature(ticks, 1, window=ss.Trailing(2)).tolist()
    [[0.0], [1.0], [3.0], [5.0]]
    """

    duration: Duration | None
    at: TableLike | ArrayLike | None = None
    exact: bool = False
    kind = "trailing"

    def __post_init__(self) -> None:
        as_seconds(self.duration)
        object.__setattr__(self, "exact", as_flag(self.exact, "exact"))

    @property
    def _span(self) -> Duration | None:
        return self.duration

    def _without_queries(self) -> _native.Window:
        return _native.Window.trailing(duration=as_seconds(self.duration), exact=self.exact)


@dataclass(frozen=True, eq=False, repr=False)
class Fading(ClockWindow):
    """All history, with each step first multiplied by ``2 ** -(age / half_life)``.

    A step's age runs from its end to the row's time. Embeddings see the weighted steps, so those
    that need a start or an end are refused: for a time channel, use ``Time(normalize=False)``.

    Parameters
    ----------
    half_life : str, timedelta or float
    at : table, optional
        As the ``duration`` and ``at`` of `Trailing`.

    References
    ----------
    Abi Jaber and Sotnikov, "Exponentially fading memory signature", 2025.

    Examples
    --------
    >>> import streamsig as ss
    >>> ticks = ss.Streams([0, 8, 8, 9], [0, 4], times=[0, 10, 20, 30])
    >>> ss.signature(ticks, 1, window=ss.Fading(10)).tolist()
    [[0.0], [8.0], [4.0], [3.0]]
    """

    half_life: Duration
    at: TableLike | ArrayLike | None = None
    kind = "fading"

    def __post_init__(self) -> None:
        if as_seconds(self.half_life, "half_life") is None:
            raise InvalidType("half_life cannot be None; for all history, use Trailing(None)")

    @property
    def _span(self) -> Duration | None:
        return self.half_life

    def _without_queries(self) -> _native.Window:
        return _native.Window.fading(half_life=as_seconds(self.half_life) or 0.0)


def on_clock(window: ClockWindow, dated: bool) -> _native.Window:
    """The window without its queries, for times that are stamps or else plain numbers."""
    check_duration(window._span, dated)
    return window._without_queries()


@dataclass(frozen=True, eq=False)
class Slices(Window):
    """`Intervals` that are known to be valid, and too many to check one by one."""

    starts: Ints
    stops: Ints

    def _as_native(self, x: StreamsLike, batch: Batch) -> _native.Window:
        return _native.Window.intervals(starts=self.starts.tolist(), stops=self.stops.tolist())


WINDOWS: dict[str, type[Window]] = {
    window.kind: window
    for window in [*Window.__subclasses__(), *ClockWindow.__subclasses__()]
    if hasattr(window, "kind")
}


def _same(a: Any, b: Any) -> bool:
    if a is b or type(a) is not type(b):
        return a is b
    if isinstance(a, Mapping):
        return a.keys() == b.keys() and all(_same(a[key], b[key]) for key in a)
    return bool(a.equals(b)) if hasattr(a, "equals") else np.array_equal(a, b)


def as_window(window: object) -> Window:
    if not isinstance(window, Window) or type(window) is Window:
        raise InvalidType(f"window must be a window, such as Sliding(10), not {window!r}")
    return window


def plan_rows(
    x: StreamsLike, batch: Batch, window: Window | None
) -> tuple[_native.Window | None, tuple[int, ...]]:
    """The window as the extension takes it, and the leading axes of the result."""
    if window is None:
        return None, batch.shape
    native = window._as_native(x, batch)
    rows = native.count(batch)
    check_memory(rows * _BYTES_PER_ROW, "listing so many windows")
    if batch.points is None:
        return native, (rows,)
    return native, (*batch.shape, native.count_in(batch.points))


def window_bounds(streams: Streams, window: Window) -> tuple[Ints, Ints, Ints]:
    """Each row's stream (-1 if it has no points), first point, and one past its last."""
    batch = as_batch(streams)
    native = plan_rows(streams, batch, as_window(window))[0]
    assert native is not None
    rows = native.count(batch)
    check_memory(rows * _BYTES_PER_KEY, f"describing {rows:,} windows")
    return native.bounds(batch)
