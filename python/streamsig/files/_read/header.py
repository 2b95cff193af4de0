"""Finding the header of a CSV file, and with it the delimiter."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from streamsig._disk.paths import partition_values
from streamsig.errors import InvalidValue
from streamsig.files._read.source import fold
from streamsig.files._read.text import MISSING, NUMBER

_DELIMITERS = ",;\t|"
_TIME = re.compile(r"\d+[-/.:]\d+[-/.:]\d+")


class Header(NamedTuple):
    end: int  # the number of lines before the first row
    delimiter: str
    names: list[str]


def find_header(path: Path, lines: list[str], wanted: Sequence[str]) -> Header:
    """The first line that names the `wanted` columns, other than those that folders give."""
    needed = set(map(fold, wanted)) - set(map(fold, partition_values(path)))
    records = list(_records(path, lines, lambda names: (_named(names, needed), len(names))))
    found = next((i for i, r in enumerate(records) if _named(r.names, needed) == len(needed)), None)
    first = (
        records[0] if found is None or sum(map(bool, records[found].names)) < 2 else records[found]
    )
    after = records[records.index(first) + 1 :][:1]
    if (
        len(first.names) > 1
        and all(len(r.names) == len(first.names) and _is_text(r) for r in [first, *after])
        and after
    ):
        raise InvalidValue(
            f"{path} has a header of several lines: lines {first.end} and {after[0].end} both hold "
            "only names. Keep one line, with a name for every column"
        )
    if found is None:
        # The likeliest line, so that the message for a wrong name can list the right ones.
        likeliest = max(records, key=lambda r: (_named(r.names, needed), len(r.names)))
        if (
            not _has_numbers(records[0])
            or _named(likeliest.names, needed)
            or any(map(_is_text, records))
        ):
            return likeliest
    header = records[found or 0]
    if found is None or (not needed and _has_numbers(header)):
        raise InvalidValue(
            f"{path}, line {header.end} holds numbers where a header should be. If the file has "
            "none, name its columns with `names`. If that is one, choose from it with `columns`"
        )
    return header


def given_header(path: Path, lines: list[str], names: list[str]) -> Header:
    """For a file whose first line is a row."""
    first = next(_records(path, lines, lambda fields: (len(fields) == len(names), len(fields))))
    if len(first.names) != len(names):
        raise InvalidValue(
            f"`names` lists {len(names)} columns, but {path}, line {first.end} has "
            f"{len(first.names)}"
        )
    if list(map(fold, first.names)) == list(map(fold, names)):
        return Header(first.end, first.delimiter, names)
    return Header(0, first.delimiter, names)


def _records(
    path: Path, lines: list[str], merit: Callable[[list[str]], tuple[int, int]]
) -> Iterator[Header]:
    """Each line that is not blank, split by the delimiter that gives it the most merit."""
    starts = [
        start
        for start, line in enumerate(lines)
        if line.strip(_DELIMITERS + ' "\r\n') and not re.fullmatch(r"sep=.\s*", line)
    ]
    if not starts:
        raise InvalidValue(f"{path} is empty: it has not even a header")
    for start in starts:
        splits = [(*_split(lines[start:], mark), mark) for mark in _DELIMITERS]
        names, height, mark = max(splits, key=lambda split: merit(split[0]))
        yield Header(start + height, mark, names)


def _split(lines: list[str], delimiter: str) -> tuple[list[str], int]:
    """The first record of `lines`, and how many lines it takes."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        return next(reader), reader.line_num
    except csv.Error:
        return [], 1


def _named(names: list[str], needed: set[str]) -> int:
    return len(needed.intersection(map(fold, names)))


def _has_numbers(record: Header) -> bool:
    return any(re.fullmatch(NUMBER, re.sub("[,.' ]", "", name)) for name in record.names)


def _is_text(record: Header) -> bool:
    """Whether no field could be a channel's value or a time, so that this is no row."""
    fields = [name.strip().lower() for name in record.names]
    return not _has_numbers(record) and not any(f in MISSING or _TIME.match(f) for f in fields)
