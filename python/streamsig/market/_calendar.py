"""The exchange's clock: what stamps mean, and when the market is open."""

from collections.abc import Sequence
from datetime import time as time_of_day
from datetime import tzinfo
from typing import TypeAlias

import numpy as np

from streamsig._tables.frame import Frame
from streamsig._tables.times import Times, as_zone, time_column
from streamsig._time.durations import DAY, SECOND
from streamsig._time.stamps import is_dated
from streamsig._time.wall_clock import WallClock
from streamsig._utils.typing import Column, Ints, Mask
from streamsig.errors import InvalidType, InvalidValue

Hours: TypeAlias = str | Sequence[str | time_of_day]
# Without trading hours, a longer silence than this is taken for a closure.
SILENCE = 30 * 60 * SECOND


class Calendar:
    """Reads stamps as UTC nanoseconds (naive ones stay as they are, if no zone is named)."""

    def __init__(
        self,
        quotes: Times,
        tz: str | None,
        source_tz: str | None,
        hours: Hours | None,
        unit: str | None,
    ) -> None:
        alias, zone = quotes.type
        # Numbers count from 1970 in UTC, unless `source_tz` says otherwise.
        source_tz = "UTC" if source_tz is None and unit and tz is not None else source_tz
        self._source = None if source_tz is None else as_zone(source_tz, "source_tz")[1]
        if tz is None:
            quotes.clock_zone(f"column {quotes.columns[0]!r}")
        zone, argument = (tz, "tz") if tz is not None else (zone or source_tz, "source_tz")
        self._zone: tzinfo | None
        name, self._zone = (None, None) if zone is None else as_zone(zone, argument)
        self.time_type = (alias if alias.startswith("timestamp") else "timestamp[us]", name)
        self.hours = None if hours is None else _as_hours(hours)
        self.unit = unit
        self._unclear: set[tuple[int, int]] = set()

    def read(self, table: Frame, times: Times, by: Sequence[Column], exact: bool = False) -> Ints:
        """A table's instants. With `exact`, a reading that the clock showed twice is refused."""
        name = times.columns[0]
        if times.stamps.dtype.kind != "M":
            remedy = (
                "put the date before it in `time`" if is_dated(times.stamps) else "give `time_unit`"
            )
            raise InvalidType(
                f"{table.label(name)} must hold time stamps, but has type "
                f"{table.column(name).type}; {remedy}"
            )
        table.refuse(times.missing, name, by, "is missing. Fill it in or drop the row")
        readings = times.stamps.view(np.int64)
        if times.type[1]:
            if self._zone is None:
                raise InvalidValue(
                    f"{table.label(name)} has a time zone, but the quotes' stamps have none. "
                    "Say what they mean with `source_tz`"
                )
            return readings
        if self._source is None:
            if self._zone is not None:
                raise InvalidValue(
                    f"{table.label(name)} has no time zone. Say what its stamps mean with "
                    "`source_tz`, such as 'UTC'"
                )
            return readings
        clock = WallClock(self._source, readings)
        instants = clock.instant(readings)
        skipped = clock.reading(instants) != readings
        table.refuse(skipped, name, by, f"is a time that clocks in {self._source} skipped")
        starts, ends = clock.repeats()
        if starts.size:
            period = np.searchsorted(ends, instants, "right")
            twice = (period < len(ends)) & (instants >= starts.take(period, mode="clip"))
            if exact:
                table.refuse(twice, name, by, f"came twice in {self._source}. Give it a zone")
            hit = np.unique(period[twice])
            self._unclear.update(zip(starts[hit].tolist(), ends[hit].tolist(), strict=True))
        return instants

    def is_unclear(self, starts: Ints, ends: Ints) -> Mask:
        """Which spans overlap a repeated hour whose rows could belong to either pass."""
        periods = np.array(sorted(self._unclear), np.int64).reshape(-1, 2)
        begun = np.searchsorted(periods[:, 0], ends, "left")
        return begun > np.searchsorted(periods[:, 1], starts, "right")

    def clock(self, instants: Ints, reach: int = DAY) -> WallClock:
        return WallClock(self._zone, instants, reach)

    def column(self, instants: Ints) -> object:
        """Instants as an Arrow array on this clock."""
        return time_column(instants.view("M8[ns]"), self.time_type)

    def is_open(self, instants: Ints) -> Mask:
        if self.hours is None:
            return np.ones(len(instants), bool)
        opening, length = self.hours
        since = self.clock(instants).reading(instants) - opening
        return since - since // DAY * DAY < length

    def session_numbers(self, instants: Ints) -> Ints:
        """Numbers that change wherever the market has closed between two instants."""
        if self.hours is None:
            return np.cumsum(np.diff(instants, prepend=instants[:1]) > SILENCE)
        return (self.clock(instants).reading(instants) - self.hours[0]) // DAY

    def sessions(self, instants: Ints) -> tuple[Ints, Ints]:
        """The opening and closing around instants at which the market is open."""
        assert self.hours is not None
        opening, length = self.hours
        clock = self.clock(instants)
        opened = (clock.reading(instants) - opening) // DAY * DAY + opening
        last = opened + length - 1
        # A session that closes in a repeated hour lasts until the second pass.
        second = last - clock.shift(clock.instant(last) + DAY // 2)
        closed = np.where(clock.reading(second) == last, second + 1, clock.instant(last + 1))
        return clock.instant(opened), closed


def _as_hours(hours: Hours) -> tuple[int, int]:
    """The opening, in nanoseconds from midnight, and the session's length."""
    try:
        opening, closing = map(
            _since_midnight, hours.split("-") if isinstance(hours, str) else hours
        )
    except (TypeError, ValueError) as error:
        raise InvalidValue(
            f"hours must be two times of day, such as ('09:30', '16:00'), not {hours!r}"
        ) from error
    return opening, (closing - opening) % DAY or DAY


def _since_midnight(moment: object) -> int:
    if isinstance(moment, str):
        hour, colon, rest = moment.strip().partition(":")
        moment = time_of_day.fromisoformat(("00" if hour == "24" else hour.zfill(2)) + colon + rest)
    if not isinstance(moment, time_of_day) or moment.tzinfo is not None:
        raise TypeError("not a time of day without a zone")
    seconds = 3_600 * moment.hour + 60 * moment.minute + moment.second
    return seconds * SECOND + moment.microsecond * 1_000
