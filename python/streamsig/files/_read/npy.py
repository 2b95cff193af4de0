"""`.npy` files as sources."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from streamsig._utils.typing import Array
from streamsig.errors import InvalidValue
from streamsig.files._read.source import STREAM_NUMBER, PlacedArrays, Source, batch_rows


class NpySource(Source):
    """An array ``(streams, points, channels)``, or one stream."""

    def __init__(self, path: Path) -> None:
        self.path = path
        array = self._open()
        kind = pa.float32() if array.dtype.char == "f" else pa.float64()
        channels = [(f"x{i}", kind) for i in range(array.shape[2])]
        super().__init__(path, pa.schema([*channels, (STREAM_NUMBER, pa.int64())]))
        self.stream_count, self._points = array.shape[:2]
        self.row_estimate = len(array) * self._points

    def _open(self) -> Array:
        try:
            array: Array = np.lib.format.open_memmap(self.path, mode="r")
        except (ValueError, EOFError) as error:
            raise InvalidValue(
                f"{self.path} is not a whole .npy file of numbers: {error}"
            ) from error
        if array.dtype.kind not in "biuf" or array.ndim not in (1, 2, 3) or 0 in array.shape[-2:]:
            raise InvalidValue(
                f"{self.path} must hold real numbers of shape (streams, points, channels) or "
                f"(points, channels), not {array.dtype} of shape {array.shape}"
            )
        return (
            array[None, :, None] if array.ndim == 1 else array[None] if array.ndim == 2 else array
        )

    def channels(self) -> list[str]:
        return list(self.schema.names[:-1])

    def _batches(self, fields: list[int]) -> Iterator[PlacedArrays]:
        width, count = len(self.schema) - 1, self.stream_count or 0
        rows = batch_rows(8 * width)
        # Several whole streams at a time, or a part of one.
        for first in range(0, count, streams := max(1, rows // self._points)):
            for start in range(0, self._points, rows):
                # Mapped anew each time, so that pages already read do not count as memory in use.
                block = self._open()[first : first + streams, start : start + rows]
                numbers = np.arange(len(block)) + (first + self.first_stream)
                arrays = (
                    np.repeat(numbers, block.shape[1])
                    if i == width
                    else block[:, :, i].astype(f"f{self.schema.types[i].byte_width}").ravel()
                    for i in fields
                )
                yield list(map(pa.array, arrays)), partial(self._place, first, start)

    def _place(self, first: int, start: int, row: int) -> str:
        stream, point = divmod(start + row, self._points)
        return f"{self.path}, stream {first + stream}, point {point}"
