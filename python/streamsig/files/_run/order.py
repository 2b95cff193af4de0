"""Rows in order of their keys, checked as they pass."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait

import pyarrow as pa
import pyarrow.compute as pc

from streamsig._tables.arrow import changes
from streamsig._utils.typing import Column

Batches = Iterable[pa.RecordBatch]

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
