"""Every form of `x`, as the one form that the extension reads."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamsig import _native
from streamsig._streams.channels import column_names, in_channel_order
from streamsig._streams.container import Streams, clock_of, from_parts
from streamsig._streams.parts import Parts
from streamsig._utils.arrays import as_floats
from streamsig._utils.memory import check_memory
from streamsig._utils.runs import offsets_of
from streamsig._utils.typing import Array, Ints, Names, Reals
from streamsig.errors import InvalidValue

# One stream, an array of them, or streams of unequal length.
StreamsLike: TypeAlias = ArrayLike | Sequence[ArrayLike] | Streams
# An array, a list of arrays or `Streams`, whichever came in.
SameStreams: TypeAlias = Any


class Batch(NamedTuple):
    """Checked streams, not copied where that can be helped."""

    values: Reals | tuple[Reals, ...]  # one array, or one for each stream of a list
    channels: int
    shape: tuple[int, ...]  # the leading axes of the result
    dtype: np.dtype[Any]
    names: Names | None
    points: int | None = None  # of every stream of an array
    offsets: NDArray[np.uintp] | None = None  # of `Streams`
    clock: Array | None = None

    def has_single_points(self) -> bool:
        """Whether it is a batch, and not just one new stream, with one point in each stream."""
        if self.points is not None:
            return self.points == 1 and bool(self.shape) and all(self.shape)
        if isinstance(self.values, tuple):
            return self.shape[0] > 1 and all(len(stream) == 1 for stream in self.values)
        return self.shape[0] == len(self.values) > 1

    def kind_of_times(self) -> str:
        if self.clock is None:
            return "no times"
        return "time stamps" if self.clock.dtype.kind == "i" else "numeric times"

    def stream_offsets(self) -> Ints:
        """Where each stream would start if all were laid end to end."""
        if self.offsets is not None:
            return self.offsets.view(np.int64)
        if self.points is None:
            return offsets_of(np.fromiter(map(len, self.values), np.int64, len(self.values)))
        return np.arange(math.prod(self.shape) + 1, dtype=np.int64) * self.points


def as_batch(x: Any, name: str = "x") -> Batch:
    """Any `StreamsLike` as a `Batch`."""
    names = None
    if type(x) is not np.ndarray or x.dtype.hasobject:
        if isinstance(x, Streams):
            values, offsets, clock = x.values, x.offsets.view(np.uintp), clock_of(x)
            return Batch(
                values, values.shape[1], x.shape, values.dtype, x.channels, None, offsets, clock
            )
        if _holds_streams(x):
            return _from_list(tuple(x), name)
        _refuse_mistakable(x, name)
        names = column_names(x)
    values = as_floats(x, name)
    shape = values.shape if values.ndim != 1 else (len(values), 1)
    if not shape:
        raise InvalidValue(
            f"{name} is one number, but a stream has shape (points, channels) or (points,)"
        )
    leading, points, channels = shape[:-2], shape[-2], shape[-1]
    if not channels:
        raise InvalidValue(f"{name} has shape {shape}, with no channels")
    if not points and math.prod(leading):
        raise InvalidValue(
            f"{name} has shape {values.shape}, so a stream has no points; it needs at least one. "
            "A batch with no streams has shape (0, points, channels)"
        )
    return Batch(values, channels, leading, values.dtype, names, points)


def _refuse_mistakable(x: Any, name: str) -> None:
    """Refuse what would be read as one stream, but is as likely to be several."""
    first = x[0] if isinstance(x, list | tuple) and len(x) > 1 else 0
    if hasattr(first, "__array__") and np.ndim(first) == 1:
        raise InvalidValue(
            f"{name} is a list of {len(x)} 1-D arrays, which could be streams or one stream. "
            f"For a stream from each, pass [np.asarray(s)[:, None] for s in {name}]. For one "
            f"stream, pass np.stack({name}) if they are its points, or np.column_stack({name}) if "
            "they are its channels"
        )
    if has_levels(x) and x.index.get_level_values(0).nunique() > 1:
        refuse_levels(x, name)


def has_levels(x: object) -> bool:
    return getattr(getattr(x, "index", None), "nlevels", 1) > 1


def refuse_levels(x: Any, name: str) -> NoReturn:
    if not has_levels(x):
        raise InvalidValue(
            f"{name} has columns of several levels, which could be channels and points in either "
            "order. Pass an array (streams, points, channels), or (streams, points) for one channel"
        )
    *by, time = (level or f"level_{i}" for i, level in enumerate(x.index.names))
    raise InvalidValue(
        f"{name} has an index of several levels, so its rows could be points or streams. For a "
        f"long table, pass Streams.from_frame({name}.reset_index(), by={by}, time={time!r}). To "
        f"ignore the index, pass {name}.to_numpy()"
    )


def _holds_streams(x: Any) -> bool:
    if not isinstance(x, list | tuple) and (
        getattr(x, "dtype", None) is not np.dtype(object) or np.ndim(x) != 1
    ):
        return False
    first: Any = next(iter(x), None)
    # Descend by hand, so that a ragged item is reported with its number later.
    nested = 0
    while isinstance(first, list | tuple) and first:
        first, nested = first[0], nested + 1
    return nested + np.ndim(first) == 2


def _from_list(items: tuple[Any, ...], name: str) -> Batch:
    names = None
    if not _native.are_alike(items):
        names = next(filter(None, map(column_names, items)), None)
        known = names or _as_item(items[0], f"{name}[0]").shape[1]
        items = tuple(
            in_channel_order(
                _as_item(item, f"{name}[{i}]"),
                column_names(item),
                known,
                f"{name}[{i}]",
                f"{name}[0] has",
            )
            for i, item in enumerate(items)
        )
        if len({item.dtype for item in items}) > 1:
            items = tuple(item.astype(np.float64, copy=False) for item in items)
    if not items[0].shape[1]:
        raise InvalidValue(f"{name}[0] has shape {items[0].shape}, with no channels")
    return Batch(items, items[0].shape[1], (len(items),), items[0].dtype, names)


def _as_item(item: object, name: str) -> Reals:
    values = as_floats(item, name)
    if values.ndim != 2:
        raise InvalidValue(f"{name} must have shape (points, channels), not {values.shape}")
    return values


def as_streams(x: StreamsLike, name: str = "x") -> Streams:
    """Any `x` as `Streams`. Leading axes are flattened, and a list is copied into one buffer."""
    if isinstance(x, Streams):
        return x
    batch = as_batch(x, name)
    if isinstance(batch.values, tuple):
        check_memory(
            sum(own.nbytes for own in batch.values), f"a copy of {name}", "pass it in parts"
        )
        return Streams(np.concatenate(batch.values), batch.stream_offsets(), channels=batch.names)
    points = batch.values.reshape(-1, batch.channels)
    return from_parts(Parts(points, batch.stream_offsets(), batch.names))
