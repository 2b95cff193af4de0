"""Rows in order of their keys: checked as they pass, or sorted on disk by DuckDB."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import chain
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamsig._tables.arrow import changes
from streamsig._utils.typing import Column
from streamsig.errors import TooLarge
from streamsig.files._read.source import batch_rows

Batches = Iterable[pa.RecordBatch]

_BYTES_PER_THREAD = 128 << 20
_READ_AHEAD = 3


class OutOfOrder(Exception):
    """The rows need sorting after all."""


def _neighbors(
    batches: Batches, names: Sequence[Column]
) -> Iterator[tuple[pa.RecordBatch, pa.RecordBatch, pa.RecordBatch]]:
    """Each batch, its columns `names`, and those of the row before each row (or the first)."""
    last = None
    for batch in batches:
        rows = batch.select(names)
        head = rows.slice(0, 1) if last is None else last
        yield batch, rows, pa.concat_batches([head, rows.slice(0, len(rows) - 1)])
        last = rows.slice(len(rows) - 1)


def checked(
    batches: Batches, order: Sequence[Column], within: Sequence[Column]
) -> Iterator[pa.RecordBatch]:
    """`batches`, for as long as rows that agree in `within` ascend by the columns `order`."""
    if not order:
        yield from batches
        return
    for batch, rows, before in _neighbors(batches, [*within, *order]):
        falls = pc.greater(before[order[-1]], rows[order[-1]])
        for name in reversed(rows.column_names[:-1]):
            falls = pc.and_(falls, pc.equal(before[name], rows[name]))
            if name in order:
                falls = pc.or_(falls, pc.greater(before[name], rows[name]))
        if falls.true_count:
            raise OutOfOrder
        yield batch


def run_starts(batches: Batches, names: Sequence[Column]) -> Iterator[pa.RecordBatch]:
    """The columns `names` of each row where they change."""
    for number, (_, rows, before) in enumerate(_neighbors(batches, names)):
        starts = rows.filter(changes(before.columns, rows.columns))
        yield starts if number else pa.concat_batches([rows.slice(0, 1), starts])


def ahead(
    items: Iterator[pa.RecordBatch], interrupt: Callable[[], None] | None = None
) -> Generator[pa.RecordBatch]:
    """`items`, read a few ahead in another thread, which `interrupt` stops early."""
    with ThreadPoolExecutor(1) as reader:
        pending = deque(reader.submit(next, items, None) for _ in range(_READ_AHEAD))
        try:
            while (item := pending[0].result()) is not None:
                pending.popleft()
                pending.append(reader.submit(next, items, None))
                yield item
        finally:
            running = [future for future in reversed(pending) if not future.cancel()]
            while interrupt and wait(running, timeout=0.05).not_done:
                interrupt()


def sort(
    batches: Batches, order: Sequence[Column], memory: int, scratch: Path, threads: int
) -> Generator[pa.RecordBatch]:
    """The rows sorted by the columns `order`, with ties as they came."""
    batches = iter(batches)
    if (head := next(batches, None)) is None:
        return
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
        size = batch_rows(max(8 * len(names), head.nbytes / max(len(head), 1)))
        for batch in query.project(", ".join(names)).to_arrow_reader(size):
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
