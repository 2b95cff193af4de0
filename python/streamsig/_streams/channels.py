"""The names of channels, and the one way in which channels are matched by them."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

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


def column_names(table: object) -> Names | None:
    """The names of a table's columns, if it is one and they can name channels."""
    names = tuple(getattr(table, "column_names", getattr(table, "columns", ())))
    usable = names and all(isinstance(name, str) for name in names)
    return names if usable and len(set(names)) == len(names) else None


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
