"""What Arrow's own kernels leave to be done with a column."""

import unicodedata
from collections.abc import Sequence
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from streamsig._utils.extras import needs
from streamsig._utils.typing import Array, Column, Ints
from streamsig.errors import InvalidType

with needs("frames"):
    import pyarrow as pa
    import pyarrow.compute as pc

# A `take` joins the chunks of a column, whose 32-bit offsets overflow here.
_STRING_BYTES = 2**31


def holds_numbers(kind: pa.DataType) -> bool:
    types = pa.types
    tests = types.is_integer, types.is_floating, types.is_boolean, types.is_decimal, types.is_null
    return any(test(kind) for test in tests)


def is_list(kind: pa.DataType) -> bool:
    return hasattr(kind, "value_field")


def list_lengths(lists: pa.Array) -> Ints:
    """The number of items in each list. A null one has none."""
    return np.asarray(pc.list_value_length(lists).fill_null(0), np.int64)


def changes(before: Sequence[pa.Array], after: Sequence[pa.Array]) -> pa.Array:
    """Where any column differs between two sets of rows. A null differs from everything."""
    return reduce(pc.or_, map(pc.not_equal, before, after)).fill_null(True)


def with_column(table: pa.Table, name: Column, values: object) -> pa.Table:
    column = values if isinstance(values, pa.ChunkedArray | pa.Array) else pa.array(values)
    return table.set_column(table.schema.get_field_index(name), name, column)


def composed(text: pa.Array) -> pa.Array:
    """Text in Unicode's normal form C, in which keys that look the same are the same."""
    if not pa.types.is_string(text.type) and not pa.types.is_large_string(text.type):
        return text
    if pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        return text
    # Not Arrow's `utf8_normalize`, which in older versions never composes.
    distinct = text.unique()
    forms = [item and unicodedata.normalize("NFC", item) for item in distinct.to_pylist()]
    return pa.array(forms, text.type).take(pc.index_in(text, distinct))


def plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The column in a type that Arrow's kernels take, and that is the same for all text."""
    kind, types = column.type, pa.types
    if types.is_dictionary(kind):
        encoded = column.combine_chunks()
        return pa.chunked_array([plain(encoded.dictionary).take(encoded.indices)])
    if isinstance(kind, pa.BaseExtensionType):
        return column.cast(kind.storage_type)
    if types.is_string(kind) or types.is_string_view(kind):
        return column.cast(pa.large_string())
    return column.cast(pa.large_binary()) if types.is_binary_view(kind) else column


def take(column: pa.ChunkedArray, rows: Ints) -> pa.ChunkedArray:
    if pa.types.is_string_view(column.type) or pa.types.is_binary_view(column.type):
        # Arrow cannot take from views, and in some versions a cast to them crashes on export.
        return pa.array(plain(column).take(rows).to_numpy(zero_copy_only=False), column.type)
    if pa.types.is_string(column.type) and column.nbytes >= _STRING_BYTES:
        return plain(column).take(rows)
    return column.take(rows)


def ranks(column: pa.ChunkedArray, label: str) -> Array:
    """Numbers that sort as the values of an Arrow column do. Nulls get any number."""
    kind = column.type
    if not len(column) or column.null_count == len(column):
        return np.zeros(len(column), np.int64)
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return np.asarray((column.fill_null(0) if column.null_count else column).to_numpy())
    if pa.types.is_temporal(kind) and not pa.types.is_interval(kind):
        return ranks(column.cast(pa.int64() if kind.bit_width == 64 else pa.int32()), label)
    try:
        if pa.types.is_dictionary(kind):
            return _ranks_of_encoded(column)
        column = plain(column)
        head = column[:1024]
        if (pc.sum(pc.not_equal(head[1:], head[:-1])).as_py() or 0) * 4 > len(head):
            return _ranks_of_encoded(column.dictionary_encode())
        # Equal keys come together, so only the first of each run need be looked up.
        changed = changes([column[:-1]], [column[1:]]).to_numpy()
        starts = np.concatenate([[0], np.flatnonzero(changed) + 1])
        firsts = _ranks_of_encoded(column.take(starts).dictionary_encode())
        return np.repeat(firsts, np.diff(starts, append=len(column)))
    except (pa.ArrowNotImplementedError, pa.ArrowTypeError) as error:
        raise InvalidType(f"{label} has type {kind}, which cannot be sorted") from error


def _ranks_of_encoded(column: pa.ChunkedArray) -> NDArray[np.int32]:
    encoded = column.combine_chunks()
    rank = (
        pc.rank(composed(plain(encoded.dictionary)), tiebreaker="dense").to_numpy().astype(np.int32)
    )
    taken: NDArray[np.int32] = rank.take(encoded.indices.fill_null(0).to_numpy())
    return taken
