"""Time columns as stamps, and stamps as time columns."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import tzinfo
from typing import NamedTuple

import numpy as np

from streamsig._tables.arrow import holds_numbers, plain
from streamsig._tables.frame import Frame, hint
from streamsig._tables.keys import SortedRows
from streamsig._time.durations import DAY, as_length
from streamsig._time.stamps import (
    FINE_FLOATS,
    LAST_DAY,
    TOO_FINE,
    UNITS,
    Stamps,
    TimeType,
    as_numbers,
    as_stamps,
    is_dated,
)
from streamsig._time.wall_clock import WallClock
from streamsig._utils.checks import checking, is_number
from streamsig._utils.extras import needs
from streamsig._utils.runs import run_offsets
from streamsig._utils.sorting import in_order
from streamsig._utils.typing import Column, Duration, Mask
from streamsig.errors import InvalidType, InvalidValue

with needs("frames"):
    import pyarrow as pa
    import pyarrow.compute as pc

# Text that is a date, and text that starts like a time of day.
_DATE = (
    r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](\d\d?|[A-Za-z]{3,9})[-/. ]\d{2,4}"
    r"|(19|20)\d\d[01]\d[0-3]\d)$"
)
_CLOCK = r"^\d\d?:\d\d"
_NINE_DECIMALS = pa.decimal128(38, 9)


class Times(NamedTuple):
    """The times of a table's rows."""

    stamps: Stamps
    missing: Mask
    type: TimeType
    columns: list[Column]  # that they came from: one, or a date and a time of day
    several_zones: bool

    def clock_zone(self, label: str) -> tzinfo | None:
        """The zone whose wall clock the times were written on."""
        if self.several_zones:
            raise InvalidValue(
                f"{label} has several UTC offsets, so it does not say which clock to follow. Name "
                "the zone with `tz`, such as 'America/New_York', or convert the column to one"
            )
        return as_zone(self.type[1], "time zone")[1] if self.type[1] else None


def read_times(frame: Frame, names: Sequence[Column], unit: str | None = None) -> Times:
    """The times in the first of the columns `names` and, if it is a time of day, the second."""
    name, column = names[0], frame.column(names[0])
    stamps = column_stamps(column, frame.label(name), unit)
    missing = frame.missing(name) if pa.types.is_integer(column.type) else ~np.isfinite(stamps)
    kind = _time_type(column.type, stamps, unit)
    several = pa.types.is_timestamp(column.type) and frame.has_several_zones(name)
    times = Times(stamps, missing, kind, [name], several)
    if pa.types.is_time(column.type):
        for later in (later for later in names[1:] if holds_dates(frame.column(later))):
            raise InvalidValue(f"in `time`, put the date {later!r} before the time of day")
    return _with_time_of_day(frame, times, names[1]) if names[1:] else times


def column_stamps(column: pa.ChunkedArray, label: str, unit: str | None) -> Stamps:
    """A column as stamps. A missing integer is 0."""
    kind, types = column.type, pa.types
    if types.is_time(kind):
        column = column.cast(pa.time64("ns")).cast(pa.int64()).cast(pa.duration("ns"))
    elif types.is_integer(kind):
        column = column.fill_null(0) if column.null_count else column
    elif types.is_decimal(kind):
        text = column.cast(pa.string())
        column = text.cast(pa.float64())
        if unit is not None:
            as_stamps(
                column.to_numpy(zero_copy_only=False), label, unit
            )  # refuses what is out of range
            column = exact_stamps(text, unit)
        elif (row := pc.index(loses_digits(text, column), True).as_py()) >= 0:
            raise InvalidValue(f"{label} holds {text[row]}, {TOO_FINE}. Give its `time_unit`")
    elif holds_numbers(kind):
        column = column.cast(pa.float64(), safe=False)
    elif not (types.is_timestamp(kind) or types.is_date(kind) or types.is_duration(kind)):
        raise InvalidType(
            f"{label} must hold numbers, dates or time stamps, but has type {kind}"
            f"{hint(kind) or '. Parse it first'}"
        )
    return as_stamps(column.to_numpy(zero_copy_only=False), label, unit)


def exact_stamps(text: pa.Array, unit: str) -> pa.Array:
    """Numbers in text, which count `unit` and are in range, as stamps to the nanosecond."""
    exact = text.cast(_NINE_DECIMALS, safe=False).cast(pa.decimal256(38, 9))
    nanos = pc.multiply(exact, pa.scalar(UNITS[unit], pa.decimal256(10, 0)))
    return nanos.cast(pa.int64(), safe=False).cast(pa.timestamp("ns"))


def loses_digits(text: pa.Array, floats: pa.Array) -> pa.Array:
    """Where numbers in text are neither the floats read from them, nor those as they print."""
    size = pc.abs(floats)
    doubtful = pc.and_(pc.greater(size, FINE_FLOATS), pc.less(size, 1e28))
    doubtful = pc.and_(doubtful, pc.greater(pc.binary_length(text), 15)).fill_null(False)
    if not pc.any(doubtful).as_py():
        return doubtful
    text, floats = (pc.if_else(doubtful, values, None) for values in (text, floats))
    written, exact, printed = (
        values.cast(_NINE_DECIMALS, safe=False)
        for values in (text, floats, floats.cast(pa.string()))
    )
    return pc.and_(pc.not_equal(written, exact), pc.not_equal(written, printed)).fill_null(False)


