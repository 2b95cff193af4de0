"""Files of labels: their keys and times as those of ticks are read, and their other columns too."""

from collections import Counter
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from streamsig._disk.paths import Inputs, find_files
from streamsig._streams.layout import Layout
from streamsig._tables.arrow import with_column
from streamsig.errors import InvalidValue, TooLarge
from streamsig.files._read.rows import FileOptions, Rows, open_source
from streamsig.files._read.source import FileColumn, fold
from streamsig.files._read.text import NumberReader

# Such as 007, or an identifier with more digits than float64 keeps.
_CODE = r"^0\d|^[+-]?\d{16,}$"


class _LabelRows(Rows):
    """Rows without channels."""

    def _other_columns(self, taken: list[str]) -> list[str]:
        return []


def read_labels(inputs: Inputs, layout: Layout, options: FileOptions, limit: int) -> pa.Table:
    """The labels in the order of their files, which may take `limit` bytes."""
    by, time = list(map(str, layout.by)), list(map(str, layout.time))
    options = options._replace(names=[], tz=None)
    first = open_source(find_files(inputs)[0], [*by, *time], [], options)
    places = {first.find(name): name for name in [*by, *time]}
    spelled = Counter(map(fold, first.schema.names))
    names = [
        places.get(place, name)
        for place, name in enumerate(first.schema.names)
        if place in places or (name and spelled[fold(name)] == 1)
    ]
    others = [name for name in names if name not in places.values()]
    layout = Layout.of([*by, *others], time, time_unit=layout.time_unit)
    rows, batches, size = _LabelRows(inputs, layout, options, any_clock=True), [], 0
    for batch in rows.batches():
        batches.append(batch)
        if (size := size + batch.nbytes) > limit:
            raise TooLarge("the labels in `at` are more than the budget holds; raise `memory`")
    table = pa.Table.from_batches(batches, rows.schema).select([*dict.fromkeys([*names, *by])])
    for name in filter(first.is_untyped, others):
        read = NumberReader(first, [name], options.decimal)
        table = with_column(table, name, _as_numbers(name, table[name], read))
    return table


def _as_numbers(name: str, column: pa.ChunkedArray, read: NumberReader) -> pa.ChunkedArray:
    """Text that is surely all numbers as numbers. Any other stays as it was written."""
    if column.type == pa.string() and not pc.any(pc.match_substring_regex(column, _CODE)).as_py():
        with suppress(InvalidValue):
            numbers = read(FileColumn(name, column.combine_chunks(), str))[0]
            if numbers.null_count < len(numbers):
                return pa.chunked_array([numbers])
    return column
