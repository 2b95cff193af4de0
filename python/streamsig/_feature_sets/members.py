"""The keys of live features, and the slot that each has in the bank."""

import unicodedata
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

import numpy as np

from streamsig._utils.checks import is_several
from streamsig._utils.typing import Array, Column, Ints
from streamsig.errors import InvalidType, InvalidValue

ABSENT = -1


def normal(key: Any) -> Any:
    """A key in the form that is kept, or None if any of it is missing."""
    if type(key) is tuple:
        parts = tuple(map(normal, key))
        return None if any(part is None for part in parts) else parts
    if isinstance(key, str):
        return unicodedata.normalize("NFC", str(key))
    if isinstance(key, np.datetime64):
        key = key.astype("M8[D]" if key.dtype == "M8[D]" else "M8[us]")
    key = key.item() if isinstance(key, np.generic) else key
    return key if (key == key) is True else None


class Members:
    """Keys are single values, or tuples if `by` has not just one column."""

    def __init__(self, by: Sequence[Column], slots: dict[Any, int] | None = None) -> None:
        self.by, self.slots = by, dict(slots or {})
        self.capacity = max(self.slots.values(), default=-1) + 1
        self._free = sorted(set(range(self.capacity)) - set(self.slots.values()))
        self._sorted: tuple[list[Any], Ints] | None = None
        self._sorted_arrays: dict[Column, Array] | None = None
        self._latest: tuple[list[Any], Ints] | None = None

    def find(self, keys: list[Any]) -> Ints:
        """The slot of each key, or `ABSENT`."""
        try:
            # A feed mostly sends the same keys again.
            if self._latest is not None and (keys is self._latest[0] or keys == self._latest[0]):
                return self._latest[1]
            slots = list(map(self.slots.get, keys))
        except (TypeError, ValueError) as error:
            raise InvalidType(f"the keys in {self.by} must be plain values: {error}") from error
        if None not in slots:
            self._latest = keys, np.array(slots, np.int64)
            return self._latest[1]
        known = {key: self.slots.get(normal(key), ABSENT) for key in set(keys)}
        return np.array(list(map(known.__getitem__, keys)), np.int64)

    def assign(self, keys: list[Any]) -> tuple[Ints, dict[Any, int], bool]:
        """The slot of each key or `ABSENT`, the keys that are new, and whether none is missing."""
        slots, new = self.find(keys), dict[Any, int]()
        if self._latest is not None and slots is self._latest[1]:
            return slots, new, True
        spelled = {}
        for key in dict.fromkeys(keys):
            if (kept := normal(key)) is not None and kept not in self.slots and kept not in new:
                spare = len(new) - len(self._free)
                new[kept] = self._free[-1 - len(new)] if spare < 0 else self.capacity + spare
            spelled[key] = ABSENT if kept is None else new.get(kept, self.slots.get(kept))
        self._check_alike(new)
        slots = np.array(list(map(spelled.__getitem__, keys)), np.int64)
        return slots, new, ABSENT not in spelled.values()

    def add(self, new: dict[Any, int]) -> None:
        self.slots |= new
        self.capacity += max(0, len(new) - len(self._free))
        del self._free[max(0, len(self._free) - len(new)) :]
        self._sorted = self._sorted_arrays = None

    def remove(self, keys: list[Any]) -> list[int]:
        """Forget those of the keys that are there, and return their slots."""
        self.find(keys)  # refuses what is no key
        freed = [self.slots.pop(key) for key in set(map(normal, keys)) if key in self.slots]
        self._free += freed
        self._sorted = self._sorted_arrays = self._latest = None
        return freed

    def all(self) -> tuple[list[Any], Ints]:
        """The keys in order, and their slots."""
        if self._sorted is None:
            keys = sorted(self.slots)
            self._sorted = keys, np.array([self.slots[key] for key in keys], np.int64)
        return self._sorted

    def as_listed(self, keys: Any) -> list[Any]:
        """One key or several, as a user gives them."""
        is_one = not is_several(keys) or (type(keys) is tuple and len(self.by) != 1)
        listed = [keys] if is_one else list(keys)
        if len(self.by) != 1:
            if not all(type(key) in (tuple, list) and len(key) == len(self.by) for key in listed):
                raise InvalidValue(f"each of keys must be a tuple of {self.by}")
            listed = list(map(tuple, listed))
        self.check(listed)
        return listed

    def check(self, keys: list[Any]) -> None:
        """Refuse keys that no tick could have had."""
        self.find(keys)
        unknown = [normal(key) for key in set(keys) if key not in self.slots]
        if any(key is None for key in unknown):
            raise InvalidValue(f"a key in {self.by} is missing")
        self._check_alike(unknown)

    def columns(self, keys: list[Any]) -> dict[Column, list[Any]]:
        if len(self.by) == 1:
            return {self.by[0]: keys}
        return {name: [key[index] for key in keys] for index, name in enumerate(self.by)}

    def arrays(self, keys: list[Any]) -> dict[Column, Array]:
        """`columns` as new arrays of objects, which are far quicker to copy than to make."""
        are_all = self._sorted is not None and keys is self._sorted[0]
        arrays = self._sorted_arrays if are_all else None
        arrays = arrays or {name: np.array(own, object) for name, own in self.columns(keys).items()}
        if are_all:
            self._sorted_arrays = arrays
        return {name: array.copy() for name, array in arrays.items()}

    def _check_alike(self, keys: Iterable[Any]) -> None:
        """Keys of two types, such as 7 and "7", are surely a mistake."""
        sample = [*keys, *islice(self.slots, 1)]
        try:
            for column in self.columns(sample).values():
                sorted(column)
        except TypeError as error:
            raise InvalidType(f"the keys in {self.by} must be of one type: {error}") from error
