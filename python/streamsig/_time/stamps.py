"""Times of any kind as one of four array types, with nothing lost.

*Stamps* are `datetime64[ns]` (UTC, if they had a zone), `timedelta64[ns]`, int64 or float64.
"""

from datetime import UTC, date, timedelta
from decimal import Decimal
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from streamsig._time.durations import DAY, SECOND
from streamsig._utils.arrays import as_array, as_floats, as_integers
from streamsig._utils.checks import check_choice, checking, is_number
from streamsig._utils.typing import Array, Duration, Floats
from streamsig.errors import InvalidType, InvalidValue

Stamps: TypeAlias = Array
# A time column's Arrow type and zone, as text that any later release can read.
TimeType: TypeAlias = tuple[str, str | None]

UNITS = {"s": SECOND, "ms": 10**6, "us": 10**3, "ns": 1}
# Nanoseconds in int64 reach this many days to each side of 1970.
LAST_DAY = 106_751
# Up to here, float64 holds nine decimals.
FINE_FLOATS = 1e6
TOO_FINE = "which has more digits than a float keeps, so that times could merge"
_EXACT_IN_FLOAT = 2**53
_STAMPS = [np.dtype(name) for name in ("M8[ns]", "m8[ns]", "i8", "f8")]


def check_unit(unit: object) -> None:
    check_choice(unit, "time_unit", (None, *UNITS))


def as_stamps(times: object, name: str, unit: str | None = None) -> Stamps:
    """`times` as stamps, with numbers counted in `unit` from 1970. Missing ones stay NaT or NaN."""
    stamps = _as_stamps(times, name)
    return stamps if unit is None or is_dated(stamps) else _from_epoch(stamps, unit, name)


def _as_stamps(times: object, name: str) -> Stamps:
    if type(times) is np.ndarray and times.ndim == 1 and times.dtype in _STAMPS:
        return times if times.flags.c_contiguous and times.flags.aligned else times.copy()
    dtype: Any = getattr(times, "dtype", None)
    if getattr(dtype, "tz", None) is not None:  # pandas would hand over one object per stamp
        times = np.asarray(times, dtype=dtype.base)
    if str(dtype).startswith("period"):
        raise InvalidType(f"{name} holds periods; convert them with to_timestamp()")
    array = as_array(times, name)
    if array.ndim != 1:
        raise InvalidValue(f"{name} must be 1-D, but has shape {array.shape}")
    if array.dtype.kind == "O" and array.size and isinstance(array[0], date | timedelta):
        array = _from_objects(array, name)
    elif array.dtype.kind == "O" and all(isinstance(item, Integral) for item in array):
        array = np.array(array.tolist())
    if array.dtype.kind in "Mm":
        return _in_nanoseconds(array, name)
    if array.dtype.kind in "iu":
        return as_integers(array, name)
    if array.dtype.kind in "SUT":
        raise InvalidType(f"{name} holds text; parse it into time stamps or numbers first")
    numbers = as_floats(array, name).astype(np.float64, copy=False)
    if array.dtype.kind == "O":
        for exact, rounded in zip(array, numbers.tolist(), strict=True):
            coarse = isinstance(exact, Decimal) and FINE_FLOATS < abs(rounded) < np.inf
            if coarse and exact != Decimal(repr(rounded)):
                raise InvalidValue(f"{name} holds {exact}, {TOO_FINE}. Pass whole nanoseconds")
    return numbers


def _from_epoch(numbers: Stamps, unit: str, name: str) -> Stamps:
    scale, known = UNITS[unit], np.isfinite(numbers)
    if (outside := known & (np.abs(numbers.astype(float)) >= LAST_DAY * DAY / scale)).any():
        raise InvalidValue(
            f"{name} holds {numbers[outside][0]}, which with `time_unit={unit!r}` is not in the "
            "years 1678 to 2261. Is the unit a finer one?"
        )
    if numbers.dtype.kind == "i":
        return (numbers * scale).view("M8[ns]")
    whole = np.floor(numbers := np.where(known, numbers, 0))
    nanos = (numbers - whole) * scale
    # A float near 1.7e9 s is up to 119 ns off the microsecond that was meant.
    micros = np.rint(nanos / 1_000) * 1_000
    nanos = np.where(whole + micros / scale == numbers, micros, np.rint(nanos))
    stamps = (whole.astype(np.int64) * scale + nanos.astype(np.int64)).view("M8[ns]")
    return np.where(known, stamps, np.datetime64("NaT", "ns"))


