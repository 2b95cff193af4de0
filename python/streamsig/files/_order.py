"""Rows in order of their keys: checked as they pass, or sorted on disk by DuckDB."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamsig.files._source import BATCH_BYTES

Batches = Iterable[pa.RecordBatch]

_BYTES_PER_THREAD = 128 << 20


class OutOfOrder(Exception):
    """The rows need sorting after all."""


def checked(batches: Batches, order: list[str]) -> Iterator[pa.RecordBatch]:
    """`batches`, for as long as their rows ascend by the columns `order`."""
    last = None
    for batch in batches:
        keys = batch.select(order)
        if order:
            if last is not None and _descends(last, keys.slice(0, 1)):
                raise OutOfOrder
            if _descends(keys.slice(0, len(keys) - 1), keys.slice(1)):
                raise OutOfOrder
            last = keys.slice(len(keys) - 1)
        yield batch


def _descends(earlier: pa.RecordBatch, later: pa.RecordBatch) -> bool:
    falls = None
    for before, after in reversed(list(zip(earlier.columns, later.columns, strict=True))):
        fall = pc.greater(before, after)
        falls = fall if falls is None else pc.or_(fall, pc.and_(pc.equal(before, after), falls))
    return falls is not None and falls.true_count > 0


def sort(
    batches: Batches, schema: pa.Schema, order: list[str], memory: int, scratch: Path, threads: int
) -> Iterator[pa.RecordBatch]:
    """The rows sorted by the columns `order`, with ties as they came."""
    # DuckDB sees neither the user's names nor times, some of which it would round.
    plain = [_storage(kind) for kind in schema.types]
    names = [f"c{i}" for i in range(len(schema))]
    numbered = pa.schema([*zip(names, plain, strict=True), ("position", pa.int64())])
    failure: list[Exception] = []

    def feed() -> Iterator[pa.RecordBatch]:
        first = 0
        try:
            for batch in batches:
                columns = [a.view(kind) for a, kind in zip(batch.columns, plain, strict=True)]
                positions = np.arange(first, first + len(batch))
                first += len(batch)
                yield pa.record_batch([*columns, positions], schema=numbered)
        except Exception as error:  # DuckDB would hand it back as text
            failure.append(error)
            raise

    config: dict[str, str | bool | int | float | list[str]] = {
        "memory_limit": f"{memory}B",
        "temp_directory": str(scratch / "sorting"),
        "threads": max(1, min(threads, memory // _BYTES_PER_THREAD)),
    }
    keys = [names[schema.get_field_index(name)] for name in order]
    try:
        with duckdb.connect(config=config) as database:
            database.execute("SET enable_progress_bar = false")
            # A bare stream, since DuckDB would read far ahead in a pyarrow reader.
            stream = pa.RecordBatchReader.from_batches(numbered, feed()).__arrow_c_stream__()
            query = database.from_arrow(stream).order(", ".join([*keys, "position"]))
            size = max(1, BATCH_BYTES // (8 * len(names)))
            for batch in query.project(", ".join(names)).to_arrow_reader(size):
                columns = zip(batch.columns, plain, schema.types, strict=True)
                yield pa.record_batch(
                    [values.cast(stored).view(kind) for values, stored, kind in columns],
                    schema=schema,
                )
    except (duckdb.Error, pa.ArrowException, OSError, RuntimeError) as error:
        if failure:
            raise failure[0] from None
        if isinstance(error.__cause__, KeyboardInterrupt | SystemExit):
            raise error.__cause__ from None
        cause = str(error).splitlines()[0]
        if "Out of Memory" in cause and "temp" not in str(error):
            raise MemoryError("the rows cannot be sorted in so little; raise --memory") from error
        raise OSError(f"sorting the rows in {scratch.parent} failed: {cause}") from error


def _storage(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_temporal(kind):
        return pa.int64() if kind.bit_width == 64 else pa.int32()
    return kind
