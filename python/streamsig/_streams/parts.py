"""What a `Streams` is made of, for the package's own use."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamsig._time.stamps import Stamps, TimeType
from streamsig._utils.runs import place_of
from streamsig._utils.typing import Column, Ints, Mask, Names, Reals, SameTable
from streamsig.errors import InvalidValue


class Origin(NamedTuple):
    """What is known of where streams came from, so that queries can be read in the same way."""

    by: Sequence[Column] | None = None  # None unless they were read from a table
    time: Sequence[Column] = ()  # one column, or a date and a time of day
    type: TimeType | None = None
    cut: bool = False  # whether a key may have several streams
    normalized: bool = False  # whether each point depends on its whole stream
    unit: str | None = None  # that numeric times counted from 1970


class Parts(NamedTuple):
    """The attributes of a `Streams`, which whoever builds these knows to be valid."""

    values: Reals
    offsets: Ints
    channels: Names | None = None
    stamps: Stamps | None = None
    keys: SameTable = None
    dropped: SameTable = None
    origin: Origin = Origin()


def refuse_values(parts: Parts, bad: Mask, name: str, remedy: str) -> None:
    """Raise an error that names the stream, point and channel of the first bad value, if any."""
    if bad.any():
        row, channel = divmod(int(bad.argmax()), bad.shape[1])
        label = repr(parts.channels[channel]) if parts.channels else channel
        value = parts.values[row, channel]
        raise InvalidValue(
            f"{name} is {'NaN' if np.isnan(value) else value} at {place_of(parts.offsets, row)}, "
            f"channel {label}. {remedy}"
        )
