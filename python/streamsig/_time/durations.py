"""Lengths of time, from text, timedeltas or numbers."""

import re
from datetime import timedelta
from fractions import Fraction
from typing import Any

import numpy as np

from streamsig._utils.arrays import as_floats
from streamsig._utils.checks import is_number
from streamsig.errors import InvalidType, InvalidValue

SECOND = 10**9
DAY = 86_400 * SECOND
_UNITS = {
    "ns": 1,
    "us": 10**3,
    "ms": 10**6,
    "s": SECOND,
    "min": 60 * SECOND,
    "m": 60 * SECOND,
    "h": 3_600 * SECOND,
    "d": DAY,
    "D": DAY,
    "w": 7 * DAY,
    "W": 7 * DAY,
}
_TERM = rf"\s*([0-9]{{1,99}}(?:\.[0-9]{{1,99}})?)\s*({'|'.join(_UNITS)})"


def as_nanoseconds(duration: object, name: str = "duration") -> int:
    """The length of `"90s"`, `"1h30m"`, a timedelta or an `np.timedelta64`, exactly."""
    length: Any
    if hasattr(duration, "to_timedelta64"):  # pandas keeps nanoseconds that timedelta cannot
        duration = duration.to_timedelta64()
    if isinstance(duration, str):
        if not re.fullmatch(rf"(?:{_TERM})+\s*", duration):
            raise InvalidValue(
                f"{name}={duration!r} is not a length of time. Write a number and a unit "
                "(ns, us, ms, s, m, h, d or w), such as '90s' or '1h30m'"
            )
        length = sum(Fraction(n) * _UNITS[unit] for n, unit in re.findall(_TERM, duration))
    elif isinstance(duration, timedelta):
        length = duration // timedelta(microseconds=1) * 1_000
    elif isinstance(duration, np.timedelta64):
        unit, count = np.datetime_data(duration.dtype)
        if np.isnat(duration) or unit not in _UNITS:
            raise InvalidValue(f"{name}={duration!r} has no fixed length; use a unit from ns to W")
        length = int(duration.astype(np.int64)) * count * _UNITS[unit]
    else:
        raise InvalidType(
            f"{name} must be text such as '90s' or a timedelta, not {type(duration).__name__}"
        )
    if length != int(length) or abs(length) >= 2**63:
        raise InvalidValue(
            f"{name}={duration!r} must be a whole number of nanoseconds, under 292 years"
        )
    return int(length)


def as_length(duration: object, name: str) -> int:
    """A positive length of time, in nanoseconds."""
    return int(_positive(as_nanoseconds(duration, name), duration, name))


def as_amount(duration: object, name: str) -> float:
    """A positive length in the unit of numeric times."""
    # Plain numbers go round NumPy, which PyTorch's compiler cannot follow.
    if isinstance(duration, (int, float)) and abs(duration) < 1e300:
        return _positive(float(duration), duration, name)
    return _positive(float(as_floats(duration, name)), duration, name)


def as_seconds(duration: object, name: str = "duration") -> float | None:
    """A positive duration in seconds, or in the unit of numeric times if it is a number."""
    if duration is None:
        return None
    if is_number(duration):
        return as_amount(duration, name)
    return as_length(duration, name) / SECOND


def _positive(length: float, duration: object, name: str) -> float:
    if not length > 0:
        raise InvalidValue(f"{name} must be positive, not {duration!r}")
    return length
