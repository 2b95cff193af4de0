"""Long text keys as their ranks while rows are sorted, since a sort holds many copies of a row."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from streamsig._tables.arrow import with_column
from streamsig.files._read.source import batch_rows
from streamsig.files._run.order import Batches

_LONG_BYTES = 64


def long_keys(head: pa.RecordBatch | None, by: list[str]) -> list[str]:
    """The key columns whose text is long, going by the first rows."""
    if head is None:
        return []
    text = [name for name in by if head[name].type == pa.string()]
    return [name for name in text if head[name].nbytes > _LONG_BYTES * len(head)]


def distinct_keys(batches: Batches, limit: int) -> dict[str, pa.Array]:
    """Each column's values in order, or nothing if they take more than `limit` bytes."""
    found: dict[str, pa.Array] = {}
    for batch in batches:
        for name, column in zip(batch.schema.names, batch.columns, strict=True):
            found[name] = pa.chunked_array([found.get(name, column[:0]), column.unique()]).unique()
        if sum(values.nbytes for values in found.values()) > limit:
            return {}
    return {name: values.sort() for name, values in found.items()}


def encoded(batches: Batches, keys: dict[str, pa.Array]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        for name, values in keys.items():
            batch = with_column(batch, name, pc.index_in(batch[name], values))
        yield batch


def decoded(batches: Batches, keys: dict[str, pa.Array]) -> Iterator[pa.RecordBatch]:
    key_bytes = sum(pc.max(pc.binary_length(values)).as_py() for values in keys.values())
    for whole in batches:
        size = batch_rows(key_bytes + 8 * whole.num_columns)
        for batch in (whole[start : start + size] for start in range(0, len(whole), size)):
            for name, values in keys.items():
                batch = with_column(batch, name, values.take(batch[name]))
            yield batch