def _from_objects(items: Array, name: str) -> Stamps:
    if len({getattr(item, "tzinfo", None) is None for item in items}) > 1:
        raise InvalidValue(f"{name} mixes time stamps that have a zone with values that have none")

    def convert(item: Any) -> Any:
        if hasattr(item, "to_numpy"):
            return item.to_numpy()
        if isinstance(item, timedelta):
            return np.timedelta64(item)
        if getattr(item, "tzinfo", None) is not None:
            item = item.astimezone(UTC).replace(tzinfo=None)
        return np.datetime64(item)

    with checking(name):
        converted = [convert(item) for item in items]
    # NumPy takes the finest unit among them, so check first that the coarser ones fit in it.
    for dtype in {item.dtype for item in converted if not np.isnat(item)}:
        _in_nanoseconds(np.array([item for item in converted if item.dtype == dtype]), name)
    return np.array(converted)


def _in_nanoseconds(array: Array, name: str) -> Stamps:
    target = np.dtype(f"{array.dtype.kind}8[ns]")
    if array.dtype == target or not array.size:
        return np.require(array, target, ["C", "A"])
    if not np.can_cast(array.dtype, target):
        raise InvalidValue(f"{name} has dtype {array.dtype}, which is not whole nanoseconds")
    # NumPy wraps around silently, so check the extremes in whole days first.
    ends = np.array([np.fmin.reduce(array), np.fmax.reduce(array)])
    days = ends.astype(f"{array.dtype.kind}8[D]").view(np.int64)
    outside = ~np.isnat(ends) & (np.abs(days) >= LAST_DAY)
    if outside.any():
        raise InvalidValue(
            f"{name} holds {ends[outside][0]}, but time stamps must lie in the years 1678 to "
            "2261, and durations under 292 years. Pass such times as numbers"
        )
    return array.astype(target)


def has_zone(times: Any) -> bool:
    """Whether a sequence that `as_stamps` takes holds time stamps with a zone."""
    if hasattr(times, "type"):  # Arrow needs pandas to give nanoseconds as objects
        return getattr(times.type, "tz", None) is not None
    return getattr(next(iter(times), None), "tzinfo", None) is not None


def is_dated(stamps: Stamps) -> bool:
    """Whether the stamps are nanoseconds, and not numbers in the user's own unit."""
    return stamps.dtype.kind in "Mm"


def as_numbers(stamps: Stamps) -> Stamps:
    """The stamps as int64 or float64, without a copy."""
    return stamps.view(np.int64) if is_dated(stamps) else stamps


def needs_origin(stamps: Stamps) -> bool:
    """Whether these are integers that float64 would round."""
    if stamps.dtype.kind != "i" or not stamps.size:
        return False
    return max(int(stamps.max()), -int(stamps.min())) > _EXACT_IN_FLOAT


def elapsed(later: Stamps, earlier: Stamps) -> Floats:
    """`later - earlier >= 0` as float64, subtracted before it is rounded."""
    difference: Stamps = as_numbers(later) - as_numbers(earlier)
    # Read as unsigned, a difference that wrapped around is right again.
    return difference.view(np.uint64).astype(float) if difference.dtype.kind == "i" else difference


def kind_of(stamps: Stamps) -> str:
    """What the stamps are, for a message."""
    return {"M": "time stamps", "m": "durations"}.get(stamps.dtype.kind, "numbers")


class Clock(NamedTuple):
    """How some times are written."""

    name: str  # whose they are
    kind: str  # such as `kind_of` gives
    # None fits either way: numbers that count from 1970 are instants however others are written.
    zoned: bool | None = None


def check_clocks(one: Clock, other: Clock, remedy: str = "") -> None:
    """Refuse times that cannot be compared."""
    if one.kind != other.kind:
        raise InvalidType(
            f"the times differ in kind: there are {one.kind} in {one.name}, but {other.kind} in "
            f"{other.name}{remedy}"
        )
    # Read as UTC, a time on a local clock could be hours late, and so see the future.
    if one.kind == "time stamps" and {one.zoned, other.zoned} == {True, False}:
        has, lacks = (one, other) if one.zoned else (other, one)
        raise InvalidValue(
            f"the time stamps of {has.name} have a zone, but those of {lacks.name} have none. "
            "Give both a zone, or neither"
        )


def check_duration(duration: Duration | None, dated: bool) -> None:
    """Refuse a length of time beside numeric times, whose unit could be any."""
    if not (dated or duration is None or is_number(duration)):
        raise InvalidValue(
            f"the duration {duration!r} is a length of time, but the times are plain numbers. Say "
            "what they count with `time_unit` ('s', 'ms', 'us' or 'ns'), or give the duration as "
            "a number in their own unit"
        )
