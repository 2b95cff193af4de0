"""Parquet and Arrow files as sources."""

import re
from abc import abstractmethod
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from streamsig._tables.arrow import holds_numbers, is_list, list_lengths
from streamsig._tables.times import column_stamps
from streamsig._utils.typing import Ints
from streamsig.errors import InvalidValue
from streamsig.files._read.source import (
    BATCH_BYTES,
    STREAM_NUMBER,
    PlacedArrays,
    Source,
    batch_rows,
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


class ColumnarSource(Source):
    """A file in long form, or with a stream in each row and a list for each channel."""

    def __init__(self, path: Path, stored: pa.Schema, rows: int, channels: list[str]) -> None:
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
        self.row_estimate = None if self._lists else rows
        if self._lists:
            self.stream_count = rows
            if STREAM_NUMBER not in stored.names:
                self.schema = self.schema.append(pa.field(STREAM_NUMBER, pa.int64()))

    @abstractmethod
    def _stored_batches(self, names: list[str]) -> Iterator[pa.RecordBatch]:
        """These columns as they are stored, in batches of a bounded size."""

    def channels(self) -> list[str]:
        return [
            self.schema.names[i]
            for i in self._lists or range(self._stored)
            if not re.fullmatch(r"__index_level_\d+__|__null_dask_index__", self.schema.names[i])
        ]

    def _batches(self, fields: list[int]) -> Iterator[PlacedArrays]:
        stored = sorted({*fields, *self._lists[:1]} - {self._stored})
        names = [self.schema.names[i] for i in stored]
        first = 0
        for batch in self._stored_batches(names):
            arrays = {i: batch[name] for i, name in zip(stored, names, strict=True)}
            rows = np.arange(first, first + len(batch))
            first += len(batch)
            if self._lists:
                arrays[self._stored] = pa.array(rows + self.first_stream)
                arrays, rows = self._flatten(arrays, rows)
            size = batch_rows(sum(_row_bytes(arrays[i]) for i in fields))
            for part in (slice(start, start + size) for start in range(0, len(rows), size)):
                yield (
                    [self._cast(arrays[i][part], i) for i in fields],
                    partial(self._place, rows[part]),
                )

    def _place(self, rows: Ints, row: int) -> str:
        return f"{self.path}, row {rows[row] + 1:,}"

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
        flat = {
            i: a.flatten() if is_list(a.type) else _encoded(a).take(owner)
            for i, a in arrays.items()
        }
        return flat, rows[owner]


def _encoded(values: pa.Array) -> pa.Array:
    """Text in a form in which repeating it costs little."""
    is_text = _value_type(values.type) == pa.string() and not pa.types.is_dictionary(values.type)
    return values.cast(pa.large_string()).dictionary_encode() if is_text else values


def _row_bytes(values: pa.Array) -> float:
    """The mean size of a value once it is spelled out."""
    if pa.types.is_dictionary(values.type) and _value_type(values.type) == pa.string():
        lengths = pc.binary_length(values.dictionary.cast(pa.large_string()))
        return 8 + float(pc.mean(lengths.take(values.indices)).as_py() or 0)
    return max(8, float(values.nbytes) / max(len(values), 1))


class ParquetSource(ColumnarSource):
    def __init__(self, path: Path, channels: list[str]) -> None:
        with with_path_in_errors(path), pq.ParquetFile(path) as file:
            stored, self._metadata = file.schema_arrow, file.metadata
        super().__init__(path, stored, self._metadata.num_rows, channels)
        self._text = [
            field.name for field in stored if field.type in (pa.string(), pa.large_string())
        ]

    def _stored_batches(self, names: list[str]) -> Iterator[pa.RecordBatch]:
        size, repeated, legacy = self._survey(names)
        # Without a buffer size, Arrow holds a whole row group, however large.
        options = {"buffer_size": 1 << 20, "pre_buffer": False}
        if legacy:
            with pq.ParquetFile(self.path, coerce_int96_timestamp_unit="ms", **options) as file:
                for batch in file.iter_batches(size, columns=legacy, use_threads=False):
                    for name, column in zip(legacy, batch.columns, strict=True):
                        stamps = pc.list_flatten(column) if is_list(column.type) else column
                        column_stamps(stamps, f"{self.path}: column {name!r}", None)
        with pq.ParquetFile(self.path, read_dictionary=repeated, **options) as file:
            yield from file.iter_batches(size, columns=names, use_threads=False)

    def _survey(self, names: list[str]) -> tuple[int, list[str], list[str]]:
        """The rows in a batch; the text columns to keep encoded; the columns of INT96 stamps.

        Arrow would spell out every copy of a long key, and lets INT96 stamps wrap round.
        """
        row_bytes, repeated, legacy = 8.0, set(self._text) & set(names), set()
        for group in map(self._metadata.row_group, range(self._metadata.num_row_groups)):
            group_bytes = 0
            for column in map(group.column, range(group.num_columns)):
                name = re.sub(r"\.list\.\w+$", "", column.path_in_schema)
                if name in names:
                    group_bytes += max(8 * column.num_values, column.total_uncompressed_size)
                    legacy |= {name} if column.physical_type == "INT96" else set()
                    # Past this, the writer gave up on a dictionary, so ours would grow too.
                    if column.total_uncompressed_size > 4 * column.num_values + 2 * BATCH_BYTES:
                        repeated -= {name}
            row_bytes = max(row_bytes, group_bytes / max(group.num_rows, 1))
        return batch_rows(row_bytes), sorted(repeated), sorted(legacy)


class ArrowSource(ColumnarSource):
    """Arrow's file format, which is also Feather's."""

    def __init__(self, path: Path, channels: list[str]) -> None:
        with with_path_in_errors(path):
            dataset = ds.dataset(path, format="arrow")
            super().__init__(path, dataset.schema, dataset.count_rows(), channels)

    def _stored_batches(self, names: list[str]) -> Iterator[pa.RecordBatch]:
        with pa.OSFile(str(self.path)) as stream:
            fields = [self.schema.names.index(name) for name in names]
            file = pa.ipc.open_file(stream, options=pa.ipc.IpcReadOptions(included_fields=fields))
            yield from map(file.get_batch, range(file.num_record_batches))
