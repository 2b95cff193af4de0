"""A batch of streams of unequal length in one buffer."""

import operator
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Any, SupportsIndex, overload

import numpy as np
from numpy.typing import ArrayLike

from streamsig._stored.state import State, Stored
from streamsig._streams.channels import as_channel_names, channel_count, in_channel_order
from streamsig._streams.from_padded import read_padded
from streamsig._streams.layout import Initial, Layout
from streamsig._streams.parts import Origin, Parts
from streamsig._time.durations import SECOND
from streamsig._time.stamps import (
    Stamps,
    as_numbers,
    as_stamps,
    check_unit,
    elapsed,
    has_zone,
    is_dated,
    needs_origin,
)
from streamsig._utils.arrays import as_array, as_floats, as_integers
from streamsig._utils.checks import checking
from streamsig._utils.runs import offsets_of, place_of, ranges
from streamsig._utils.typing import (
    Array,
    Channels,
    Columns,
    Duration,
    Floats,
    Ints,
    Names,
    Reals,
    SameTable,
    TableLike,
)
from streamsig.errors import InvalidType, InvalidValue


class Streams(Stored):
    """Streams of unequal length, with optional channel names, times and keys.

    Stream ``i`` is ``values[offsets[i]:offsets[i + 1]]``. A `Streams` iterates and indexes like
    a list of arrays, and scikit-learn's splitters keep its names, times and keys.

    Parameters
    ----------
    values : array of shape (points, channels) or (points,)
        All points, stream after stream. A C-ordered float32 or float64 array is not copied.
    offsets : array of int, of shape (streams + 1,)
        Where each stream starts, and where the last one ends. Rows outside are ignored.
    channels : sequence of str, optional
        A name for each channel.
    times : array of shape (points,), optional
        Numbers, dates, time stamps or durations that never decrease within a stream.
    time_unit : {"s", "ms", "us", "ns"}, optional
        What numeric `times` count from 1970. They then behave as time stamps do.
    keys : array or table, optional
        One entry or row for each stream.

    Attributes
    ----------
    values, offsets, channels, keys
        As above, with ``offsets`` running from 0 to ``len(values)``.
    dropped : table or None
        The streams that were left out when a table was read, each with its ``reason``.

    Examples
    --------
    >>> import streamsig as ss
    >>> streams = ss.Streams([1, 2, 4, 7, 8], [0, 3, 5], channels=["price"], keys=["a", "b"])
    >>> streams
    <Streams: 2 streams of 2 to 3 points, channels (price), float64>
    >>> streams[1]
    array([[7.],
           [8.]])
    >>> streams[[1]].keys.tolist()
    ['b']
    """

    values: Reals
    offsets: Ints
    channels: Names | None
    keys: SameTable
    dropped: SameTable

    def __init__(
        self,
        values: ArrayLike,
        offsets: ArrayLike,
        *,
        channels: Iterable[str] | None = None,
        times: ArrayLike | None = None,
        time_unit: str | None = None,
        keys: ArrayLike | TableLike | None = None,
    ) -> None:
        check_unit(time_unit)
        if time_unit is not None and times is None:
            raise InvalidValue("time_unit says what times count, so it needs times")
        points = _as_points(values)
        bounds = _as_offsets(offsets, len(points))
        stamps = None if times is None else as_stamps(times, "times", time_unit)
        if stamps is not None and len(stamps) != len(points):
            raise InvalidValue(
                f"times has {len(stamps)} entries, but values has {len(points)} rows"
            )
        first, last = bounds[0], bounds[-1]
        if last - first < len(points):
            points, bounds = points[first:last], bounds - first
            stamps = None if stamps is None else stamps[first:last]
        if stamps is not None:
            _check_stamps(stamps, bounds)
        names = None if channels is None else as_channel_names(channels, points.shape[1])
        zoned = stamps is not None and stamps.dtype.kind == "M" and has_zone(times)
        origin = Origin(type=("timestamp[ns]", "UTC") if zoned else None, unit=time_unit)
        self._fill(
            Parts(points, bounds, names, stamps, _as_keys(keys, len(bounds) - 1), None, origin)
        )

    @staticmethod
    def from_frame(
        frame: TableLike,
        *,
        by: Columns = None,
        time: Columns = None,
        columns: Columns = None,
        every: Duration | None = None,
        missing: str = "raise",
        initial: Initial = None,
        time_unit: str | None = None,
    ) -> "Streams":
        """Streams from a long table in any row order, sorted by key and then by time.

        Parameters
        ----------
        frame : pandas, Polars or Arrow table
            One row for each point.
        by : str or list of str, optional
            The columns that say which stream a row belongs to. Without any, there is one key.
        time : str or list of str, optional
            A column of numbers, dates or time stamps, or a date and then a time of day. Further
            columns break ties. Rows that still tie stay in the table's order.
        columns : str or list of str, optional
            The channels. By default, every column that is not in `by` or `time`.
        every : str, timedelta or number, optional
            Cut each key into buckets ``[start, end)`` of this length, on the time column's clock.
        missing : {"raise", "drop", "ffill"}
            Refuse a null or NaN, drop its row, or carry the key's last value in that channel.
            Losing most of the streams is an error.
        initial : float or dict, optional
            With ``"ffill"``, the value of all channels, or of each, until its first reading.
        time_unit : {"s", "ms", "us", "ns"}, optional
            What numeric times count from 1970. They then behave as time stamps do.

        Returns
        -------
        Streams
            Its ``keys`` is a table of the same kind as `frame`, with the `by` columns,
            ``n_points`` and, with `every`, ``start`` and ``end``.

        Examples
        --------
        >>> import pandas as pd, streamsig as ss
        >>> frame = pd.DataFrame({"id": ["b", "a", "b"], "t": [2, 0, 1], "price": [5.0, 7.0, 4.0]})
        >>> ss.Streams.from_frame(frame, by="id", time="t").keys
          id  n_points
        0  a         1
        1  b         2
        """
        from streamsig._streams.from_frame import read_frame

        layout = Layout.of(by, time, columns, every, missing, initial, time_unit)
        parts, tally = read_frame(frame, layout)
        tally.refuse_losses()
        return from_parts(parts)

    @staticmethod
    def from_arrow(list_array: object) -> "Streams":
        """Streams from an Arrow array or a Polars column that holds a list for each stream.

        A list's items are numbers (one channel), lists of numbers, or structs, whose fields name
        the channels. Floats in one chunk are not copied, unless they are in structs.

        Examples
        --------
        >>> import pyarrow as pa, streamsig as ss
        >>> ss.Streams.from_arrow(pa.array([[[0, 1], [2, 3]], [[4, 5]]]))
        <Streams: 2 streams of 1 to 2 points, 2 channels, float64>
        """
        from streamsig._streams.from_arrow import read_lists

        return from_parts(read_lists(list_array))

    @staticmethod
    def from_padded(
        x: ArrayLike, lengths: ArrayLike | None = None, *, channel_axis: int = -1
    ) -> "Streams":
        """Streams from an array in which the shorter ones are padded at the end.

        Parameters
        ----------
        x : array of shape (streams, points, channels) or (streams, points)
        lengths : array of int, optional
            The number of points in each stream. Without it, padding is NaN or masked.
        channel_axis : int
            1 for the ``(streams, channels, points)`` arrays of aeon and sktime.

        Examples
        --------
        >>> import numpy as np, streamsig as ss
        >>> ss.Streams.from_padded([[1, 2, 3], [4, np.nan, np.nan]]).lengths
        array([3, 1])
        """
        return from_parts(read_padded(x, lengths, channel_axis))

    def _fill(self, parts: Parts) -> None:
        self.values, self.offsets, self.channels, stamps, self.keys, self.dropped, origin = parts
        self._stamps, self._origin = stamps, origin
        self._clock: Array | None = None
        if stamps is None:
            return
        if is_dated(stamps):
            self._clock = as_numbers(stamps)
        else:
            self._clock = self.times if needs_origin(stamps) else stamps.astype(float, copy=False)

    @property
    def lengths(self) -> Ints:
        """The number of points in each stream."""
        return np.diff(self.offsets)

    @property
    def times(self) -> Floats | None:
        """Each point's time since its stream's first: in seconds, or the unit of numeric times."""
        if self._stamps is None:
            return None
        firsts = np.repeat(self._stamps[self.offsets[:-1]], self.lengths)
        since = elapsed(self._stamps, firsts)
        return since / SECOND if is_dated(self._stamps) else since

    @property
    def shape(self) -> tuple[int]:
        """``(len(self),)``. Without it, scikit-learn would split a `Streams` into plain lists."""
        return (len(self),)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __iter__(self) -> Iterator[Reals]:
        return (self.values[start:stop] for start, stop in pairwise(self.offsets.tolist()))

    @overload
    def __getitem__(self, index: int | np.integer[Any]) -> Reals: ...
    @overload
    def __getitem__(self, index: slice | list[int] | Array) -> "Streams": ...
    def __getitem__(self, index: Any) -> "Reals | Streams":
        if isinstance(index, tuple):
            if len(index) != 2 or index[1] is not Ellipsis:  # scikit-learn asks for x[rows, ...]
                raise InvalidType(
                    "Streams takes one index; for a stream's points use streams[i][j]"
                )
            index = index[0]
        if isinstance(index, slice):
            return self._take(np.arange(*index.indices(len(self))))
        if isinstance(index, SupportsIndex) and not np.ndim(index):  # type: ignore[arg-type]
            with checking("the index"):
                number = operator.index(index)
            if not -len(self) <= number < len(self):
                raise IndexError(f"stream {number} is out of range for {len(self)} streams")
            number %= len(self)
            return self.values[self.offsets[number] : self.offsets[number + 1]]
        chosen = as_array(index, "the index")
        if chosen.ndim != 1 or (chosen.size and chosen.dtype.kind not in "biu"):
            raise InvalidType("index Streams with an integer, a slice, or 1-D integers or booleans")
        return self._take(np.arange(len(self))[chosen if chosen.size else slice(0)])

    def _take(self, chosen: Ints) -> "Streams":
        starts = self.offsets[chosen]
        lengths = self.offsets[chosen + 1] - starts
        offsets = offsets_of(lengths)
        stamps = self._stamps
        if chosen.size and (np.diff(chosen) == 1).all():
            run = slice(starts[0], starts[0] + offsets[-1])
            values, stamps = self.values[run], None if stamps is None else stamps[run]
        else:
            rows = ranges(starts, lengths)
            values = self.values.take(rows, axis=0)
            stamps = None if stamps is None else stamps.take(rows)
        keys = _take_keys(self.keys, chosen)
        return replaced(self, values=values, offsets=offsets, stamps=stamps, keys=keys)

    def _stored_state(self) -> State:
        state = parts_of(self)._asdict()
        return state | {"origin": state["origin"]._asdict()}

    def _restore_state(self, state: State) -> None:
        self._fill(Parts(**state)._replace(origin=Origin(**state["origin"])))

    def __repr__(self) -> str:
        size = f"{len(self):,} stream{'s' * (len(self) != 1)}"
        if len(self):
            low, high = self.lengths.min(), self.lengths.max()
            size += f" of {low:,}{f' to {high:,}' * int(high > low)} point{'s' * int(high > 1)}"
        width = self.values.shape[1]
        parts = [size, f"{width} channel{'s' * (width != 1)}", str(self.values.dtype)]
        if self.channels is not None and width <= 12:
            parts[1] = f"channels ({', '.join(self.channels)})"
        if self._stamps is not None:
            parts.append("with times")
        if self.dropped is not None and len(self.dropped):
            parts.append(f"{len(self.dropped):,} dropped")
        return f"<Streams: {', '.join(parts)}>"


