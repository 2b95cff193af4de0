"""Pickles that name only public classes, and hold a format number, parameters and arrays."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numpy as np

from streamsig._stored import release_0_1
from streamsig.errors import InvalidValue

State: TypeAlias = dict[str, Any]
T = TypeVar("T")

FORMAT = 1
_RECORDS: dict[str, type] = {}


class Stored:
    """A public class whose pickles open in every later release."""

    def _stored_state(self) -> State:
        return dict(vars(self))

    def _restore_state(self, state: State) -> None:
        vars(self).update(state)

    def __getstate__(self) -> State:
        return {"format": FORMAT, "state": _convert(self._stored_state(), _as_plain)}

    def __setstate__(self, stored: State) -> None:
        if stored.keys() != {"format", "state"}:
            stored = {"format": 1, "state": release_0_1.upgrade(type(self), stored)}
        if stored["format"] > FORMAT:
            raise InvalidValue(
                f"this {type(self).__name__} is stored in format {stored['format']}, but this "
                f"release reads up to format {FORMAT}. Upgrade streamsig"
            )
        self._restore_state(_convert(stored["state"], _from_plain))


def record(kind: str) -> Callable[[type[T]], type[T]]:
    """Marks a private dataclass that is stored as a dict of its fields, under the name `kind`."""
    return lambda cls: _RECORDS.setdefault(kind, cls)


def publish(namespace: dict[str, Any]) -> None:
    """Make a public module the home of the classes that it exports, which pickles then name."""
    for name in namespace["__all__"]:
        if isinstance(namespace[name], type):
            namespace[name].__module__ = namespace["__name__"]


def _convert(value: Any, convert_one: Callable[[Any], Any]) -> Any:
    if type(value) in (list, tuple):
        return type(value)(_convert(item, convert_one) for item in value)
    if type(value) is dict or isinstance(value, release_0_1.Record):
        value = {key: _convert(item, convert_one) for key, item in value.items()}
    return convert_one(value)


def _as_plain(value: Any) -> Any:
    for kind, cls in _RECORDS.items():
        if type(value) is cls:
            return {release_0_1.KIND: kind, **_convert(dict(vars(value)), _as_plain)}
    return value


def _from_plain(value: Any) -> Any:
    if type(value) is dict and release_0_1.KIND in value:
        return _RECORDS[value.pop(release_0_1.KIND)](**value)
    if type(value) in (np.ndarray, np.memmap) and value.dtype.kind in "fiumM":
        # Arrays come back from a pickle or a memory map in any alignment and byte order.
        return np.require(value, value.dtype.newbyteorder("="), ["A", "E"])
    return value
