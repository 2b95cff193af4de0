"""Streams from Arrow's list arrays."""

from typing import Any

import numpy as np

from streamsig._streams.channels import as_channel_names
from streamsig._streams.parts import Parts, refuse_values
from streamsig._tables.arrow import is_list, list_lengths
from streamsig._utils.arrays import as_floats
from streamsig._utils.checks import checking
from streamsig._utils.extras import needs
from streamsig._utils.runs import offsets_of, place_of
from streamsig._utils.typing import Ints, Reals
from streamsig.errors import InvalidType, InvalidValue

with needs("frames"):
    import pyarrow as pa


def read_lists(lists: Any) -> Parts:
    """See `Streams.from_arrow`."""
    with checking("list_array"):
        if hasattr(lists, "__arrow_c_stream__") and not isinstance(lists, pa.ChunkedArray):
            lists = pa.chunked_array(lists)
        elif hasattr(lists, "iloc"):  # a Series of pandas 2, which lacks that protocol
            lists = pa.array(lists)
    if isinstance(lists, pa.ChunkedArray):
        lists = lists.chunk(0) if lists.num_chunks == 1 else lists.combine_chunks()
    if not isinstance(lists, pa.Array) or not is_list(lists.type):
        raise InvalidType(
            "list_array must be an Arrow array or a column with a list for each stream, not "
            f"{getattr(lists, 'type', type(lists).__name__)}. For a long table use from_frame"
        )
    lengths = list_lengths(lists)
    if not lengths.all():
        raise InvalidValue(
            f"stream {lengths.argmin()} of list_array is null or empty. Leave it out"
        )
    offsets, points = offsets_of(lengths), lists.flatten()
    channels = None
    if pa.types.is_struct(points.type):
        channels = as_channel_names(field.name for field in points.type)
        fields = zip(points.flatten(), channels, strict=True)
        values = np.column_stack([_numbers(field, f"field {name!r}") for field, name in fields])
    elif is_list(points.type):
        values = _numbers(points.flatten(), "list_array").reshape(-1, _width(points, offsets))
    else:
        values = _numbers(points, "list_array")[:, None]
    parts = Parts(values, offsets, channels)
    refuse_values(parts, np.isnan(values), "list_array", "Fill in what is null, or drop the point")
    return parts


def _width(points: pa.Array, offsets: Ints) -> int:
    widths = list_lengths(points)
    width = widths[0] if widths.size else getattr(points.type, "list_size", 1)
    if (wrong := (widths != width) | (widths == 0)).any():
        row = int(wrong.argmax())
        raise InvalidValue(
            f"{place_of(offsets, row)} of list_array has {widths[row]} channels, but every point "
            "must have the same number, and at least one"
        )
    return int(width)


def _numbers(array: pa.Array, name: str) -> Reals:
    if pa.types.is_boolean(array.type) or pa.types.is_decimal(array.type):
        array = array.cast(pa.float64())
    return as_floats(array.to_numpy(zero_copy_only=False), name)
