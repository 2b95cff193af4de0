"""Signatures and expected signatures that are updated as data arrives."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from streamsig import _native
from streamsig._stored.state import State, Stored
from streamsig._streams.batch import Batch, StreamsLike, as_batch, as_streams
from streamsig._streams.channels import (
    ChannelOrder,
    as_channel_names,
    as_channels,
    channel_count,
    column_names,
    point_names,
)
from streamsig._streams.container import replaced
from streamsig._time.durations import as_seconds
from streamsig._time.stamps import (
    Clock,
    as_numbers,
    as_stamps,
    check_clocks,
    check_duration,
    check_unit,
    has_zone,
    is_dated,
    kind_of,
)
from streamsig._transforms.embeddings import (
    Embed,
    Embedding,
    as_chain,
    resolve,
    uses_time_unit,
    uses_times,
)
from streamsig._transforms.settings import Settings
from streamsig._utils.arrays import as_floats
from streamsig._utils.checks import as_flag, as_integer, checking, is_number
from streamsig._utils.threads import as_jobs
from streamsig._utils.typing import Array, Duration, Floats, Reals
from streamsig._windows.rules import Fading, Trailing, on_clock
from streamsig.errors import InvalidType, InvalidValue


class RunningSignature(Stored, _native.Running):
    """The signature of a stream that is still arriving: of all of it, or of a trailing part.

    ``update(points, times=None)`` adds one point or several; if any is refused, none is added.
    ``value`` equals `signature` of the points covered at the latest one, and ``reset()`` forgets
    them. For many streams at once, see `FeatureSet.live`.

    Parameters
    ----------
    channels : int or sequence of str
        Points that have names, such as the rows of a table, are matched by name.
    depth, embed
        As for `signature`. `CumSum`, if used, must come first.
    length : int, optional
        Cover only the last so many points.
    duration : str, timedelta or float, optional
        Cover only what `Trailing` would.
    exact : bool
        As for `Trailing`.
    half_life : str, timedelta or float, optional
        Fade as `Fading` would.
    time_unit : {"s", "ms", "us", "ns"}, optional
        What numeric times count from 1970. They then behave as time stamps do.

    Examples
    --------
    >>> import streamsig as ss
    >>> running = ss.RunningSignature(1, 2, length=2)
    >>> for price in (10.0, 11.0, 14.0):
    ...     running.update([price])
    >>> running.value
    array([3. , 4.5])
    """

    def __init__(
        self,
        channels: int | Iterable[str],
        depth: int,
        *,
        embed: Embed = (),
        length: int | None = None,
        duration: Duration | None = None,
        exact: bool = False,
        half_life: Duration | None = None,
        time_unit: str | None = None,
    ) -> None:
        self.exact, self.half_life = as_flag(exact, "exact"), half_life
        if (length is not None) + (duration is not None or self.exact) + (
            half_life is not None
        ) > 1:
            raise InvalidValue(
                "pass just one of length, duration (which may be exact) and half_life"
            )
        self.channels, self.depth = as_channels(channels), as_integer(depth, "depth", 1)
        self.embed, self.duration = as_chain(embed), duration
        self.length = None if length is None else as_integer(length, "length", 1)
        check_unit(time_unit)
        self.time_unit, self._order = time_unit, ChannelOrder(self.channels)
        self._span = span = duration if half_life is None else half_life
        self._needs_stamps = time_unit is not None or not (span is None or is_number(span))
        window = Trailing(duration, exact=exact) if half_life is None else Fading(half_life)
        self._start(
            channels=channel_count(self.channels),
            depth=self.depth,
            chain=resolve(self.embed, self.channels)[0],
            window=(
                on_clock(window, dated=True)
                if self.length is None
                else _native.Window.sliding(length=self.length, step=1)
            ),
            needs_stamps=self._needs_stamps,
        )

    def _read(self, points: ArrayLike, times: Any) -> tuple[Floats, str, Array | None, bool | None]:
        """For `update`: the points, the kind of their clock, the clock, and if it has a zone."""
        width = channel_count(self.channels)
        values = self._named_points(points).astype(float, copy=False)
        if values.ndim > 2 or (values.shape[-1:] != (width,) and (width > 1 or values.ndim > 1)):
            raise InvalidValue(
                f"points must have shape ({width},) or (points, {width}), not {values.shape}"
            )
        if times is None:
            if self._needs_stamps:
                raise InvalidValue(f"{self!r} needs times; pass them to update")
            return values, "-", None, None
        return values, *self._clock(times if np.iterable(times) else [times], "times")

    def _clock(self, times: Any, name: str) -> tuple[str, Array, bool | None]:
        stamps = as_stamps(times, name, self.time_unit)
        check_duration(self._span, is_dated(stamps))
        if (missing := ~np.isfinite(stamps)).any():
            raise InvalidValue(f"{name} is {stamps[missing][0]} at point {missing.argmax()}")
        is_written = len(stamps) and stamps.dtype.kind == "M" and self.time_unit is None
        zoned, kind = has_zone(times) if is_written else None, kind_of(stamps)
        check_clocks(Clock(name, kind, zoned), Clock("earlier points", kind, self._zoned))
        return stamps.dtype.kind, as_numbers(stamps), zoned

    def value_at(self, time: Any) -> Floats:
        """The row at a time, from strictly earlier points: what a window's ``at`` gives for it.

        Between ticks, a trailing window moves on and a fading one fades. Reading changes no later
        value. The time cannot be before the latest point's, nor, with `length`, equal to it.

        Examples
        --------
        >>> import streamsig as ss
        >>> running = ss.RunningSignature(1, 1, duration=60)
        >>> running.update([10.0, 11.0, 14.0], times=[0, 30, 50])
        >>> running.value, running.value_at(95), running.value_at(50)
        (array([4.]), array([3.]), array([1.]))
        """
        return self._value_at(*self._clock([time], "time")[:2])

    def _named_points(self, points: Any) -> Reals:
        if isinstance(points, Mapping):
            columns = [as_floats(column, f"points[{key!r}]") for key, column in points.items()]
            with checking("points"):
                return self._order.match(
                    np.stack(columns, axis=-1), as_channel_names(points), "points"
                )
        if type(points) in (list, tuple) and points and point_names(points[0]):
            return np.stack([self._named_points(point) for point in points])
        values = as_floats(points, "points")
        # A Series of one channel is many points, whatever its index holds.
        is_point = values.ndim == 1 and (len(values) == 1 or channel_count(self.channels) > 1)
        return self._order.match(
            values, point_names(points) if is_point else column_names(points), "points"
        )

    def _settings(self) -> State:
        names = (
            "channels",
            "depth",
            "embed",
            "length",
            "duration",
            "exact",
            "half_life",
            "time_unit",
        )
        return {name: getattr(self, name) for name in names}

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (1, 1), self.__getstate__()

    def _stored_state(self) -> State:
        seen = {"order": self._order, "zoned": self._zoned}
        return {"settings": self._settings(), **seen, **self._history()}

    def _restore_state(self, state: State) -> None:
        settings = state.pop("settings")
        if settings.pop("numbers_are_seconds", False):
            settings["duration"] = as_seconds(settings["duration"])
        RunningSignature.__init__(self, **settings)
        self._order, self._zoned = state.pop("order", self._order), state.pop("zoned", None)
        self._resume(state)

    def __repr__(self) -> str:
        given = (
            f"{k}={v!r}" for k, v in self._settings().items() if v is not None and v is not False
        )
        return f"RunningSignature({', '.join(given)})"


class RunningExpectedSignature(Stored):
    """The mean signature of the streams seen so far. Two merge, so work can be shared out.

    Parameters
    ----------
    channels : int or sequence of str
        With names, named streams are matched by name.
    depth, embed
        As for `signature`.

    Attributes
    ----------
    count : int
        The number of streams so far.

    Examples
    --------
    >>> import streamsig as ss
    >>> mean = ss.RunningExpectedSignature(1, 2).update([[[0], [1]], [[0], [3]]])
    >>> mean.value, mean.standard_error
    (array([2. , 2.5]), array([1., 2.]))
    """

    _times: str | None = None

    def __init__(self, channels: int | Iterable[str], depth: int, *, embed: Embed = ()) -> None:
        self.channels, self.depth = as_channels(channels), as_integer(depth, "depth", 1)
        self.embed = as_chain(embed)
        self._order = ChannelOrder(self.channels)
        width = self._plan().width
        # The count, the mean, and the sum of squared deviations from it.
        self._moments = (0.0, np.zeros(width), np.zeros(width))

    def _plan(self) -> _native.Transform:
        return Settings.of(self.depth, embed=self.embed).plan(self.channels)

    def update(self, x: StreamsLike, *, n_jobs: int | None = None) -> Self:
        """Take in one stream or a batch. If it is refused, nothing changes."""
        batch = as_batch(x)
        if batch.names is not None and batch.names != self._order.first(batch.names):
            streams = as_streams(x)
            values = self._order.match(streams.values, batch.names, "x")
            batch = as_batch(replaced(streams, values=values))
        if batch.points == 1 and batch.has_single_points():
            Settings.of(1, embed=self.embed).refuse_single_points(batch.names or self.channels, "x")
        moments = self._plan().moments(batch, weights=None, n_jobs=as_jobs(n_jobs))
        return self._add(moments, _kind_of_times(batch, self.embed), "x")

    def _add(self, moments: tuple[float, Floats, Floats], times: str | None, name: str) -> Self:
        if not moments[0]:
            return self
        if times and self._times not in (None, times):
            raise InvalidValue(
                f"the streams of {name} have {times}, but those so far had {self._times}, so their "
                "time channels would differ in meaning. Give all of them times of one kind"
            )
        self._moments = _native.merge_moments(self._moments, moments)
        self._times = self._times or times
        return self

    def merge(self, other: "RunningExpectedSignature") -> Self:
        """Take in the streams that `other`, which has the same settings, has seen."""
        if not isinstance(other, RunningExpectedSignature):
            raise InvalidType(
                f"other must be a RunningExpectedSignature, not {type(other).__name__}"
            )
        for name in ("channels", "depth", "embed"):
            own, theirs = getattr(self, name), getattr(other, name)
            if own != theirs:
                raise InvalidValue(f"cannot merge {name}={theirs!r} into {name}={own!r}")
        if (theirs := other._order.seen) and (own := self._order.first(theirs)) != theirs:
            raise InvalidValue(f"cannot merge the columns {theirs} into {own}; name the channels")
        return self._add(other._moments, other._times, "other")

    @property
    def count(self) -> int:
        return int(self._moments[0])

    @property
    def value(self) -> Floats:
        """The expected signature."""
        if not self.count:
            raise InvalidValue("there is no mean yet; call update with some streams first")
        return self._moments[1].copy()

    @property
    def standard_error(self) -> Floats:
        """The standard error of each term of `value`, for independent streams."""
        count, _, squares = self._moments
        if count < 2:
            raise InvalidValue(f"a standard error needs two streams, but there are {self.count}")
        if not np.isfinite(squares).all():
            raise InvalidValue("the variance overflows; scale the values down or lower the depth")
        return np.sqrt(squares / (count * (count - 1)))

    def __repr__(self) -> str:
        settings = f"channels={self.channels!r}, depth={self.depth}, embed={self.embed!r}"
        return f"<RunningExpectedSignature({settings}) of {self.count:,} streams>"


def _kind_of_times(batch: Batch, chain: tuple[Embedding, ...]) -> str | None:
    """As much about the streams' times as their features depend on."""
    if not uses_times(chain):
        return None
    return batch.kind_of_times() if batch.clock is None or uses_time_unit(chain) else "times"


def running_mean(
    settings: Settings, x: StreamsLike, n_jobs: int | None = None
) -> RunningExpectedSignature:
    """The expected signature of `x`, in a form that merges with others."""
    batch = as_batch(x)
    mean = RunningExpectedSignature(
        batch.names or batch.channels, settings.depth, embed=settings.embed
    )
    return mean.update(x, n_jobs=n_jobs)
