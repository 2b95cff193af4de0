"""Every form of `x`, as the one form that the extension reads."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamsig import _native
from streamsig._arrays import as_floats, offsets_of
from streamsig._streams import Streams


class Batch(NamedTuple):
    """Checked streams, not copied where that can be helped."""

    # The values (one array, or one for each stream), the channel count, the number of points or
    # the offsets, and the clock.
    native: tuple[Any, int, Any, NDArray[Any] | None]
    # The leading axes of the result.
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    # The length of every stream if `x` was an array, and None for a list or `Streams`.
    points: int | None = None
    names: tuple[str, ...] | None = None

    @property
    def channels(self) -> int:
        return self.native[1]


def as_batch(x: Any) -> Batch:
    """One stream, an array, a list of streams or `Streams`, as a `Batch`."""
    names = None
    if type(x) is not np.ndarray or x.dtype.hasobject:
        if isinstance(x, Streams):
            native = (x.values, x.values.shape[1], x.offsets.view(np.uintp), x._clock)
            return Batch(native, (len(x),), x.values.dtype, None, x.channels)
        if _holds_streams(x):
            return _from_list(tuple(x))
        names = _column_names(x)
    values = as_floats(x, "x")
    shape = values.shape if values.ndim != 1 else (len(values), 1)
    if not shape:
        raise ValueError("x is one number, but a stream has shape (points, channels) or (points,)")
    leading, points, channels = shape[:-2], shape[-2], shape[-1]
    if not channels:
        raise ValueError(f"x has shape {shape}, with no channels")
    if not points and math.prod(leading):
        raise ValueError(
            f"x has shape {values.shape}, so a stream has no points; it needs at least one. "
            "A batch with no streams has shape (0, points, channels)"
        )
    return Batch((values, channels, points or 1, None), leading, values.dtype, points, names)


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


def _column_names(table: Any) -> tuple[str, ...] | None:
    names = tuple(getattr(table, "columns", ()))
    distinct = names and all(isinstance(name, str) for name in names)
    return names if distinct and len(set(names)) == len(names) else None


def _from_list(items: tuple[Any, ...]) -> Batch:
    names = None
    if not _native.are_alike(items):
        names = _column_names(items[0])
        items = tuple(_as_item(item, index, names) for index, item in enumerate(items))
        for index, item in enumerate(items):
            if item.shape[1] != items[0].shape[1]:
                raise ValueError(
                    f"x[{index}] has {item.shape[1]} channels, but x[0] has {items[0].shape[1]}; "
                    "each stream must have shape (points, channels)"
                )
        if len({item.dtype for item in items}) > 1:
            items = tuple(item.astype(np.float64, copy=False) for item in items)
    if not items[0].shape[1]:
        raise ValueError(f"x[0] has shape {items[0].shape}, with no channels")
    return Batch((items, items[0].shape[1], None, None), (len(items),), items[0].dtype, None, names)


def _as_item(item: Any, index: int, names: tuple[str, ...] | None) -> NDArray[Any]:
    if names is not None and (own := _column_names(item)) not in (None, names):
        raise ValueError(f"x[{index}] has the columns {own}, but x[0] has {names}")
    values = as_floats(item, f"x[{index}]")
    if values.ndim != 2:
        raise ValueError(f"x[{index}] must have shape (points, channels), not {values.shape}")
    return values


def as_streams(x: Any) -> Streams:
    """Any `x` as `Streams`. Leading axes are flattened, and a list is copied into one buffer."""
    if isinstance(x, Streams):
        return x
    batch = as_batch(x)
    values = batch.native[0]
    if batch.points is None:
        offsets = offsets_of(np.fromiter(map(len, values), np.int64, len(values)))
        return Streams(np.concatenate(values), offsets, channels=batch.names)
    offsets = np.arange(math.prod(batch.shape) + 1) * batch.points
    return Streams(values.reshape(-1, batch.channels), offsets, channels=batch.names)
