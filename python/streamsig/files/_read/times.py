"""The time columns of several files, in one type and zone."""

from collections import Counter
from functools import partial
from itertools import takewhile

import pyarrow as pa

from streamsig._disk.paths import partition_values
from streamsig._tables.arrow import holds_numbers
from streamsig._tables.frame import SEVERAL_ZONES
from streamsig._tables.times import as_zone, column_stamps, holds_dates, unused_dates
from streamsig.errors import InvalidValue
from streamsig.files._read.source import FileColumn, Source, common_type, fold, text_parts
from streamsig.files._read.stamps import TimeReader
from streamsig.files._read.text import NumberReader


class TimeColumns:
    """The first column may be followed by a time of day; the others break ties."""

    def __init__(
        self, sources: list[Source], names: list[str], spelling: str | None, unit: str | None
    ) -> None:
        self._sources, self._names, self._unit = sources, names, unit
        self._readers = {
            name: TimeReader(
                partial(text_parts, sources, name), *((None, None) if i else (spelling, unit))
            )
            for i, name in enumerate(names)
        }
        self.numeric = [name for name in names if self._readers[name].reads_numbers]
        if names[1:] and self._is_clock(names[0]) and not self._readers[names[1]].reads_numbers:
            raise InvalidValue(f"in `time`, put the date {names[1]!r} before the time of day")

    def _is_clock(self, name: str) -> bool:
        typed = (pa.types.is_time(source.type_of(name)) for source in self._sources)
        return self._readers[name].is_clock or any(typed)

    def refuse_unused_dates(self, used: list[str]) -> None:
        """Times of day without their dates would shuffle the days together."""
        if not self._names or not self._is_clock(self._names[0]):
            return
        days: dict[str, set[str]] = {}
        for source in self._sources:
            others = Counter(map(fold, [*source.channels(), *partition_values(source.path)]))
            for name in {name for name, n in others.items() if n == 1} - set(map(fold, used)):
                seen = days.setdefault(name, set())
                for part in takewhile(lambda part: holds_dates(part.values), source.column(name)):
                    seen.update(map(str, part.values.drop_null().unique().to_pylist()))
                    if len(seen) > 1:
                        raise InvalidValue(unused_dates(name, self._names[0]))

    def fields(self, tz: str | None, any_clock: bool) -> list[pa.Field]:
        if not self._names:
            if tz is not None:
                raise InvalidValue("`tz` is the zone of the time column, so it needs `time`")
            return []
        ties = [
            pa.field(name, common_type(self._sources, name, self._types(name)))
            for name in self._names[1:]
        ]
        return [self._first_field(tz, any_clock), *ties]

    def _first_field(self, tz: str | None, any_clock: bool) -> pa.Field:
        name = self._names[0]
        reader, types, several = self._readers[name], self._types(name), False
        if tz is not None:
            zone = as_zone(tz, "tz")[0]
            if not all(getattr(kind, "tz", None) or self._unit for kind in types):
                raise InvalidValue(
                    f"column {name!r} has no zone or offsets, so `tz` cannot move it to another "
                    "clock. Without `tz`, buckets follow the clock as it is written"
                )
            types = {pa.timestamp(getattr(kind, "unit", "ns"), zone) for kind in types}
        elif getattr(reader.type, "tz", None) and not any_clock:
            written = reader.written_zones()
            several = len(written) > 1 or None in written
            if not several:
                types = types - {reader.type} | {pa.timestamp("ns", written.pop())}
        kind = common_type(self._sources, name, types)
        return pa.field(name, kind, metadata=SEVERAL_ZONES if several else None)

    def _types(self, name: str) -> set[pa.DataType]:
        def as_read(kind: pa.DataType) -> pa.DataType:
            if kind == pa.string():
                return pa.time64("ns") if self._is_added_clock(name) else self._readers[name].type
            return pa.timestamp("ns") if self._counts_unit(name, kind) else kind

        return {as_read(source.type_of(name)) for source in self._sources}

    def _counts_unit(self, name: str, kind: pa.DataType) -> bool:
        return bool(self._unit) and name == self._names[0] and holds_numbers(kind)

    def _is_added_clock(self, name: str) -> bool:
        return name != self._names[0] and self._readers[name].is_clock

    def read(self, column: FileColumn, numbers: NumberReader) -> pa.Array:
        name, values = column.name, column.values
        if self._counts_unit(name, values.type):
            stamps = column_stamps(values, f"column {name!r}", self._unit)
            return pa.array(
                stamps, mask=values.is_null(nan_is_null=True).to_numpy(zero_copy_only=False)
            )
        if values.type != pa.string():
            return values
        times = self._readers[name](column, numbers)
        if self._is_added_clock(name) and times.type.tz:
            column.fail(
                0, "but a time of day that follows a date takes no offset. Join the columns"
            )
        return times.cast(pa.time64("ns")) if self._is_added_clock(name) else times
