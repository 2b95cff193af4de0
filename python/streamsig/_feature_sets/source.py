"""What the first live ticks fix for all later ones: their channels, clock and kind of table."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from streamsig._feature_sets.ticks import as_table
from streamsig._stored.state import record
from streamsig._streams.channels import as_channel_names
from streamsig._streams.layout import Layout
from streamsig._time.stamps import (
    Clock,
    Stamps,
    TimeType,
    as_numbers,
    check_clocks,
    is_dated,
    kind_of,
    needs_origin,
)
from streamsig._utils.typing import Array, Column, Names, TableLike
from streamsig.errors import InvalidType, InvalidValue

_WHOLE = ("int64", None)


@cache
def _no_stamps(dtype: str | None) -> Stamps:
    return np.empty(0, dtype or float)


@record("live_source")
@dataclass(frozen=True)
class Source:
    columns: list[Column]
    library: str | None  # that tables are given back in; None for dicts
    clock: str | None  # the dtype of the stamps in the bank
    type: TimeType | None

    @staticmethod
    def of(ticks: TableLike, layout: Layout) -> "Source":
        from streamsig._streams.from_frame import channel_columns, read_frame
        from streamsig._tables.frame import Frame

        frame = Frame(table := as_table(ticks), "ticks", layout.by + layout.time)
        parts, clock = read_frame(table, layout)[0], None
        if (stamps := parts.stamps) is not None:
            keeps_type = is_dated(stamps) or needs_origin(stamps)
            clock = np.dtype(stamps.dtype if keeps_type else float).str
        library = None if isinstance(ticks, Mapping) else frame.frame.implementation.value
        return Source(channel_columns(frame, layout), library, clock, parts.origin.type)

    @property
    def channels(self) -> Names:
        return as_channel_names(map(str, self.columns))

    @property
    def no_stamps(self) -> Stamps:
        return _no_stamps(self.clock)

    def check(self, name: str, stamps: Stamps, zoned: bool, layout: Layout) -> None:
        """Refuse times of another kind than those of the first ticks."""
        if self.type is None:
            raise InvalidValue(f"{name} needs times, but the feature set has no `time`")
        own, own_zoned = self.no_stamps, None if layout.time_unit else self.type[1] is not None
        if stamps.dtype == own.dtype and zoned == own_zoned:
            return
        check_clocks(
            Clock(name, kind_of(stamps), zoned), Clock("earlier ticks", kind_of(own), own_zoned)
        )
        if name == "ticks" and own.dtype.kind == "i" and stamps.dtype.kind == "f":
            raise InvalidType("the times in ticks are floats, which would round the earlier ones")

    def for_bank(self, stamps: Stamps | None) -> tuple[str, Array | None]:
        """The kind of some times, and their numbers."""
        if stamps is None:
            return "-", None
        if self.no_stamps.dtype.kind == "f":
            stamps = stamps.astype(float, copy=False)
        return stamps.dtype.kind, np.ascontiguousarray(as_numbers(stamps))

    def from_bank(self, stamps: Stamps) -> Stamps:
        return stamps.astype(np.int64) if self.type == _WHOLE else stamps

    def after(self, stamps: Stamps | None) -> "Source":
        """Itself once ticks came at these times: a fraction turns whole times into floats."""
        has_floats = self.type == _WHOLE and stamps is not None and stamps.dtype.kind == "f"
        return replace(self, type=("double", None)) if has_floats else self