def from_parts(parts: Parts) -> Streams:
    streams = Streams.__new__(Streams)
    streams._fill(parts)
    return streams


def parts_of(streams: Streams) -> Parts:
    public = streams.values, streams.offsets, streams.channels
    return Parts(*public, streams._stamps, streams.keys, streams.dropped, streams._origin)


def replaced(streams: Streams, **parts: Any) -> Streams:
    """The one way to copy streams: with these of their `Parts` replaced, and all others kept."""
    return from_parts(parts_of(streams)._replace(**parts))


def clock_of(streams: Streams) -> Array | None:
    """The times as the engine reads them: int64 nanoseconds, or float64 in the user's own unit."""
    return streams._clock


def channels_of(streams: Streams) -> Channels:
    return streams.channels or streams.values.shape[1]


def points_of(streams: Streams, rows: slice) -> Streams:
    """These rows of the values, which lie in one stream, as a stream of their own."""
    values, stamps = streams.values[rows], streams._stamps
    offsets = np.array([0, len(values)])
    return replaced(
        streams, values=values, offsets=offsets, stamps=None if stamps is None else stamps[rows]
    )


def match_channels(streams: Streams, known: Channels, name: str, other: str) -> Streams:
    """The streams with the `known` channels. See `in_channel_order`."""
    if channels_of(streams) == known:
        return streams
    values = np.empty((0, channel_count(known)), streams.values.dtype)
    if len(streams):
        values = in_channel_order(streams.values, streams.channels, known, name, other)
    return replaced(streams, values=values, channels=None if isinstance(known, int) else known)


