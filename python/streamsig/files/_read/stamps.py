"""Times from text. A column's first value picks a spelling, and every other must follow it."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from streamsig._tables.times import column_stamps, exact_stamps, loses_digits
from streamsig._time.stamps import TOO_FINE
from streamsig.errors import InvalidValue
from streamsig.files._read.source import FileColumn
from streamsig.files._read.text import NUMBER, NumberReader, first_match, without_missing

_ISO = "%Y-%m-%d"
_DATES = [
    *(_ISO, "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d"),
    *(
        date.replace("%b", month)
        for date in ("%d %b %Y", "%d-%b-%Y", "%d%b%Y", "%b %d, %Y", "%b %d %Y")
        for month in ("%b", "%B")
    ),
]
_CLOCKS = ["%H:%M:%S", "%H:%M:%S.%n", "%H:%M", "%I:%M:%S %p", "%I:%M:%S.%n %p", "%I:%M %p"]
_ZONES = ["%z", " %z", "Z", " UTC"]
_OVER_12 = r"(1[3-9]|2\d|3[01])"
_COMPACT_DATE = r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d{4}|\d{6})?"
# What follows a time of day: an offset, or the name of a zone.
_ZONE = (
    r"\d:\d\d(?::\d\d)?(?:[.,]\d+)?(?: ?[AP]M)? ?(?:UTC|GMT)?"
    r"(?P<zone>Z|UTC|GMT|[+-]\d\d(?::?\d\d)?|[A-Za-z]+/[A-Za-z_/-]+)"
)
_PLAIN_ZONE = r"UTC|GMT|[A-Za-z]/[A-Za-z]"
_ADVICE = "Give its spelling with `time_format`, such as '%d/%m/%y %H:%M:%S'"


class TimeReader:
    """Reads one text column of times, spread over any number of files.

    `parts` reads the column from its start; `spelling` is a strptime format, or "number"; numbers
    count `unit` from 1970, if there is one.
    """

    def __init__(
        self, parts: Callable[[], Iterator[FileColumn]], spelling: str | None, unit: str | None
    ) -> None:
        self._parts, self._unit = parts, unit
        self._formats: list[str] = []
        self._example = ""
        self.is_clock = self._is_iso = False
        self.type = pa.float64()
        found = first_match(
            (FileColumn(p.name, without_missing(p.values), p.place) for p in parts()), "."
        )
        if found is None:
            return
        column, row = found
        self._example = first = column.values[row].as_py()
        if spelling not in (None, "number"):
            self._choose([spelling.replace("%f", "%n")], re.search("%[zZ]", spelling) is not None)
            self._example, self.is_clock = spelling, not re.search("%[YyjsxcFG]", spelling)
        elif spelling or re.fullmatch(NUMBER, first.replace(",", ".")):
            if not (spelling or unit) and re.fullmatch(_COMPACT_DATE, first):
                column.fail(
                    row,
                    "which could be a date or a number. Say which with "
                    f"`time_format={'%Y%m%d%H%M%S'[: len(first) - 2]!r}` or `time_format='number'`",
                )
            # Past 2**53, as nanoseconds since 1970 are, a float would merge neighbors.
            if re.fullmatch(r"-?\d{16,}", first) and not unit:
                self.type = pa.int64()
            self.type = pa.timestamp("ns") if unit else self.type
        elif not self._recognize(column, row):
            column.fail(row, f"which is not a time, or not one that is clear. {_ADVICE}")

    @property
    def reads_numbers(self) -> bool:
        return not self._formats

    def written_zones(self) -> set[str | None]:
        """The zones that the times are written in, as Arrow names them. None is an unknown one."""
        zones: set[str | None] = set()
        for part in self._parts():
            found = pc.extract_regex(without_missing(part.values).drop_null(), _ZONE)
            zones.update(map(_zone_name, pc.struct_field(found, 0).unique().to_pylist()))
            if len(zones) > 1:
                break
        return zones

    def _choose(self, formats: list[str], zoned: bool) -> None:
        self._formats, self.type = formats, pa.timestamp("ns", "UTC" if zoned else None)

    def _recognize(self, column: FileColumn, row: int) -> bool:
        first = column.values.slice(row, 1)
        dates = _DATES
        if numeric := re.match(r"\d\d?([./-])\d\d?\1(\d+)", self._example):
            if len(numeric[2]) != 4:
                return False
            dates = [self._day_and_month(column, row, numeric[1])]
        for date in [*dates, ""]:
            naive = [date + gap + clock for gap in " T" for clock in _CLOCKS] if date else _CLOCKS
            zoned = [spelling + zone for spelling in naive for zone in _ZONES]
            self.is_clock = not date
            for formats in ([*naive, date] if date else naive, zoned):
                self._choose(formats, formats is zoned)
                if not self._parse(first).null_count:
                    # Each spelling that is tried in vain costs as much as the one that fits.
                    best = next(f for f in formats if self._fits(first, f))
                    self._formats = [best, *(f for f in formats if f != best)]
                    self._is_iso = date == _ISO
                    return True
        return False

    def _day_and_month(self, column: FileColumn, row: int, mark: str) -> str:
        day_first, month_first = (
            mark.join([*order, "%Y"]) for order in (["%d", "%m"], ["%m", "%d"])
        )
        telling = first_match(self._parts(), rf"^(\d\d?[{mark}])?{_OVER_12}[{mark}]")
        if telling is None:
            rest = pa.array([self._example.partition(" ")[2]])
            clock = next((f" {c}" for c in _CLOCKS if self._fits(rest, c)), "").replace("%n", "%f")
            column.fail(
                row,
                "and no date shows whether the day or the month comes first. Say which with "
                f"`time_format='{day_first}{clock}'` or `time_format='{month_first}{clock}'`",
            )
        self._example = telling[0].values[telling[1]].as_py()
        return day_first if re.match(_OVER_12, self._example) else month_first

    def _fits(self, text: pa.Array, spelling: str) -> bool:
        return not self._strptime(text, [spelling]).null_count

    @cached_property
    def _database(self) -> duckdb.DuckDBPyConnection:
        return duckdb.connect(config={"threads": 1}).execute("SET TimeZone = 'UTC'")

    def _strptime(self, values: pa.Array, formats: list[str]) -> pa.Array:
        """DuckDB's, since Arrow's takes no fractions of a second."""
        self._database.register("texts", pa.table({"text": values}))
        try:
            query = self._database.sql("SELECT try_strptime(text, ?) FROM texts", params=[formats])
            return query.to_arrow_table().column(0).combine_chunks()
        except duckdb.Error as error:
            raise InvalidValue(f"the time format cannot be used: {error}") from error

    def _parse(self, values: pa.Array) -> pa.Array:
        """Null where a value fits none of the formats."""
        stamps = self._strptime(values, self._formats)
        # Nanoseconds reach no further, and %Y takes the 24 of 01/02/24 for the year 24.
        year = pc.year(stamps.cast(pa.timestamp(stamps.type.unit)))
        usable = pc.and_(pc.greater(year, 1677), pc.less(year, 2262))
        return pc.if_else(usable, stamps, None).cast(self.type)

    def __call__(self, column: FileColumn, numbers: NumberReader) -> pa.Array:
        if self.reads_numbers and self.type != pa.int64():
            return self._numbers(
                column, *numbers(column, f", unlike the first time, {self._example!r}")
            )
        if "%Z" in self._example:
            column.refuse(
                pc.invert(pc.match_substring_regex(without_missing(column.values), _PLAIN_ZONE)),
                "but abbreviations of zones, other than UTC and GMT, mean several things. Write "
                "offsets or names such as Europe/London, or put the letters themselves in "
                "`time_format` to read the clock as it stands",
            )
        with suppress(pa.ArrowInvalid):
            if self._is_iso or self.type == pa.int64():
                return column.values.cast(self.type)
        values = without_missing(column.values)
        if self.type == pa.int64():
            whole = pc.match_substring_regex(values, r"^-?[0-8]?\d{1,18}$")
            times = pc.if_else(whole, values, None).cast(self.type)
        else:
            times = self._parse(values)
        column.refuse(
            pc.and_(times.is_null(), values.is_valid()),
            f"which is not a time spelled like {self._example!r}"
            + ", from the years 1678 to 2261" * pa.types.is_timestamp(self.type),
        )
        return times

    def _numbers(self, column: FileColumn, floats: pa.Array, text: pa.Array) -> pa.Array:
        if self._unit is None:
            column.refuse(
                loses_digits(text, floats), f"{TOO_FINE}. Say what it counts with `time_unit`"
            )
            return floats
        column.refuse(pc.is_inf(floats), "which is not a finite number")
        column_stamps(floats, f"column {column.name!r}", self._unit)  # refuses what is out of range
        return exact_stamps(pc.if_else(pc.is_nan(floats), None, text), self._unit)


def _zone_name(written: str | None) -> str | None:
    if written is None or written[0] not in "+-":
        return "UTC" if written in ("Z", "GMT") else written
    digits = written[1:].replace(":", "").ljust(4, "0")
    return f"{written[0]}{digits[:2]}:{digits[2:]}" if int(digits) else "UTC"