def _time_type(kind: pa.DataType, stamps: Stamps, unit: str | None) -> TimeType:
    if pa.types.is_timestamp(kind):
        return f"timestamp[{kind.unit}]", kind.tz
    if pa.types.is_date(kind) or pa.types.is_duration(kind):
        return str(kind), None
    if stamps.dtype.kind == "M":
        return f"timestamp[{unit if pa.types.is_integer(kind) else 'ns'}]", None
    return {"m": "duration[ns]", "i": "int64"}.get(stamps.dtype.kind, "double"), None


def _first_matches(column: pa.ChunkedArray, pattern: str) -> bool:
    if pa.types.is_temporal(column.type) or pa.types.is_nested(column.type):
        return False
    first = plain(column[:1024]).drop_null()[:1].to_pylist()
    return bool(first and isinstance(first[0], str | int) and re.match(pattern, str(first[0])))


def holds_dates(column: pa.ChunkedArray) -> bool:
    if not pa.types.is_timestamp(column.type):
        return bool(pa.types.is_date(column.type)) or _first_matches(column, _DATE)
    return bool(
        pc.all(pc.equal(pc.floor_temporal(column, unit="day"), column), min_count=0).as_py()
    )


def _with_time_of_day(frame: Frame, days: Times, name: Column) -> Times:
    """The times with the column `name` added, if it holds times of day rather than breaks ties."""
    column, label = frame.column(name), frame.label(name)
    is_text = _first_matches(column, _CLOCK)
    if not (is_text or pa.types.is_time(column.type) or pa.types.is_duration(column.type)):
        return days
    if days.stamps.dtype.kind != "M" or not holds_dates(frame.column(days.columns[0])):
        if pa.types.is_duration(column.type):
            return days
        raise InvalidValue(f"{label} holds times of day, so {days.columns[0]!r} must hold dates")
    if is_text:
        with checking(label):
            padded = pc.replace_substring_regex(plain(column), r"^(\d):", r"0\1:")
            dated = pc.utf8_replace_slice(padded, 0, 0, "1970-01-01 ").cast(pa.timestamp("ns"))
            column = dated.cast(pa.int64()).cast(pa.duration("ns"))
    since = column_stamps(column, label, None)
    missing = days.missing | np.isnat(since)
    midnights, since = (np.where(missing, 0, as_numbers(x)) for x in (days.stamps, since))
    if (np.abs(midnights // DAY + since // DAY) >= LAST_DAY).any():
        raise InvalidValue(f"{label} moves some date out of the years 1678 to 2261")
    clock = WallClock(days.clock_zone(frame.label(days.columns[0])), midnights, DAY)
    stamps = clock.instant(clock.reading(midnights) + since).view("M8[ns]")
    return Times(stamps, missing, ("timestamp[ns]", days.type[1]), [*days.columns, name], False)


def refuse_unused_dates(frame: Frame, times: Times, by: Sequence[Column], rows: SortedRows) -> None:
    """Times of day without their dates would shuffle a key's days together."""
    if times.stamps.dtype.kind != "m" or (times.stamps >= np.timedelta64(1, "D")).any():
        return
    for name in frame.names:
        with suppress(InvalidType):  # a column of objects is no date
            if name not in by and holds_dates(frame.column(name)):
                days = in_order(frame.ranks(name), rows.order)
                if len(run_offsets([days], rows.key_offsets)) > len(rows.key_offsets):
                    raise InvalidValue(unused_dates(name, times.columns[0]))


def unused_dates(date: Column, clock: Column) -> str:
    return (
        f"{clock!r} holds only times of day, but {date!r} shows several days, which would be "
        f"mixed. Pass `time={[date, clock]}`, or add {date!r} to `by`"
    )


def as_zone(zone: object, argument: str) -> tuple[str, tzinfo]:
    """A time zone's name in Arrow, and its rules."""
    try:
        kind = pa.timestamp("s", zone)
        rules = pa.scalar(0, kind).as_py().tzinfo
    except (pa.ArrowException, KeyError, TypeError, ValueError):
        rules = None
    if rules is None:
        raise InvalidValue(
            f"{argument}={zone!r} is not a time zone; use a name such as 'America/New_York'"
        )
    return kind.tz, rules


def time_column(stamps: Stamps, kind: TimeType) -> pa.Array:
    """Stamps as an Arrow array of a `time_type`, or of a finer one if that cannot hold them."""
    array = pa.array(stamps)
    if not is_dated(stamps):
        return array
    alias, zone = kind
    target = pa.type_for_alias(alias)
    unit = "D" if pa.types.is_date(target) else target.unit
    if (stamps.astype(f"{stamps.dtype.kind}8[{unit}]") == stamps).all():
        array = array.cast(target)
    return array if zone is None else array.cast(pa.timestamp(array.type.unit, zone))


def bucket_type(kind: TimeType, every: Duration) -> TimeType:
    """A type that holds the edges of any bucket, so that all parts of an input agree on it."""
    alias, zone = kind
    if is_number(every):
        return kind
    held = pa.type_for_alias(alias)
    unit = "d" if pa.types.is_date(held) else held.unit
    if as_length(every, "every") % as_length(f"1{unit}", "unit"):
        return "duration[ns]" if pa.types.is_duration(held) else "timestamp[ns]", zone
    return kind
