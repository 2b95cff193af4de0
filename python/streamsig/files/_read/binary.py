"""Parquet and .npy files as sources."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from streamsig._tables.arrow import holds_numbers, is_list, list_lengths
from streamsig._utils.typing import Array, Ints
from streamsig.errors import InvalidValue
from streamsig.files._read.source import (
    BATCH_BYTES,
    STREAM_NUMBER,
    PlacedArrays,
    Source,
    with_path_in_errors,
)


def _value_type(kind: pa.DataType) -> pa.DataType:
    """The type of a column's values, however they are stored."""
    if is_list(kind) or pa.types.is_dictionary(kind):
        return _value_type(kind.value_type)
    if isinstance(kind, pa.BaseExtensionType):
        return _value_type(kind.storage_type)
    if kind == pa.float16():
        return pa.float64()
    return pa.string() if kind in (pa.large_string(), pa.string_view()) else kind


def _points_per_row(metadata: pq.FileMetaData) -> int:
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    sizes = (
        group.column(i).num_values // max(group.num_rows, 1)
        for group in groups
        for i in range(group.num_columns)
    )
    return int(max([1, *sizes]))


class ParquetSource(Source):
    """A Parquet file in long form, or with a stream in each row and a list for each channel."""

    def __init__(self, path: Path, channels: list[str] | None) -> None:
        with with_path_in_errors(path), pq.ParquetFile(path) as file:
            stored, metadata = file.schema_arrow, file.metadata
        super().__init__(path, pa.schema((field.name, _value_type(field.type)) for field in stored))
        self._stored = len(stored)
        self._lists = [
            i
            for i, kind in enumerate(stored.types)
            if is_list(kind) and not is_list(kind.value_type) and holds_numbers(_value_type(kind))
        ]
        if channels:
            chosen = [self.find(name) for name in channels]
            self._lists = [i for i in self._lists if i in chosen]
        self._points = _points_per_row(metadata) if self._lists else 1
        self.row_estimate = metadata.num_rows * self._points
        if self._lists:
            self.stream_count = metadata.num_rows
            if STREAM_NUMBER not in stored.names:
                self.schema = self.schema.append(pa.field(STREAM_NUMBER, pa.int64()))

    def channels(self) -> list[str]:
        return [
            self.schema.names[i]
            for i in self._lists or range(self._stored)
            if not re.fullmatch(r"__index_level_\d+__|__null_dask_index__", self.schema.names[i])
        ]

    def _batches(self, fields: list[int]) -> Iterator[PlacedArrays]:
        stored = sorted({*fields, *self._lists[:1]} - {self._stored})
        names = [self.schema.names[i] for i in stored]
        # Without a buffer size, Arrow holds a whole row group, however large.
        with pq.ParquetFile(self.path, buffer_size=1 << 20, pre_buffer=False) as file:
            size = max(1, BATCH_BYTES // (8 * len(names) * self._points))
            first = 0
            for batch in file.iter_batches(size, columns=names, use_threads=False):
                arrays = {i: batch[name] for i, name in zip(stored, names, strict=True)}
                rows = np.arange(first, first + len(batch))
                first += len(batch)
                if self._lists:
                    arrays[self._stored] = pa.array(rows + self.first_stream)
                    arrays, rows = self._flatten(arrays, rows)
                yield (
                    [self._cast(arrays[i], i) for i in fields],
                    lambda row, rows=rows: f"{self.path}, row {rows[row] + 1:,}",  # type: ignore[misc]
                )

    def _cast(self, values: pa.Array, field: int) -> pa.Array:
        if is_list(values.type):
            name = self.schema.names[field]
            raise InvalidValue(f"{self.path}: column {name!r} holds lists where values should be")
        return values.cast(self.schema.types[field])

    def _flatten(self, arrays: dict[int, pa.Array], rows: Ints) -> tuple[dict[int, pa.Array], Ints]:
        lengths = {
            self.schema.names[i]: list_lengths(values)
            for i, values in arrays.items()
            if is_list(values.type)
        }
        table = np.array(list(lengths.values()))
        bad = (table != table[0]).any(axis=0) | (table[0] == 0)
        if bad.any():
            row = bad.argmax()
            counts = ", ".join(f"{name!r} has {length[row]}" for name, length in lengths.items())
            raise InvalidValue(
                f"{self.path}, row {rows[row] + 1:,}: the lists of a stream need the same number "
                f"of values, one or more, but {counts}"
            )
        owner = np.repeat(np.arange(len(rows)), table[0])
        flat = {i: a.flatten() if is_list(a.type) else a.take(owner) for i, a in arrays.items()}
        return flat, rows[owner]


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
        width, points = len(self.schema) - 1, self._points
        size = max(1, BATCH_BYTES // (8 * width * points))
        for first in range(0, self.stream_count or 0, size):
            # Mapped anew each time, so that pages already read do not count as memory in use.
            block = self._open()[first : first + size]
            numbers = np.arange(len(block)) + (first + self.first_stream)
            arrays = (
                np.repeat(numbers, points)
                if i == width
                else block[:, :, i].astype(f"f{self.schema.types[i].byte_width}").ravel()
                for i in fields
            )
            yield (
                [pa.array(array) for array in arrays],
                lambda row, first=first: (  # type: ignore[misc]
                    f"{self.path}, stream {first + row // points}, point {row % points}"
                ),
            )
