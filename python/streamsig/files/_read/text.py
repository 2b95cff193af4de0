"""Numbers from text, with a decimal point or a decimal comma."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from streamsig.files._read.source import FileColumn, Source, fold

NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"
MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "nat", "null", "none", "\\n"}
_AMBIGUOUS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_SPACES = " '\u00a0\u202f\u2019"


def has_byte(values: pa.Array, wanted: bytes) -> bool:
    """Whether any of these bytes may be in a string array. Far faster than a regex."""
    data = values.buffers()[2]
    text = b"" if data is None else data.to_pybytes()
    return any(byte in text for byte in wanted)


def first_match(parts: Iterable[FileColumn], pattern: str) -> tuple[FileColumn, int] | None:
    """The first value of a column that matches `pattern`. Reading stops there."""
    for part in parts:
        matches = pc.match_substring_regex(part.values, pattern)
        if matches.true_count:
            return part, pc.index(matches, True).as_py()
    return None


def without_missing(values: pa.Array) -> pa.Array:
    """Null for NA and its like."""
    return pc.if_else(pc.is_in(pc.ascii_lower(values), pa.array(MISSING)), None, values)


def _spelling(decimal: str) -> str:
    """A number with this decimal mark, its digits perhaps in groups of three."""
    group = _SPACES + ("," if decimal == "." else ".")
    whole = rf"(\d+|[1-9]\d{{0,2}}([{group}]\d{{3}})+)"
    return rf"^[+-]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][+-]?\d+)?$"


class NumberReader:
    """Reads the text columns `names` of one file, which share a decimal mark."""

    def __init__(self, source: Source, names: Sequence[str], decimal: str | None) -> None:
        self._source, self._names, self._given = source, names, decimal

    def __call__(self, column: FileColumn, advice: str = "") -> tuple[pa.Array, pa.Array]:
        """The numbers as float64, and as text in the plainest spelling."""
        values = column.values
        decimal = self._decimal if has_byte(values, b".,") else "."
        if decimal == ".":
            with suppress(pa.ArrowInvalid):
                return values.cast(pa.float64()), values
        if decimal is None:
            column.refuse(
                pc.match_substring_regex(values, _AMBIGUOUS),
                "where the mark could be a decimal one or part the thousands. Say which is the "
                "decimal mark with `decimal='.'` or `decimal=','`",
            )
            decimal = "."
        if len(self._source.schema) == 1 and self._source.delimiter:
            column.refuse(
                pc.match_substring(values, " "),
                "which could be two numbers. Columns must be parted by commas, semicolons, tabs or "
                "bars, not spaces",
            )
        values = pc.replace_substring(without_missing(values), "\u2212", "-")
        column.refuse(
            pc.invert(pc.match_substring_regex(values, _spelling(decimal))),
            f"which is not a number{' with a decimal comma' * (decimal == ',')}{advice}",
        )
        for mark in _SPACES + ("," if decimal == "." else "."):
            if has_byte(values, mark.encode()[:1]):
                values = pc.replace_substring(values, mark, "")
        values = pc.replace_substring(values, ",", ".")
        return values.cast(pa.float64()), values

    @cached_property
    def _decimal(self) -> str | None:
        """The mark of the first values that can be read in only one way, in any column."""
        if self._given:
            return self._given
        source = self._source
        # Other delimiters come also from the places where 1.234 is over a thousand.
        expects_point = source.delimiter in (",", None)
        limit = 1 if source.delimiter == "," else None
        others = [name for name, n in Counter(map(fold, source.channels())).items() if n == 1]
        for names in (self._names, others if source.delimiter else []):
            for columns in islice(source.read(names), limit) if names else []:
                if marks := list(filter(None, map(_telling_mark, columns))):
                    return marks[0] if names is self._names or len(set(marks)) == 1 else None
        has_commas = any(first_match(source.column(name), ",") for name in self._names)
        return "." if expects_point and not has_commas else None


def _telling_mark(column: FileColumn) -> str | None:
    point, comma = (pc.match_substring_regex(column.values, _spelling(mark)) for mark in ".,")
    telling = pc.xor(point, comma)
    if not telling.true_count:
        return None
    return "." if point.filter(telling)[0].as_py() else ","
