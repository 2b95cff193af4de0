"""Checks of plain arguments."""

import operator
from collections.abc import Iterable
from numbers import Real
from typing import Any, TypeGuard

import numpy as np

from streamsig._utils.memory import check_memory
from streamsig.errors import InvalidType, InvalidValue, StreamsigError

_LARGEST = 2**62
# Tuples of types throughout, since the compiler of PyTorch 2.6 cannot trace a union.
_FLAGS = (bool, np.bool_)
_REFUSALS = (ValueError, TypeError, OverflowError, NotImplementedError)


def as_integer(value: object, name: str, least: int = -_LARGEST) -> int:
    """`value` as an int of at least `least`. Floats and booleans are refused."""
    if type(value) is not int:
        try:
            if isinstance(value, _FLAGS):
                raise TypeError
            value = operator.index(value)  # type: ignore[arg-type]
        except TypeError:
            raise InvalidType(f"{name} must be an integer, not {value!r}") from None
    if not least <= value <= _LARGEST:
        bound = f"at least {least}" if value < least else f"at most {_LARGEST}"
        raise InvalidValue(f"{name} must be {bound}, not {value}")
    return value


def is_several(value: object) -> TypeGuard[Iterable[Any]]:
    """Whether an argument that may be one item, such as a name, is a collection of them."""
    is_one = isinstance(value, (str, bytes)) or getattr(value, "ndim", 1) == 0
    return isinstance(value, Iterable) and not is_one


def as_integer_tuple(values: object, name: str) -> tuple[int, ...]:
    """A sequence of integers from 0 up, such as a word."""
    if not is_several(values):
        raise InvalidType(f"{name} must be a sequence of integers, such as (0, 1), not {values!r}")
    if isinstance(values, range):
        check_memory(40 * len(values), name, "list fewer")
    return tuple(as_integer(value, f"each entry of {name}", 0) for value in values)


def is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, (bool, np.timedelta64))


def as_flag(value: object, name: str) -> bool:
    if not isinstance(value, _FLAGS):
        raise InvalidType(f"{name} must be True or False, not {value!r}")
    return bool(value)


def check_type(value: object, name: str, kind: type) -> None:
    if not isinstance(value, kind):
        raise InvalidType(f"{name} must be of type {kind.__name__}, not {type(value).__name__}")


def as_text(value: object, name: str) -> str:
    """Text that can be stored. A shell passes on bytes that are not UTF-8 as text that cannot."""
    check_type(value, name, str)
    with checking(name):
        return str(value).encode().decode()


def check_choice(value: object, name: str, choices: tuple[str | None, ...]) -> None:
    if not isinstance(value, (str, type(None))) or value not in choices:
        kind = InvalidValue if isinstance(value, str) else InvalidType
        listed = f"{', '.join(map(repr, choices[:-1]))} or {choices[-1]!r}"
        raise kind(f"{name} must be {listed}, not {value!r}")


class checking:
    """Wrap another library's check of the argument `name`, so that its refusal becomes ours."""

    # Not a generator, which would cost a small call a microsecond for each check.
    def __init__(self, name: str) -> None:
        self._name = name

    def __enter__(self) -> None:
        pass

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        if isinstance(error, _REFUSALS) and not isinstance(error, StreamsigError):
            kind = InvalidType if isinstance(error, TypeError) else InvalidValue
            raise kind(f"{self._name} is refused: {error}") from error
