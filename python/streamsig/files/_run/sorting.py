"""Rows sorted in memory if they fit, and else on disk by DuckDB."""

from collections import deque
from collections.abc import Generator, Iterator, Sequence
from itertools import chain
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa

from streamsig._tables.arrow import ranks
from streamsig._utils.sorting import sort_order
from streamsig._utils.typing import Column
from streamsig.errors import TooLarge
from streamsig.files._read.source import batch_rows
from streamsig.files._run.budget import Budget
from streamsig.files._run.order import Batches, ahead

_BYTES_PER_THREAD = 128 << 20
# What finding an order in memory takes for each row, beside the row itself.
_BYTES_PER_ROW = 32


def sort(
    batches: Batches, order: Sequence[Column], budget: Budget, scratch: Path, threads: int
) -> Generator[pa.RecordBatch]:
    """The rows sorted by the columns `order`, with ties as they came."""
    batches, held, size = iter(batches), deque[pa.RecordBatch](), 0
    for batch in batches:
        held.append(batch)
        if (size := size + batch.nbytes + _BYTES_PER_ROW * len(batch)) > budget.sorted_in_memory:
            rows = chain((held.popleft() for _ in range(len(held))), batches)
            yield from _on_disk(rows, order, budget.sorting, scratch, threads)
            return
    if held:
        table = pa.concat_batches(held)
        held.clear()
        yield from _in_memory(table, order)


def _in_memory(rows: pa.RecordBatch, order: Sequence[Column]) -> Iterator[pa.RecordBatch]:
    places = sort_order([ranks(pa.chunked_array([rows[name]]), repr(name)) for name in order])
    size = _batch_size(rows)
    for start in range(0, len(rows), size):
        yield rows.slice(start, size) if places is None else rows.take(places[start : start + size])


def _batch_size(like: pa.RecordBatch) -> int:
    return batch_rows(max(8 * like.num_columns, like.nbytes / max(len(like), 1)))


def _on_disk(
    batches: Iterator[pa.RecordBatch],
    order: Sequence[Column],
    memory: int,
    scratch: Path,
    threads: int,
) -> Generator[pa.RecordBatch]:
    head = next(batches)
    schema, batches = head.schema, chain([head], batches)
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

    def sorted_batches(database: duckdb.DuckDBPyConnection) -> Iterator[pa.RecordBatch]:
        database.execute("SET enable_progress_bar = false")
        # A bare stream, since DuckDB would read far ahead in a pyarrow reader.
        stream = pa.RecordBatchReader.from_batches(numbered, feed()).__arrow_c_stream__()
        query = database.from_arrow(stream).order(", ".join([*keys, "position"]))
        for batch in query.project(", ".join(names)).to_arrow_reader(_batch_size(head)):
            columns = zip(batch.columns, plain, schema.types, strict=True)
            arrays = [values.cast(stored).view(kind) for values, stored, kind in columns]
            yield pa.record_batch(arrays, schema=schema)

    try:
        # In another thread, since DuckDB would turn this one's Ctrl-C into an error of its own.
        with duckdb.connect(config=config) as database:
            yield from ahead(sorted_batches(database), database.interrupt)
    except (duckdb.Error, pa.ArrowException, OSError, RuntimeError) as error:
        if failure:
            raise failure[0] from None
        cause = str(error).splitlines()[0]
        if "Out of Memory" in cause and "temp" not in str(error):
            raise TooLarge("the rows cannot be sorted in so little; raise `memory`") from error
        raise OSError(f"sorting the rows in {scratch.parent} failed: {cause}") from error


def _storage(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_temporal(kind):
        return pa.int64() if kind.bit_width == 64 else pa.int32()
    return kind
