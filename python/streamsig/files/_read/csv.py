"""CSV files as sources. Every value is read as text, so that no type is guessed from a sample."""

import codecs
import io
import re
from collections.abc import Iterator, Sequence
from functools import partial, reduce
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as pv

from streamsig._disk.paths import COMPRESSIONS
from streamsig._tables.arrow import list_lengths
from streamsig._utils.runs import offsets_of
from streamsig.errors import InvalidValue
from streamsig.files._read.header import find_header, given_header
from streamsig.files._read.source import (
    BATCH_BYTES,
    PlacedArrays,
    Source,
    with_path_in_errors,
)
from streamsig.files._read.text import has_byte

_HEADER_LINES = 100


class CsvSource(Source):
    """A text file with these `names`, or whose header is the first line that has those `wanted`."""

    delimiter: str

    def __init__(self, path: Path, wanted: Sequence[str], encoding: str, names: list[str]) -> None:
        self.path = path
        try:
            self._encoding = codecs.lookup(encoding).name
            "".encode(encoding)  # some codecs are not for text
        except (LookupError, ValueError):
            raise InvalidValue(f"encoding {encoding!r} is unknown; try cp1252 or utf-16") from None
        with with_path_in_errors(path), self._open() as stream:
            head = stream.read(BATCH_BYTES // 4).decode(encoding, errors="replace")
        lines = list(islice(io.StringIO(head.removeprefix("\ufeff"), newline=""), _HEADER_LINES))
        if any("\0" in line for line in lines[:1]):
            raise self._undecodable()
        self._skip, self.delimiter, names = (
            given_header(path, lines, names) if names else find_header(path, lines, wanted)
        )
        if any("\ufffd" in name or "\0" in name for name in names):
            raise self._undecodable()
        super().__init__(path, pa.schema((name.strip(), pa.string()) for name in names))
        if path.suffix.lower() not in COMPRESSIONS:
            self.row_estimate = path.stat().st_size * max(head.count("\n") - 1, 1) // len(head)

    def _open(self) -> pa.NativeFile:
        return pa.input_stream(self.path, compression=COMPRESSIONS.get(self.path.suffix.lower()))

    def _undecodable(self) -> InvalidValue:
        return InvalidValue(
            f"{self.path} is not {self._encoding} text. Give its encoding with `encoding` "
            "(such as cp1252 or utf-16), or save it as UTF-8"
        )

    def channels(self) -> list[str]:
        # A column with no name is an index, or follows a delimiter at the end of each line.
        return [name for name in self.schema.names if not re.fullmatch(r"(Unnamed: \d+)?", name)]

    def _batches(self, fields: list[int]) -> Iterator[PlacedArrays]:
        odd = _OddLines(self.path, self.delimiter)
        try:
            with self._open() as stream:
                first = self._skip + 1
                for batch in self._reader(stream, odd):
                    lines: Any = range(first, first + len(batch))
                    first += len(batch)
                    self._check_quotes(batch, partial(odd.place, lines))
                    arrays = [_tidy(batch.column(i)) for i in fields]
                    if all(array.null_count for array in arrays):
                        used = reduce(pc.or_, (_tidy(array).is_valid() for array in batch.columns))
                        arrays = [array.filter(used) for array in arrays]
                        lines = np.asarray(lines)[used.to_numpy(zero_copy_only=False)]
                    yield arrays, partial(odd.place, lines)
        except UnicodeError as error:
            raise self._undecodable() from error
        except pa.ArrowInvalid as error:
            self._explain(error, odd.ragged)

    def _reader(self, stream: pa.NativeFile, odd: "_OddLines") -> Iterator[pa.RecordBatch]:
        names = [str(i) for i in range(len(self.schema))]
        yield from pv.open_csv(
            stream,
            pv.ReadOptions(
                use_threads=False,
                block_size=BATCH_BYTES // 2,
                skip_rows=self._skip,
                column_names=names,
                encoding="utf8" if "utf-8" in self._encoding else self._encoding,
            ),
            pv.ParseOptions(
                delimiter=self.delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=odd.handle,
            ),
            pv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )

    def _explain(self, error: pa.ArrowInvalid, row: pv.InvalidRow | None) -> None:
        """Raise what Arrow's error means, unless it is just that no row follows the header."""
        if row is not None:
            raise InvalidValue(
                f"{self.path}, line {row.number:,} has {row.actual_columns} fields, but the "
                f"header has {row.expected_columns}: {row.text[:120]!r}"
            ) from error
        if "invalid UTF8" in str(error):
            raise self._undecodable() from error
        if "straddl" in str(error):
            raise InvalidValue(
                f"{self.path} has a quote that is never closed, or a line of megabytes"
            ) from error
        if "Empty CSV file" not in str(error) and "Could not skip" not in str(error):
            raise error

    def _check_quotes(self, batch: pa.RecordBatch, place: "partial[str]") -> None:
        """Refuse a stray quote, which would turn the rows after it into one value."""
        mark, gaps = self.delimiter, len(self.schema) - 1
        for position, values in enumerate(batch.columns):
            if has_byte(values, b"\n\r"):
                lines = pc.split_pattern_regex(values, r"[\r\n]+")
                marks = pc.count_substring(lines.flatten(), mark).to_numpy()
                offsets = offsets_of(list_lengths(lines))
                # The rest of its own row, and then a whole row or one as far as this column.
                first, last = marks[offsets[:-1]], marks[offsets[1:] - 1]
                marks = np.where(np.isin(np.arange(len(marks)), offsets), -1, marks)
                later = np.maximum.reduceat(marks, offsets[:-1])
                split = (first == gaps - position) & (last == position) & (later >= 0)
                swallowed = pa.array((later >= gaps) | split)
                if swallowed.true_count:
                    raise InvalidValue(
                        f"{place(pc.index(swallowed, True).as_py())} has a quote that is not "
                        "closed, and would swallow the rows after it"
                    )


class _OddLines:
    """Lines with the wrong number of fields: blank ones, which are skipped, and the first other."""

    def __init__(self, path: Path, delimiter: str) -> None:
        self._path, self._filler = path, f' \t"\x1a{delimiter}'
        self._blank: list[int] = []
        self.ragged: Any = None

    def handle(self, row: pv.InvalidRow) -> str:
        if row.text.strip(self._filler):
            self.ragged = self.ragged or row
            return "error"
        self._blank.append(row.number)
        return "skip"

    def place(self, lines: Sequence[int], row: int) -> str:
        line = lines[row]
        for blank in self._blank:
            line += blank <= line
        return f"{self._path}, line {line:,}"


def _tidy(values: pa.Array) -> pa.Array:
    """Text without its padding, and null where none is left."""
    if has_byte(values, b"\0"):  # as fixed-width exports pad
        values = pc.utf8_rtrim(values, "\0")
    if has_byte(values, b" \t\xa0"):
        if has_byte(values, b'"'):  # after a space, the parser takes quotes for text
            values = pc.replace_substring_regex(values, r'^\s+"(.*)"\s*$', r"\1")
        values = pc.utf8_trim_whitespace(values)
    empty = pc.equal(pc.binary_length(values), 0)
    return pc.if_else(empty, None, values) if empty.true_count else values
