"""Turning what users pass into the arrays and numbers that the engine reads."""

import re
from datetime import timedelta
from decimal import Decimal
from fractions import Fraction
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
_KINDS = {
    "c": "complex numbers; pass the real and imaginary parts as two channels",
    "M": "dates or time stamps; pass them as the times of a Streams, not as a channel",
    "m": "durations; divide them by a unit, or pass them as the times of a Streams",
    "S": "text; convert it to numbers",
    "U": "text; convert it to numbers",
    "T": "text; convert it to numbers",
    "V": "records; stack the fields that are channels along the last axis",
}

_PLAIN: Any = ("C_CONTIGUOUS", "ALIGNED", "ENSUREARRAY")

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
_TERM = rf"\s*([0-9]+(?:\.[0-9]+)?)\s*({'|'.join(_UNITS)})"


def as_floats(x: Any, name: str) -> NDArray[Any]:
    """`x` as a C-ordered, aligned, native array: float32 if it was, else float64."""
    if type(x) is np.ndarray and x.dtype in _FLOATS:
        flags = x.flags
        if flags.c_contiguous and flags.aligned:
            return x
    _refuse_masked(x, name)
    try:
        array = np.asarray(x)
    except ValueError as error:
        raise ValueError(
            f"{name} is not a rectangular array: its rows differ in length. "
            "Pass streams of unequal length as a list of (points, channels) arrays"
        ) from error
    kind = array.dtype.kind
    if kind == "O":
        _refuse_objects(array, name)
    elif kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, but holds {_KINDS[kind]}")
    single = kind == "f" and array.itemsize == 4
    try:
        return np.require(array, np.float32 if single else np.float64, _PLAIN)
    except OverflowError as error:
        raise ValueError(f"{name} holds a number too large for float64; rescale it") from error


def _refuse_masked(x: Any, name: str) -> None:
    """`np.asarray` would silently use whatever lies under a mask."""
    if isinstance(x, list | tuple):
        if any(hasattr(kind, "_baseclass") for kind in set(map(type, x))):
            for index, item in enumerate(x):
                _refuse_masked(item, f"{name}[{index}]")
    elif hasattr(x, "_baseclass") and np.ma.is_masked(x):
        where = _subscript(np.argwhere(np.ma.getmaskarray(x))[0])
        raise ValueError(f"{name}{where} is masked; fill or drop the masked entries")


def _refuse_objects(array: NDArray[Any], name: str) -> None:
    kinds: set[Any] = set(map(type, array.flat))
    wrong = {
        kind
        for kind in kinds
        if kind is np.timedelta64 or not issubclass(kind, Real | Decimal | np.bool_)
    }
    if wrong:
        where, item = next(pair for pair in np.ndenumerate(array) if type(pair[1]) in wrong)
        if item is None and where:
            raise ValueError(f"{name}{_subscript(where)} is missing (None); fill or drop it")
        raise TypeError(
            f"{name} must hold real numbers, but {name}{_subscript(where)} "
            f"is of type {type(item).__name__}"
        )


def _subscript(index: Any) -> str:
    return f"[{', '.join(str(int(i)) for i in index)}]" if len(index) else ""


def as_integers(x: Any, name: str) -> NDArray[np.int64]:
    """`x` as a contiguous 1-D int64 array. Floats are refused, not rounded."""
    _refuse_masked(x, name)
    array = np.asarray(x)
    if array.size and array.dtype.kind not in "iu":
        raise TypeError(f"{name} must hold integers, not {array.dtype}")
    if array.ndim != 1:
        raise ValueError(f"{name} must be 1-D, but has shape {array.shape}")
    if array.dtype.kind == "u" and array.size and array.max() >= 2**63:
        raise ValueError(f"{name}[{array.argmax()}] is {array.max()}, too large for int64")
    return np.require(array, np.int64, _PLAIN)


def as_nanoseconds(duration: Any, name: str = "duration") -> int:
    """The length of `"90s"`, `"1h30m"`, a timedelta or an `np.timedelta64`, exactly."""
    length: Any
    if hasattr(duration, "to_timedelta64"):  # pandas keeps nanoseconds that timedelta cannot
        duration = duration.to_timedelta64()
    if isinstance(duration, str):
        if not re.fullmatch(rf"(?:{_TERM})+\s*", duration):
            raise ValueError(
                f"{name}={duration!r} is not a length of time. Write a number and a unit "
                "(ns, us, ms, s, m, h, d or w), such as '90s' or '1h30m'"
            )
        length = sum(Fraction(n) * _UNITS[unit] for n, unit in re.findall(_TERM, duration))
    elif isinstance(duration, timedelta):
        length = duration // timedelta(microseconds=1) * 1_000
    elif isinstance(duration, np.timedelta64):
        unit, count = np.datetime_data(duration.dtype)
        if np.isnat(duration) or unit not in _UNITS:
            raise ValueError(f"{name}={duration!r} has no fixed length; use a unit from ns to W")
        length = int(duration.astype(np.int64)) * count * _UNITS[unit]
    else:
        raise TypeError(
            f"{name} must be text such as '90s' or a timedelta, not {type(duration).__name__}"
        )
    if length != int(length) or abs(length) >= 2**63:
        raise ValueError(
            f"{name}={duration!r} must be a whole number of nanoseconds, under 292 years"
        )
    return int(length)


def offsets_of(lengths: NDArray[Any]) -> NDArray[np.int64]:
    """The offsets of runs of these lengths, laid end to end."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def ranges(starts: NDArray[Any], lengths: NDArray[Any]) -> NDArray[np.int64]:
    """`start, start + 1, ...` for each start and length, laid end to end."""
    offsets = offsets_of(lengths)
    rows: NDArray[np.int64] = np.repeat(starts - offsets[:-1], lengths)
    rows += np.arange(offsets[-1])
    return rows


def run_of(offsets: NDArray[Any], row: int) -> int:
    """Which run holds `row`."""
    return int(np.searchsorted(offsets, row, side="right")) - 1
