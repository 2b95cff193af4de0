"""A feature set's rows for ticks that are still arriving."""

import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from streamsig._feature_sets.gaps import Gaps
from streamsig._feature_sets.members import ABSENT, Members
from streamsig._feature_sets.source import Source
from streamsig._feature_sets.ticks import (
    Ticks,
    as_table,
    chosen,
    key_values,
    place,
    read_dict,
    read_table,
    time_order,
)
from streamsig._stored.state import State, Stored
from streamsig._time.stamps import Stamps, as_stamps, has_zone, is_dated
from streamsig._transforms.columns import Columns, bank_columns, new_bank
from streamsig._transforms.recipe import Recipe
from streamsig._utils.typing import Array, Column, Floats, Ints, SameTable, TableLike
from streamsig._windows.keys import with_gaps
from streamsig.errors import InvalidType, InvalidValue

if TYPE_CHECKING:
    from streamsig._tables.frame import Frame


class LiveFeatures(Stored):
    """The rows of a `FeatureSet` for any number of keys, as their ticks arrive.

    `FeatureSet.live` makes one. It pickles, and then carries on. Threads may share it.

    Examples
    --------
    >>> import streamsig as ss
    >>> live = ss.FeatureSet(1, by="id", time="t", windows={"far": ss.Fading(10)}).live()
    >>> live.update({"id": ["a", "b"], "t": 0, "x": [1, 5]})
    >>> live.update({"id": "a", "t": 10, "x": 9})
    >>> live.table(at=30)["far:S(x)"]
    array([2., 0.])
    """

    def __init__(self, recipe: Recipe) -> None:
        if not isinstance(recipe, Recipe):
            raise InvalidType("make live features with a FeatureSet's live()")
        self._recipe, self._layout = recipe.asked("live()"), recipe.layout
        self._members, self._lock = Members(self._layout.by), threading.Lock()
        self._started = False

    def _start(self, source: Source) -> None:
        dated = is_dated(source.no_stamps)
        self._bank, self._width = new_bank(self._recipe, source.channels, dated)
        self._names = self._recipe.feature_names(source.channels)
        self._counts = [f"{prefix}n_points" for prefix in self._recipe.prefixes()]
        self._gaps, self._source, self._started = Gaps(self._layout, source.columns), source, True

    def update(self, ticks: TableLike) -> None:
        """Add a batch of ticks: a table, or a dict of arrays or scalars.

        They may come in any order, but none may be earlier than what its key already has. A key is
        new at its first tick. If any tick is refused, nothing changes.
        """
        with self._lock:
            started, layout = self._started, self._layout
            try:
                if not started:
                    self._start(Source.of(ticks, layout))
                columns = self._source.columns
                batch = read_dict(ticks, layout, columns) if isinstance(ticks, Mapping) else None
                batch = batch or read_table(ticks, layout, columns)
                if batch.keys:
                    self._add(batch)
            finally:
                self._started = started or bool(self._members.slots)

    def _add(self, ticks: Ticks) -> None:
        slots, new, all_have_keys = self._members.assign(ticks.keys)
        if ticks.stamps is not None:
            self._source.check("ticks", ticks.stamps, ticks.zoned, self._layout)
        # Most batches are whole and in order. The bank finds those that are not, and takes none.
        if ticks.ties or not all_have_keys or self._offer(ticks, slots):
            ticks, slots = self._add_mended(ticks, slots, list(new.values()))
        if new:
            self._members.add(new)
        self._gaps.hold(ticks.values, slots, self._members.capacity)
        self._source = self._source.after(ticks.stamps)

    def _offer(self, ticks: Ticks, slots: Ints) -> tuple[str, int] | None:
        """Add the ticks to the bank, or else say what is wrong with which."""
        return self._bank.update(slots, ticks.values, *self._source.for_bank(ticks.stamps))

    def _add_mended(self, ticks: Ticks, slots: Ints, new: list[int]) -> tuple[Ticks, Ints]:
        """Add the complete ticks, once all are sorted and filled. Returns all as they then are."""
        if (order := time_order(ticks)) is not None:
            ticks, slots = chosen(ticks, order), slots[order]
        ticks = ticks._replace(values=self._gaps.filled(ticks, slots, new))
        kept = np.flatnonzero(~np.isnan(ticks.values).any(axis=1) & (slots != ABSENT))
        complete = ticks if len(kept) == len(slots) else chosen(ticks, kept)
        if fault := self._offer(complete, slots[kept]):
            where, values = place(complete, fault[1], self._layout.by), complete.values[fault[1]]
            problem = "is earlier than a tick that it already has"
            if fault[0] != "late":
                problem = f"has the values {values.tolist()}, and Log needs positive ones"
            raise InvalidValue(f"in ticks, {where} {problem}. None was added")
        return ticks, slots

    def table(self, at: Any = None, keys: Any = None) -> SameTable:
        """A row for each key at a time: what `FeatureSet.table` gives for such labels.

        Reading changes no later row.

        Parameters
        ----------
        at : time or table, optional
            The time, of which rows use strictly earlier ticks. It cannot be before the latest tick
            of any key that is read. Or labels, with the columns `by` and `time`, each of which gets
            a row. By default each row is at its key's latest tick, and includes that.
        keys : list, optional
            The keys to read, as tuples if `by` has several columns. By default all, sorted.
            One that has had no tick gets zeros.

        Returns
        -------
        table
            Of the kind that the first ticks came in. For dicts, a dict of arrays.
        """
        with self._lock:
            columns, whose, stamps = self._read(at, keys)
            source, layout = self._source, self._layout
            if isinstance(whose, list) and source.library is None:
                return self._as_dict(self._members.arrays(whose), stamps, columns)
        leading: Frame | dict[Column, Any]
        leading = self._members.columns(whose) if isinstance(whose, list) else whose
        if isinstance(leading, dict) and layout.time:
            leading[layout.time[0]] = columns.masked_times() if stamps is None else stamps
        from streamsig._feature_sets.output import as_frame

        return as_frame(
            leading, self._recipe, source.channels, columns, source.type, source.library
        )

    def values(self, at: Any = None, keys: Any = None) -> Floats:
        """Just the features and scales of `table`, as an array ``(rows, features)`` for a model."""
        with self._lock:
            return self._read(at, keys)[0].features

    def _read(self, at: Any, keys: Any) -> tuple[Columns, "Frame | list[Any]", Stamps | None]:
        """The rows, the labels or keys whose they are, and the times that were asked for."""
        if not self._started:
            raise InvalidValue("there are no rows yet; call update with some ticks first")
        whose: Frame | list[Any]
        stamps: Stamps | None
        if at is not None and (hasattr(at, "columns") or isinstance(at, Mapping)):
            if keys is not None:
                raise InvalidValue("a table of labels has its own keys; pass `at` or `keys`")
            whose, listed, stamps = self._labels(at)
            slots = self._members.find(listed)
        else:
            listed, slots = self._members.all()
            if keys is not None:
                slots = self._members.find(listed := self._members.as_listed(keys))
            whose, stamps = listed, None if at is None else self._moment(at).repeat(len(slots))
        columns = bank_columns(
            len(slots), self._width, len(self._counts), self._source.no_stamps.dtype
        )
        assert columns.last_times is not None
        fault = self._bank.read(
            slots,
            *self._source.for_bank(stamps),
            rows=columns.features,
            points=columns.points,
            latest=columns.last_times.view(np.int64),
        )
        if fault:
            problem = "overflows; scale the values down, lower the depth, or forget the key"
            if fault[0] == "forgotten":
                problem = "has a tick after the time `at`, and live features keep no earlier rows"
            raise InvalidValue(f"key {listed[fault[1]]!r} {problem}")
        return Columns(*columns[:2], self._source.from_bank(columns.last_times)), whose, stamps

    def _moment(self, at: Any) -> Stamps:
        stamps = as_stamps([at], "at", self._layout.time_unit)
        if not np.isfinite(stamps[0]):
            raise InvalidValue(f"at is {at!r}, which is not a time")
        self._source.check("at", stamps, has_zone([at]), self._layout)
        return stamps

    def _labels(self, at: TableLike) -> tuple["Frame", list[Any], Stamps]:
        from streamsig._tables.frame import Frame
        from streamsig._tables.times import read_times

        layout = self._layout
        if not layout.time:
            raise InvalidValue("at needs times, but the feature set has no `time`")
        table = Frame(as_table(at), "at", layout.by + layout.time)
        times = read_times(table, layout.time, layout.time_unit)
        table.refuse(times.missing, layout.time[0], [], "is missing. Leave that query out")
        self._source.check("at", times.stamps, times.type[1] is not None, layout)
        self._members.check(keys := key_values(table, layout.by))
        return table, keys, times.stamps

    def _as_dict(
        self, table: dict[Column, Array], stamps: Stamps | None, columns: Columns
    ) -> dict[Column, Array]:
        if self._layout.time:
            latest = with_gaps(columns.masked_times())
            table[self._layout.time[0]] = latest if stamps is None else stamps
            table["last_time"] = latest
        # A strict zip would run each array into an IndexError, which is slow.
        table.update(zip(self._counts, columns.points.T, strict=False))
        table.update(zip(self._names, columns.features.T, strict=False))
        return table

    @property
    def keys(self) -> list[Any]:
        """The keys that have had a tick, sorted."""
        with self._lock:
            return list(self._members.all()[0])

    def forget(self, keys: Any) -> None:
        """Drop a key or a list of them, and free their memory. A later tick starts a key afresh."""
        with self._lock:
            if freed := self._members.remove(self._members.as_listed(keys)):
                self._bank.forget(set(freed))

    def __repr__(self) -> str:
        return f"<LiveFeatures of {len(self._members.slots):,} keys>"

    def _stored_state(self) -> State:
        with self._lock:
            return {
                "arguments": self._recipe.arguments(),
                "source": self._source if self._started else None,
                "slots": list(self._members.slots.items()),
                "held": self._gaps.held.copy() if self._started else np.empty((0, 0)),
                "states": self._bank.states() if self._started else [],
            }

    def _restore_state(self, state: State) -> None:
        LiveFeatures.__init__(self, Recipe.from_arguments(**state["arguments"]))
        if (source := state["source"]) is None:
            return
        self._start(source)
        self._members = Members(self._layout.by, dict(state["slots"]))
        self._gaps.held = np.array(state["held"])
        for slot, states in state["states"]:
            self._bank.restore(slot, source.no_stamps.dtype.kind, states)
