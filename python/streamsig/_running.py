"""Signatures and expected signatures that are updated as data arrives."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from streamsig import _native, _times
from streamsig._arrays import as_floats
from streamsig._checks import as_integer, as_seconds, is_number
from streamsig._embeddings import Embed, Names, as_chain, resolve
from streamsig._inputs import as_batch, as_streams
from streamsig._names import as_channels
from streamsig._plans import cached_transform
from streamsig._streams import Streams
from streamsig._threads import as_jobs

# The parts of `_native.Running._stored`, as they are named in a pickle.
_STORED = ("points", "timed", "stamps", "signature", "sums")


def _count(channels: int | Names) -> int:
    return channels if isinstance(channels, int) else len(channels)


class RunningSignature(_native.Running):
    """The signature of a stream that is still arriving: of all of it, or of a trailing part.

    ``update(points, times=None)`` adds one point or several; if any is refused, none is added.
    ``value`` equals `signature` of the points covered, and ``reset()`` forgets them.

    Parameters
    ----------
    channels : int or sequence of str
    depth, embed
        As for `signature`. `CumSum`, if used, must come first.
    length : int, optional
        Cover only the last so many points.
    duration : str, timedelta or float, optional
        Cover only what `Trailing` would.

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
        duration: Any = None,
    ) -> None:
        if length is not None and duration is not None:
            raise ValueError("pass length or duration, not both")
        self.channels, self.depth = as_channels(channels), as_integer(depth, "depth", 1)
        self.embed, self.duration = as_chain(embed), duration
        self.length = None if length is None else as_integer(length, "length", 1)
        self._needs_times = not (duration is None or is_number(duration))
        shape, chain = (_count(self.channels), self.depth), resolve(self.embed, self.channels)[0]
        self._start(shape, chain, self.length, as_seconds(duration), self._needs_times)

    def _read(self, points: Any, times: Any) -> tuple[NDArray[Any], str, Any]:
        """For `update`: the points, the kind of their clock, and the clock."""
        values, width = as_floats(points, "points").astype(float, copy=False), _count(self.channels)
        if values.ndim > 2 or (values.shape[-1:] != (width,) and (width > 1 or values.ndim > 1)):
            raise ValueError(
                f"points must have shape ({width},) or (points, {width}), not {values.shape}"
            )
        if times is None:
            if self._needs_times:
                raise ValueError(f"duration={self.duration!r} needs times; pass them to update")
            return values, "-", None
        stamps = _times.as_stamps(times if np.ndim(times) else [times], "times")
        if (missing := ~np.isfinite(stamps)).any():
            raise ValueError(f"times is {stamps[missing][0]} at point {missing.argmax()}")
        return values, stamps.dtype.kind, _times.as_numbers(stamps)

    def _settings(self) -> dict[str, Any]:
        names = ("channels", "depth", "embed", "length", "duration")
        return {name: getattr(self, name) for name in names}

    def __reduce__(self) -> tuple[Any, ...]:
        state = {"settings": self._settings(), **dict(zip(_STORED, self._stored(), strict=True))}
        return type(self), (1, 1), state

    def __setstate__(self, state: dict[str, Any]) -> None:
        RunningSignature.__init__(self, **state["settings"])
        self._restore(tuple(state[name] for name in _STORED))

    def __repr__(self) -> str:
        given = (f"{k}={v!r}" for k, v in self._settings().items() if v is not None)
        return f"RunningSignature({', '.join(given)})"


class RunningExpectedSignature:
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

    def __init__(self, channels: int | Iterable[str], depth: int, *, embed: Embed = ()) -> None:
        self.channels, self.depth = as_channels(channels), as_integer(depth, "depth", 1)
        self.embed = as_chain(embed)
        width = self._transform().width
        # The count, the mean, and the sum of squared deviations from it.
        self._moments = (0.0, np.zeros(width), np.zeros(width))

    def _transform(self) -> _native.Transform:
        chain = resolve(self.embed, self.channels)[0]
        return cached_transform(_count(self.channels), self.depth, chain, None, None)

    def update(self, x: Any, *, n_jobs: int | None = None) -> Self:
        """Take in one stream or a batch. If it is refused, nothing changes."""
        batch = as_batch(x)
        if isinstance(self.channels, tuple) and batch.names not in (None, self.channels):
            batch = as_batch(_reordered(as_streams(x), self.channels))
        moments = self._transform().moments(batch.native, None, as_jobs(n_jobs))
        self._moments = _native.merge_moments(self._moments, moments)
        return self

    def merge(self, other: "RunningExpectedSignature") -> Self:
        """Take in the streams that `other`, which has the same settings, has seen."""
        if not isinstance(other, RunningExpectedSignature):
            raise TypeError(f"other must be a RunningExpectedSignature, not {type(other).__name__}")
        for name in ("channels", "depth", "embed"):
            own, theirs = getattr(self, name), getattr(other, name)
            if own != theirs:
                raise ValueError(f"cannot merge {name}={theirs!r} into {name}={own!r}")
        self._moments = _native.merge_moments(self._moments, other._moments)
        return self

    @property
    def count(self) -> int:
        return int(self._moments[0])

    @property
    def value(self) -> NDArray[np.float64]:
        """The expected signature."""
        if not self.count:
            raise ValueError("there is no mean yet; call update with some streams first")
        return self._moments[1].copy()

    @property
    def standard_error(self) -> NDArray[np.float64]:
        """The standard error of each term of `value`, for independent streams."""
        count, _, squares = self._moments
        if count < 2:
            raise ValueError(f"a standard error needs two streams, but there are {self.count}")
        if not np.isfinite(squares).all():
            raise ValueError("the variance overflows; scale the values down or lower the depth")
        return np.sqrt(squares / (count * (count - 1)))

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Arrays come back from a pickle in any alignment and byte order.
        count, mean, squares = state["_moments"]
        moments = (count, as_floats(mean, "mean"), as_floats(squares, "squares"))
        self.__dict__.update(state, _moments=moments)

    def __repr__(self) -> str:
        settings = f"channels={self.channels!r}, depth={self.depth}, embed={self.embed!r}"
        return f"<RunningExpectedSignature({settings}) of {self.count:,} streams>"


def _reordered(streams: Streams, names: Names) -> Streams:
    own = streams.channels or ()
    if set(own) != set(names):
        raise ValueError(f"x has the channels {list(own)}, but {list(names)} were expected")
    values = streams.values.take([own.index(name) for name in names], axis=1)
    return Streams._trusted(values, streams.offsets, names, streams._stamps)
