"""Wall clocks of time zones, and the buckets that they mark. Instants are int64 nanoseconds."""

from bisect import bisect_left
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any

import numpy as np

from streamsig._time.durations import DAY, SECOND
from streamsig._utils.typing import Ints
from streamsig.errors import InvalidValue

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FIRST_MONDAY = 4 * DAY
_LAST = 2**63 - 1


class WallClock:
    """A zone's offsets from UTC around some instants, as a step function.

    `shifts[k]` is in force from `changes[k - 1]` until `changes[k]`.
    """

    def __init__(self, zone: tzinfo | None, instants: Ints, reach: int = 0) -> None:
        changes, shifts = [], [0]
        if instants.size:
            first, last = int(instants.min()) - reach, int(instants.max()) + reach
            if max(-first, last) + 3 * DAY > _LAST:
                raise InvalidValue("buckets must lie in the years 1678 to 2261")
        if zone is not None and instants.size:

            def shift_at(second: int) -> int:
                shift = (_EPOCH + timedelta(seconds=second)).astimezone(zone).utcoffset()
                return round((shift or timedelta()).total_seconds()) * SECOND

            # zoneinfo does not list its changes, but no zone has two in a day.
            days = range(first // SECOND - 2 * 86_400, last // SECOND + 3 * 86_400, 86_400)
            shifts = [shift_at(days[0])]
            for day in days:
                if (shift := shift_at(day)) != shifts[-1]:
                    seconds = range(day - 86_400, day + 1)
                    found = bisect_left(seconds, True, key=lambda s: shift_at(s) != shifts[-1])
                    changes.append(seconds[found] * SECOND)
                    shifts.append(shift)
        self.changes = np.array(changes, np.int64)
        self.shifts = np.array(shifts, np.int64)

    def _era(self, instants: Ints) -> Any:
        return np.searchsorted(self.changes, instants, "right") if self.changes.size else 0

    def shift(self, instants: Ints) -> Any:
        """How far the clock is ahead of UTC at each instant."""
        return self.shifts[self._era(instants)]

    def reading(self, instants: Ints) -> Ints:
        """What the clock shows at each instant."""
        readings: Ints = instants + self.shift(instants)
        return readings

    def instant(self, readings: Ints) -> Ints:
        """The first instant at which the clock shows each reading, or jumps past it."""
        era = np.searchsorted(self.changes + self.shifts[:-1], readings, "right")
        began = np.concatenate([[-_LAST], self.changes])
        instants: Ints = np.maximum(readings - self.shifts[era], began[era])
        return instants

    def repeats(self) -> tuple[Ints, Ints]:
        """The starts and ends of the periods in which the clock shows each reading twice."""
        setback = -np.diff(self.shifts)
        return (self.changes - setback)[setback > 0], (self.changes + setback)[setback > 0]

    def bucket_starts(self, instants: Ints, every: int) -> Ints:
        """The last edge at or before each instant.

        An edge is an instant at which the clock shows a multiple of `every`, or jumps past one.
        """
        era = self._era(instants)
        starts = self._floor(instants, era, every)
        if self.changes.size:
            began = np.concatenate([[-_LAST], self.changes])
            early = np.flatnonzero(starts < began[era])
            era = era[early]
            change = began[era]
            before = self.bucket_starts(change - 1, every) if early.size else change
            starts[early] = np.where(self._skips_edge(era, every), change, before)
        return starts

    def bucket_ends(self, instants: Ints, every: int) -> Ints:
        """The first edge after each instant."""
        era = self._era(instants)
        ends = self._floor(instants, era, every) + every
        if self.changes.size:
            ended = np.concatenate([self.changes, [_LAST]])
            late = np.flatnonzero(ends >= ended[era])
            era = era[late] + 1
            change = ended[era - 1]
            after = self.bucket_ends(change, every) if late.size else change
            on_edge = self._skips_edge(era, every) | (self._floor(change, era, every) == change)
            ends[late] = np.where(on_edge, change, after)
        return ends

    def _floor(self, instants: Ints, era: Ints | int, every: int) -> Ints:
        shift = self.shifts[era] - (0 if every % (7 * DAY) else _FIRST_MONDAY)
        floors: Ints = instants + shift
        floors //= every
        floors *= every
        floors -= shift
        return floors

    def _skips_edge(self, era: Ints, every: int) -> Any:
        """Whether the clock jumped forward past an edge when `era` began."""
        change = self.changes[era - 1]
        jump = self.shifts[era] - self.shifts[era - 1]
        return change - self._floor(change, era, every) <= jump
