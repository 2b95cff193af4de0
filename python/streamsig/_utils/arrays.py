"""Turning what users pass into the arrays that the engine reads."""

from collections.abc import Collection
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from streamsig._utils.memory import check_memory
from streamsig._utils.typing import Array, Ints, Reals
from streamsig.errors import InvalidType, InvalidValue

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


def as_floats(x: object, name: str) -> Reals:
    """`x` as a C-ordered, aligned, native array: float32 if it was, else float64."""
    if type(x) is np.ndarray and x.dtype in _FLOATS:
        flags = x.flags
        if flags.c_contiguous and flags.aligned:
            return x
    array = as_array(x, name)
    kind = array.dtype.kind
    if kind == "O":
        _refuse_objects(array, name)
    elif kind not in "biuf":
        raise InvalidType(f"{name} must hold real numbers, but holds {_KINDS[kind]}")
    dtype = _FLOATS[kind == "f" and array.itemsize == 4]
    if not (array.dtype == dtype and array.flags.c_contiguous and array.flags.aligned):
        remedy = "pass it in parts, or as C-ordered floats"
        check_memory(array.size * dtype.itemsize, f"a copy of {name}", remedy)
    try:
        return np.require(array, dtype, _PLAIN)
    except OverflowError as error:
        raise InvalidValue(f"{name} holds a number too large for float64; rescale it") from error


def as_array(x: object, name: str) -> Array:
    """`np.asarray`, for an argument that must be rectangular and have no masked entries."""
    refuse_masked(x, name)
    try:
        return np.asarray(x)
    except ValueError as error:
        raise InvalidValue(
            f"{name} is not a rectangular array: its rows differ in length. "
            "Pass streams of unequal length as a list of (points, channels) arrays"
        ) from error


def refuse_masked(x: object, name: str) -> None:
    """`np.asarray` would silently use whatever lies under a mask."""
    if isinstance(x, list | tuple):
        if any(issubclass(kind, np.ma.MaskedArray) for kind in set(map(type, x))):
            for index, item in enumerate(x):
                refuse_masked(item, f"{name}[{index}]")
    elif isinstance(x, np.ma.MaskedArray) and np.ma.is_masked(x):
        where = _subscript(np.argwhere(np.ma.getmaskarray(x))[0])
        raise InvalidValue(f"{name}{where} is masked; fill or drop the masked entries")


def _refuse_objects(array: Array, name: str) -> None:
    kinds: set[type] = set(map(type, array.flat))
    wrong = {
        kind
        for kind in kinds
        if kind is np.timedelta64 or not issubclass(kind, Real | Decimal | np.bool_)
    }
    if wrong:
        where, item = next(pair for pair in np.ndenumerate(array) if type(pair[1]) in wrong)
        if item is None and where:
            raise InvalidValue(f"{name}{_subscript(where)} is missing (None); fill or drop it")
        raise InvalidType(
            f"{name} must hold real numbers, but {name}{_subscript(where)} "
            f"is of type {type(item).__name__}"
        )


def _subscript(index: Collection[int]) -> str:
    return f"[{', '.join(str(int(i)) for i in index)}]" if len(index) else ""


def as_integers(x: object, name: str) -> Ints:
    """`x` as a contiguous 1-D int64 array. Floats are refused, not rounded."""
    array = as_array(x, name)
    if array.size and array.dtype.kind not in "iu":
        raise InvalidType(f"{name} must hold integers, not {array.dtype}")
    if array.ndim != 1:
        raise InvalidValue(f"{name} must be 1-D, but has shape {array.shape}")
    if array.dtype.kind == "u" and array.size and array.max() >= 2**63:
        raise InvalidValue(f"{name}[{array.argmax()}] is {array.max()}, too large for int64")
    return np.require(array, np.int64, _PLAIN)
