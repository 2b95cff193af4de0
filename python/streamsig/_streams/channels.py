"""The names of channels, and the one way in which channels are matched by them."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import numpy as np

from streamsig._stored.state import record
from streamsig._utils.checks import as_integer
from streamsig._utils.typing import Array, Channels, Names
from streamsig.errors import InvalidType, InvalidValue


def as_channel_names(channels: object, width: int | None = None) -> Names:
    """`channels` as distinct names: one for each of `width` channels, if that is known."""
    if not np.iterable(channels):
        raise InvalidType(f"channels must be a sequence of names, not {type(channels).__name__}")
    names = (channels,) if isinstance(channels, str) else tuple(channels)
    for name in names:
        if not isinstance(name, str):
            raise InvalidType(f"channels must be strings, but one is {name!r}")
    if width not in (None, len(names)):
        raise InvalidValue(f"channels has {len(names)} names, but values has {width} channels")
    if len(set(names)) < len(names):
        raise InvalidValue(f"channels names {Counter(names).most_common(1)[0][0]!r} more than once")
    return tuple(map(str, names))


def as_channels(channels: int | Iterable[str]) -> Channels:
    """A number of channels, or their names."""
    if np.iterable(channels):
        return as_channel_names(channels)
    return as_integer(channels, "channels", 1)


def channel_count(channels: Channels) -> int:
    return channels if isinstance(channels, int) else len(channels)


def channel_names(channels: Channels, prefix: str = "x") -> Names:
    """The names that channels go by, numbered if they have none."""
    return tuple(f"{prefix}{i}" for i in range(channels)) if isinstance(channels, int) else channels


def column_names(table: object) -> Names | None:
    """The names of a table's columns, if it is one and they can name channels."""
    return _usable(getattr(table, "column_names", getattr(table, "columns", ())))


def point_names(point: Any) -> Names | None:
    """The names of one point's values, if it is a row of a table: a Series or a named tuple."""
    return _usable(getattr(point, "_fields", point.index if hasattr(point, "iloc") else ()))


def _usable(labels: Collection[Any]) -> Names | None:
    names = tuple(takewhile(lambda label: isinstance(label, str), labels))
    return names if names and len(set(names)) == len(labels) else None


def in_channel_order(
    values: Array, names: Names | None, known: Channels, name: str, other: str
) -> Array:
    """Points with the `known` channels: by name if both sides have names, else as they stand.

    Messages read "`name` has ..., but `other` ...".
    """
    if names is None or isinstance(known, int) or names == known:
        if values.shape[-1] != channel_count(known):
            raise InvalidValue(
                f"{name} has {values.shape[-1]} channels, but {other} {channel_count(known)}"
            )
        return values
    if sorted(names) != sorted(known):
        raise InvalidValue(f"{name} has the channels {list(names)}, but {other} {list(known)}")
    return values.take([names.index(channel) for channel in known], axis=-1)


@record("channel_order")
@dataclass
class ChannelOrder:
    """The channels of something that is updated. Unnamed ones take the first order seen."""

    known: Channels
    seen: Names | None = None

    def first(self, names: Names) -> Names:
        """The names that input with these must be put in the order of."""
        if not isinstance(self.known, int):
            return self.known
        if self.seen is None and len(names) == self.known:
            self.seen = names
        # Wholly other names, such as those of another symbol's columns, are taken as they stand.
        seen = self.seen or ()
        moved = any(name in seen and seen.index(name) != i for i, name in enumerate(names))
        return seen if moved else names

    def match(self, values: Array, names: Names | None, name: str) -> Array:
        if names is None:
            return values
        return in_channel_order(values, names, self.first(names), name, "these are expected:")
