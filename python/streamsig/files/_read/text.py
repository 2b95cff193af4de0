"""Numbers from text, with a decimal point or a decimal comma."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from streamsig.files._read.source import FileColumn, Source

NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"
_MISSING = pa.array(["", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "nat", "null", "none", "\\n"])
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
    return pc.if_else(pc.is_in(pc.ascii_lower(values), _MISSING), None, values)


def _spelling(decimal: str) -> str:
    """A number with this decimal mark, its digits perhaps in groups of three."""
    group = _SPACES + ("," if decimal == "." else ".")
    whole = rf"(\d+|[1-9]\d{{0,2}}([{group}]\d{{3}})+)"
    return rf"^[+-]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][+-]?\d+)?$"


class NumberReader:
    """Reads the text columns `names` of one file, which share a decimal mark."""

    def __init__(self, source: Source, names: Sequence[str], decimal: str | None) -> None:
        self._source, self._names, self._given = source, names, decimal

    def __call__(self, column: FileColumn, advice: str = "") -> pa.Array:
        values = column.values
        decimal = self._decimal if has_byte(values, b".,") else "."
        if decimal == ".":
            try:
                return values.cast(pa.float64())
            except pa.ArrowInvalid:
                pass
        if decimal is None:
            column.refuse(
                pc.match_substring_regex(values, _AMBIGUOUS),
                "where the mark could be a decimal one or part the thousands. Say which is the "
                "decimal mark with `decimal='.'` or `decimal=','`",
            )
            decimal = "."
        values = pc.replace_substring(without_missing(values), "\u2212", "-")
        column.refuse(
            pc.invert(pc.match_substring_regex(values, _spelling(decimal))),
            f"which is not a number{' with a decimal comma' * (decimal == ',')}{advice}",
        )
        for mark in _SPACES + ("," if decimal == "." else "."):
            if has_byte(values, mark.encode()[:1]):
                values = pc.replace_substring(values, mark, "")
        return pc.replace_substring(values, ",", ".").cast(pa.float64())

    @cached_property
    def _decimal(self) -> str | None:
        """The mark of the first value that can be read in only one way."""
        if self._given:
            return self._given
        delimiter = self._source.delimiter
        for columns in islice(self._source.read(self._names), 1 if delimiter == "," else None):
            for column in columns:
                point, comma = (pc.match_substring_regex(column.values, _spelling(m)) for m in ".,")
                telling = pc.xor(point, comma)
                if telling.true_count:
                    return "." if point.filter(telling)[0].as_py() else ","
        # Semicolons come from the places where 1.234 is over a thousand.
        if delimiter == ";" or any(
            first_match(self._source.column(name), ",") for name in self._names
        ):
            return None
        return "."
