"""CSV files as sources. Every value is read as text, so that no type is guessed from a sample."""

import codecs
import csv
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

from streamsig._disk.paths import COMPRESSIONS, partition_values
from streamsig.errors import InvalidValue
from streamsig.files._read.source import (
    BATCH_BYTES,
    PlacedArrays,
    Source,
    fold,
    with_path_in_errors,
)
from streamsig.files._read.text import NUMBER, has_byte

_DELIMITERS = ",;\t|"
_HEADER_LINES = 100


class CsvSource(Source):
    """A text file whose header is the first line that names the `wanted` columns."""

    delimiter: str

    def __init__(self, path: Path, wanted: Sequence[str], encoding: str) -> None:
        self.path = path
        try:
            self._encoding = codecs.lookup(encoding).name
            "".encode(encoding)  # some codecs are not for text
        except LookupError:
            raise InvalidValue(f"encoding {encoding!r} is unknown; try cp1252 or utf-16") from None
        with with_path_in_errors(path), self._open() as stream:
            head = stream.read(BATCH_BYTES // 4).decode(encoding, errors="replace")
        lines = list(islice(io.StringIO(head.removeprefix("\ufeff"), newline=""), _HEADER_LINES))
        if any("\0" in line for line in lines[:1]):
            raise self._undecodable()
        self._skip, self.delimiter, names = self._find_header(lines, wanted)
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

    def _find_header(self, lines: list[str], wanted: Sequence[str]) -> tuple[int, str, list[str]]:
        """The number of lines up to the header's end, the delimiter, and the names."""
        needed = set(map(fold, wanted))
        in_folders = set(map(fold, partition_values(self.path)))
        candidates = []
        for start, line in enumerate(lines):
            if not line.strip(_DELIMITERS + ' "\r\n') or re.fullmatch(r"sep=.\s*", line):
                continue
            splits = [(*_split(lines[start:], mark), mark) for mark in _DELIMITERS]
            names, height, mark = max(splits, key=lambda s: (_named(s[0], needed), len(s[0])))
            candidates.append((start + height, mark, names))
            if needed - in_folders <= set(map(fold, names)):
                break
        else:
            if not candidates:
                raise InvalidValue(f"{self.path} is empty: it has not even a header")
            # The likeliest line, so that the message for a wrong name can list the right ones.
            return max(candidates, key=lambda c: (_named(c[2], needed), len(c[2])))
        if not needed and any(re.fullmatch(NUMBER, name.strip()) for name in names):
            raise InvalidValue(
                f"{self.path}, line {start + 1} holds numbers where a header should be. Add a "
                "line of column names or, if that is one, choose from it with `columns`"
            )
        return candidates[-1]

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
                f"header on line {self._skip} has {row.expected_columns}: {row.text[:120]!r}"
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
        row_inside = rf"[\r\n]([^\r\n]*\x{ord(self.delimiter):02x}){{{len(self.schema) - 1}}}"
        for values in batch.columns:
            if has_byte(values, b"\n\r"):
                swallowed = pc.match_substring_regex(values, row_inside)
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


def _split(lines: list[str], delimiter: str) -> tuple[list[str], int]:
    """The first record of `lines`, and how many lines it takes."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        return next(reader), reader.line_num
    except csv.Error:
        return [], 1


def _named(names: list[str], needed: set[str]) -> int:
    return len(needed.intersection(map(fold, names)))


def _tidy(values: pa.Array) -> pa.Array:
    """Text without its padding, and null where none is left."""
    if has_byte(values, b" \t\xa0"):
        if has_byte(values, b'"'):  # after a space, the parser takes quotes for text
            values = pc.replace_substring_regex(values, r'^\s+"(.*)"\s*$', r"\1")
        values = pc.utf8_trim_whitespace(values)
    empty = pc.equal(pc.binary_length(values), 0)
    return pc.if_else(empty, None, values) if empty.true_count else values