def _as_points(values: ArrayLike) -> Reals:
    points = as_floats(values, "values")
    if points.ndim == 1:
        return points[:, None]
    if points.ndim != 2 or not points.shape[1]:
        raise InvalidValue(
            f"values must have shape (points, channels), with a channel or more, not {points.shape}"
        )
    return points


def _as_offsets(offsets: ArrayLike, rows: int) -> Ints:
    bounds = as_integers(offsets, "offsets")
    if not bounds.size:
        raise InvalidValue(
            "offsets needs one entry more than there are streams; for none, pass [0]"
        )
    if bounds.min() < 0 or bounds.max() > rows:
        i = ((bounds < 0) | (bounds > rows)).argmax()
        raise InvalidValue(f"offsets[{i}] is {bounds[i]}, but values has {rows} rows")
    stalled = bounds[1:] <= bounds[:-1]
    if stalled.any():
        i = stalled.argmax()
        if bounds[i + 1] == bounds[i]:
            raise InvalidValue(
                f"stream {i} has no points: offsets[{i}] and offsets[{i + 1}] are both "
                f"{bounds[i]}. Leave it out"
            )
        raise InvalidValue(
            f"offsets must increase, but offsets[{i}] is {bounds[i]} and offsets[{i + 1}] is "
            f"{bounds[i + 1]}. For lengths, pass [0, *np.cumsum(lengths)]"
        )
    return bounds


