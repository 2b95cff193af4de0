"""Checks of plain arguments, and of sizes before anything is allocated."""

import math
import operator
import os
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from streamsig._arrays import SECOND, as_floats, as_nanoseconds

_LARGEST = 2**62
# Windows has no sysconf, and needs no check: it refuses at once what it cannot back.
_MEMORY = (
    os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else _LARGEST
)


def as_integer(value: Any, name: str, least: int = -_LARGEST) -> int:
    """`value` as an int of at least `least`. Floats and booleans are refused."""
    if type(value) is not int:
        try:
            if isinstance(value, bool | np.bool_):
                raise TypeError
            value = operator.index(value)
        except TypeError:
            raise TypeError(f"{name} must be an integer, not {value!r}") from None
    if not least <= value <= _LARGEST:
        bound = f"at least {least}" if value < least else f"at most {_LARGEST}"
        raise ValueError(f"{name} must be {bound}, not {value}")
    number: int = value
    return number


def as_integer_tuple(values: Any, name: str) -> tuple[int, ...]:
    """A sequence of integers from 0 up, such as a word."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise TypeError(f"{name} must be a sequence of integers, such as (0, 1), not {values!r}")
    return tuple(as_integer(value, f"each entry of {name}", 0) for value in values)


def as_basis(basis: Any) -> str:
    if not isinstance(basis, str):
        raise TypeError(f"basis must be 'lyndon', 'words' or 'tensor', not {basis!r}")
    return basis


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool | np.timedelta64)


def as_seconds(duration: Any) -> float | None:
    """A positive duration in seconds, or in the unit of numeric times if it is a number."""
    if duration is None:
        return None
    if is_number(duration):
        seconds = float(as_floats(duration, "duration"))
    else:
        seconds = as_nanoseconds(duration) / SECOND
    if not seconds > 0:
        raise ValueError(f"duration must be positive, not {duration!r}")
    return seconds


def check_memory(size: int, what: str) -> None:
    """Linux grants memory that it cannot back, and kills the process when it is used."""
    if size > _MEMORY:
        raise MemoryError(
            f"{what} needs {size / 1e9:,.1f} GB, but this machine has {_MEMORY / 1e9:,.1f} GB; "
            "work in smaller batches, lower the depth, or pass a memory map as out"
        )


def new_array(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """An uninitialized result. NumPy allocates it, and so gives it huge pages."""
    count = math.prod(shape)
    if count > 1 << 20:
        check_memory(count * np.dtype(dtype).itemsize, f"a result of shape {shape}")
    return np.empty(shape, dtype)
