"""Quotes and trades in order of key and time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from streamsig._tables.frame import Frame
from streamsig._tables.keys import join_columns, match_keys, sort_rows
from streamsig._tables.times import Times
from streamsig._utils.runs import bisect, offsets_of, ranges, run_offsets
from streamsig._utils.sorting import in_order
from streamsig._utils.typing import Column, Floats, Ints, Mask, SameTable
from streamsig.market._calendar import Calendar


@dataclass(frozen=True)
class Tape:
    """Rows of a table, by key and then by time. Key `k` has `offsets[k]:offsets[k + 1]`."""

    rows: Ints
    instants: Ints
    offsets: Ints

    def where(self, keep: Mask) -> "Tape":
        if keep.all():
            return self
        kept = np.flatnonzero(keep)
        return Tape(self.rows[kept], self.instants[kept], np.searchsorted(kept, self.offsets))

    def before(self, keys: Ints, instants: Ints) -> Ints:
        """The position of each key's first row at or after each instant."""
        return bisect(self.instants, self.offsets[keys], self.offsets[keys + 1], instants)


class Keys:
    """The keys of several tables under one numbering, in which the quotes' keys come first."""

    def __init__(self, by: list[Column], parts: list[tuple[Frame, Ints]]) -> None:
        self._by, self._parts = by, parts
        self._firsts, numbers = np.unique(match_keys(by, parts), return_inverse=True)
        self.count = len(self._firsts)
        # For each table, the numbers of the given rows.
        self.numbers = np.split(numbers, np.cumsum([len(rows) for _, rows in parts[:-1]]))

    def columns(self, keys: Ints) -> dict[str, object]:
        rows = self._firsts[keys]
        return {str(name): join_columns(name, self._parts).take(rows) for name in self._by}

    def table(self, keys: Ints, added: dict[str, object]) -> SameTable:
        """These keys and the `added` columns, as a table like the quotes."""
        quotes, rows = self._parts[0]
        if (keys < len(rows)).all():
            return quotes.take(self._by, rows[keys], added)
        return quotes.take([], rows[:0], self.columns(keys) | added)


def read_tapes(
    tables: Sequence[Frame],
    by: list[Column],
    time: list[Column],
    times: Sequence[Times],
    calendar: Calendar,
    intervals: Frame | None,
) -> tuple[list[Tape], Keys]:
    """A tape for each table, and the keys of the tapes and then of the rows of `intervals`."""
    tapes = [_sort(*pair, by, time, calendar) for pair in zip(tables, times, strict=True)]
    parts = [(t, tape.rows[tape.offsets[:-1]]) for t, tape in zip(tables, tapes, strict=True)]
    if intervals is not None:
        for name in by:
            intervals.refuse(intervals.missing(name), name, [], "is missing")
        parts.append((intervals, np.arange(len(intervals))))
    keys = Keys(by, parts)
    return [_renumber(tape, keys.numbers[i], keys.count) for i, tape in enumerate(tapes)], keys


def _sort(
    table: Frame, times: Times, by: list[Column], time: list[Column], calendar: Calendar
) -> Tape:
    ties = [
        name for name in time[len(times.columns) :] if table.name == "quotes" or name in table.names
    ]
    for name in by + ties:
        table.refuse(table.missing(name), name, by, "is missing. Fill it in or drop the row")
    instants = calendar.read(table, times, by)
    order, offsets = sort_rows(table, by, [instants, *map(table.ranks, ties)])
    rows = np.arange(len(table)) if order is None else order
    return Tape(rows, in_order(instants, order), offsets)


def _renumber(tape: Tape, keys: Ints, count: int) -> Tape:
    """The tape with its runs under the shared numbers `keys`."""
    lengths = np.zeros(count, np.int64)
    lengths[keys] = np.diff(tape.offsets)
    if (np.diff(keys) > 0).all():
        return Tape(tape.rows, tape.instants, offsets_of(lengths))
    runs = np.argsort(keys)
    order = ranges(tape.offsets[runs], lengths[keys[runs]])
    return Tape(tape.rows[order], tape.instants[order], offsets_of(lengths))


def traded_volumes(
    table: Frame,
    name: Column | None,
    by: list[Column],
    tape: Tape,
    cumulative: bool,
    venue: Column | None,
) -> Floats:
    """The volume of each row of the tape. A missing one is zero."""
    if name is None:
        return np.zeros(len(tape.rows))
    column = table.floats(name)
    bad = (column < 0) | (column == np.inf)
    table.refuse(bad, name, by, "is negative or infinite. For signed sizes, take absolute values")
    volumes = column.take(tape.rows).astype(np.float64, copy=False)
    if cumulative and venue is not None and venue in table.names:
        # Each venue keeps its own count.
        venues = table.ranks(venue).take(tape.rows)
        keys = np.arange(len(tape.offsets) - 1).repeat(np.diff(tape.offsets))
        order = np.lexsort((venues, keys))
        volumes[order] = _increments(volumes[order], run_offsets([venues[order]], tape.offsets))
    elif cumulative:
        volumes = _increments(volumes, tape.offsets)
    volumes[np.isnan(volumes)] = 0
    return volumes


def _increments(counts: Floats, offsets: Ints) -> Floats:
    """What was added to a running count at each row of each run. `counts` is overwritten."""
    known = np.flatnonzero(~np.isnan(counts))
    steps = np.diff(counts[known], prepend=0.0)
    # A counter that falls by more than half has restarted; a smaller fall is a correction.
    steps = np.where(-steps > counts[known], counts[known], steps.clip(min=0))
    # What a counter shows at first was traded at some unknown earlier time.
    firsts = np.searchsorted(known, offsets[:-1])
    steps[firsts[firsts < len(known)]] = 0
    counts[known] = steps
    return counts