def _check_stamps(stamps: Stamps, offsets: Ints) -> None:
    missing = ~np.isfinite(stamps)
    if missing.any():
        row = int(missing.argmax())
        raise InvalidValue(f"times is {stamps[row]} at {place_of(offsets, row)}; drop that point")
    numbers = as_numbers(stamps)
    backward = numbers[1:] < numbers[:-1]
    backward[offsets[1:-1] - 1] = False
    if backward.any():
        row = int(backward.argmax()) + 1
        raise InvalidValue(
            f"times must not decrease within a stream, but goes from {stamps[row - 1]} to "
            f"{stamps[row]} at {place_of(offsets, row)}. Sort the points by time"
        )


def _as_keys(keys: Any, count: int) -> SameTable:
    if keys is None:
        return None
    if isinstance(keys, Mapping):
        if not keys or not all(np.ndim(column) for column in keys.values()):
            raise InvalidValue("keys must map names to columns, with one entry for each stream")
        columns: Any = {"names": list(keys)}
        with checking("keys"):
            keys = np.asarray(np.rec.fromarrays(list(keys.values()), **columns))
    elif not hasattr(keys, "columns"):
        mixed = isinstance(keys, list | tuple) and len(set(map(type, keys))) > 1
        with checking("keys"):
            keys = np.asarray(keys, object if mixed else None)
        if not keys.ndim:
            raise InvalidType("keys must be an array or a table, with one entry for each stream")
    if len(keys) != count:
        raise InvalidValue(f"keys has {len(keys)} entries, but there are {count} streams")
    return keys


def _take_keys(keys: SameTable, chosen: Ints) -> SameTable:
    if keys is None:
        return None
    if isinstance(keys, np.ndarray):
        return keys[chosen]
    from streamsig._tables.frame import Frame

    table = Frame(keys, "keys")
    return table.take(table.names, chosen, {})
