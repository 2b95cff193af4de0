"""Streams from padded arrays and from Arrow's list arrays."""

from typing import Any

import numpy as np

from streamsig._arrays import as_floats, as_integers, offsets_of, run_of
from streamsig._checks import as_integer
from streamsig._extras import needs
from streamsig._streams import Streams


def from_padded(x: Any, lengths: Any, channel_axis: int) -> Streams:
    """See `Streams.from_padded`."""
    padded = as_floats(x.astype(np.result_type(x, "f4")).filled(np.nan) if _masked(x) else x, "x")
    channel_axis = as_integer(channel_axis, "channel_axis")
    if padded.ndim == 2:
        padded = padded[:, :, None]
    elif padded.ndim != 3:
        raise ValueError(f"x must have shape (streams, points[, channels]), not {padded.shape}")
    elif channel_axis not in (1, 2, -1, -2):
        raise ValueError(f"channel_axis must be 1 or 2, not {channel_axis}: axis 0 counts streams")
    else:
        padded = np.moveaxis(padded, channel_axis, 2)
    count, room, width = padded.shape
    if lengths is None:
        present = ~np.isnan(padded).all(axis=2)
        lengths = (present * np.arange(1, room + 1)).max(axis=1, initial=0)
    lengths = as_integers(lengths, "lengths")
    if len(lengths) != count:
        raise ValueError(f"lengths has {len(lengths)} entries, but x has {count} streams")
    if (wrong := (lengths < 1) | (lengths > room)).any():
        stream = wrong.argmax()
        raise ValueError(
            f"stream {stream} has length {lengths[stream]}, but must have 1 to {room} points"
        )
    if (lengths == room).all():
        values = padded.reshape(count * room, width)
    else:
        values = padded[np.arange(room) < lengths[:, None]]
    streams = Streams(values, offsets_of(lengths))
    _refuse_gaps(streams, "x is NaN", "Padding must come last, in every channel at once")
    return streams


def _masked(x: Any) -> bool:
    return isinstance(x, np.ma.MaskedArray) and x.dtype.kind in "biuf"


def from_arrow(lists: Any) -> Streams:
    """See `Streams.from_arrow`."""
    with needs("frames"):
        import pyarrow as pa
        import pyarrow.compute as pc

    def is_list(array: Any) -> bool:
        return hasattr(array.type, "value_field")

    if hasattr(lists, "__arrow_c_stream__") and not isinstance(lists, pa.ChunkedArray):
        lists = pa.chunked_array(lists)
    elif hasattr(lists, "iloc"):  # a Series of pandas 2, which lacks that protocol
        lists = pa.array(lists)
    if isinstance(lists, pa.ChunkedArray):
        lists = lists.chunk(0) if lists.num_chunks == 1 else lists.combine_chunks()
    if not isinstance(lists, pa.Array) or not is_list(lists):
        raise TypeError(
            "list_array must be an Arrow array or a column with a list for each stream, not "
            f"{getattr(lists, 'type', type(lists).__name__)}. For a long table use from_frame"
        )
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    if not lengths.all():
        raise ValueError(f"stream {lengths.argmin()} of list_array is null or empty. Leave it out")
    offsets, points = offsets_of(lengths), lists.flatten()

    def numbers(array: Any, name: str) -> Any:
        if pa.types.is_boolean(array.type) or pa.types.is_decimal(array.type):
            array = array.cast(pa.float64())
        return as_floats(array.to_numpy(zero_copy_only=False), name)

    channels = None
    if pa.types.is_struct(points.type):
        channels = [field.name for field in points.type]
        fields = zip(points.flatten(), channels, strict=True)
        values = np.column_stack([numbers(field, f"field {name!r}") for field, name in fields])
    elif is_list(points):
        widths = pc.list_value_length(points).fill_null(0).to_numpy()
        width = widths[0] if widths.size else getattr(points.type, "list_size", 1)
        if (wrong := (widths != width) | (widths == 0)).any():
            row = int(wrong.argmax())
            stream = run_of(offsets, row)
            raise ValueError(
                f"stream {stream}, point {row - offsets[stream]} of list_array has {widths[row]} "
                "channels, but every point must have the same number, and at least one"
            )
        values = numbers(points.flatten(), "list_array").reshape(-1, width)
    else:
        values = numbers(points, "list_array")
    streams = Streams(values, offsets, channels=channels)
    _refuse_gaps(streams, "list_array is null or NaN", "Fill it in or drop the point")
    return streams


def _refuse_gaps(streams: Streams, complaint: str, remedy: str) -> None:
    gaps = np.isnan(streams.values)
    if gaps.any():
        row, channel = divmod(int(gaps.argmax()), gaps.shape[1])
        stream = run_of(streams.offsets, row)
        name = repr(streams.channels[channel]) if streams.channels else channel
        raise ValueError(
            f"{complaint} at stream {stream}, point {row - streams.offsets[stream]}, "
            f"channel {name}. {remedy}"
        )
