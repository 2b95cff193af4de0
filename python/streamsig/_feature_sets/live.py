"""A feature set's rows for ticks that are still arriving."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from streamsig._feature_sets.members import ABSENT, Members
from streamsig._feature_sets.ticks import (
    Ticks,
    as_table,
    chosen,
    in_time_order,
    key_values,
    read_dict,
    read_table,
)
from streamsig._stored.state import State, Stored, record
from streamsig._streams.channels import as_channel_names
from streamsig._time.stamps import (
    Stamps,
    TimeType,
    as_numbers,
    as_stamps,
    has_zone,
    is_dated,
    kind_of,
    needs_origin,
)
from streamsig._transforms.columns import Columns, bank_columns, new_bank
from streamsig._transforms.recipe import Recipe
from streamsig._utils.runs import fill_forward, run_offsets
from streamsig._utils.typing import Array, Column, Floats, Ints, Names, SameTable, TableLike
from streamsig._windows.keys import with_gaps
from streamsig.errors import InvalidType, InvalidValue

if TYPE_CHECKING:
    from streamsig._tables.frame import Frame


@record("live_source")
@dataclass(frozen=True)
class Source:
    """What the first ticks showed of all."""

    columns: list[Column]
    library: str | None  # that tables are given back in; None for dicts
    clock: str | None  # the dtype of the stamps in the bank
    type: TimeType | None

    @property
    def channels(self) -> Names:
        return as_channel_names(map(str, self.columns))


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
        self._source: Source | None = None
        # For each slot, the values that `missing="ffill"` carries forward.
        self._held: Floats = np.empty((0, 0))

    def _start(self, source: Source) -> None:
        self._no_stamps = np.empty(0, source.clock or float)
        dated = is_dated(self._no_stamps)
        self._bank, self._width = new_bank(self._recipe, source.channels, dated)
        self._names = self._recipe.feature_names(source.channels)
        self._initial = np.array(self._layout.initial_values(source.columns))
        self._held, self._source = np.empty((0, len(source.columns))), source

    def update(self, ticks: TableLike) -> None:
        """Add a batch of ticks: a table, or a dict of arrays or scalars.

        They may come in any order, but none may be earlier than what its key already has. A key is
        new at its first tick. If any tick is refused, nothing changes.
        """
        with self._lock:
            source, batch = self._source, None
            if source is not None and isinstance(ticks, Mapping):
                batch = read_dict(ticks, self._layout, source.columns)
            try:
                batch = batch or self._read(ticks)
                if batch.keys:
                    self._add(in_time_order(batch))
            finally:
                if not self._members.slots:
                    self._source = source

    def _read(self, ticks: TableLike) -> Ticks:
        from streamsig._streams.from_frame import channel_columns, read_frame
        from streamsig._tables.frame import Frame

        layout, table = self._layout, as_table(ticks)
        frame = Frame(table, "ticks", layout.by + layout.time)
        if self._source is None:
            parts = read_frame(table, layout)[0]
            clock = None if parts.stamps is None else parts.stamps.dtype.str
            if parts.stamps is not None and not (
                is_dated(parts.stamps) or needs_origin(parts.stamps)
            ):
                clock = np.dtype(float).str
            library = None if isinstance(ticks, Mapping) else frame.frame.implementation.value
            self._start(Source(channel_columns(frame, layout), library, clock, parts.origin.type))
        assert self._source is not None
        return read_table(frame, layout, self._source.columns)

    def _add(self, ticks: Ticks) -> None:
        assert self._source is not None
        slots, new = self._members.assign(ticks.keys)
        if ticks.stamps is not None:
            self._check_clock(ticks.stamps, ticks.zoned, "ticks")
        filled, filled_slots = ticks.values, slots
        if slots.min() == ABSENT or not np.isfinite(ticks.values).all():
            self._refuse_gaps(ticks, slots)
            filled = self._filled(ticks.values, slots, new)
            kept = np.flatnonzero(~np.isnan(filled).any(axis=1) & (slots != ABSENT))
            ticks, slots = chosen(ticks._replace(values=filled), kept), slots[kept]
        kind, times = self._for_bank(ticks.stamps)
        if fault := self._bank.update(slots, ticks.values, kind, times):
            self._refuse_tick(ticks, *fault)
        if new:
            self._members.add(new)
        if self._layout.missing == "ffill":
            self._hold(filled, filled_slots)
        has_floats = ticks.stamps is not None and ticks.stamps.dtype.kind == "f"
        if has_floats and self._source.type == ("int64", None):
            self._source = replace(self._source, type=("double", None))

    def _refuse_gaps(self, ticks: Ticks, slots: Ints) -> None:
        assert self._source is not None
        missing = self._layout.missing
        if missing != "drop" and slots.min() == ABSENT:
            raise InvalidValue(f"a key of ticks, in {self._layout.by}, is missing")
        bad = np.isinf(ticks.values) | (np.isnan(ticks.values) & (missing == "raise"))
        if bad.any():
            row, channel = divmod(int(bad.argmax()), bad.shape[1])
            remedy = "Pass `missing='drop'` or `missing='ffill'` to the feature set"
            name, value = self._source.columns[channel], ticks.values[row, channel]
            raise InvalidValue(
                f"column {name!r} of ticks is {value} "
                f"for {self._place(ticks, row)}. {remedy if missing == 'raise' else 'Replace it'}"
            )

    def _filled(self, values: Floats, slots: Ints, new: dict[Any, int]) -> Floats:
        """The values with their gaps filled from earlier ticks, if that is asked for."""
        if self._layout.missing != "ffill":
            return values
        order = np.argsort(slots, kind="stable")
        ordered, owners = values[order], slots[order]
        offsets = run_offsets([owners], np.array([0, len(owners)]))
        for channel in ordered.T:
            fill_forward(channel, offsets)
        earlier, known = np.tile(self._initial, (len(owners), 1)), ~np.isin(owners, [*new.values()])
        earlier[known] = self._held[owners[known]]
        filled = np.empty_like(values)
        filled[order] = np.where(np.isnan(ordered), earlier, ordered)
        return filled

    def _hold(self, values: Floats, slots: Ints) -> None:
        if (capacity := self._members.capacity) > len(self._held):
            self._held = np.resize(self._held, (2 * capacity, values.shape[1]))
        self._held[slots] = values  # of a repeated slot, NumPy keeps the last

    def _check_clock(self, stamps: Stamps, zoned: bool, name: str) -> None:
        assert self._source is not None
        if self._source.clock is None or self._source.type is None:
            raise InvalidValue(f"{name} needs times, but the feature set has no `time`")
        own = self._no_stamps
        if stamps.dtype != own.dtype and kind_of(stamps) != kind_of(own):
            raise InvalidType(
                f"the times in {name} are {kind_of(stamps)}, but earlier ticks had {kind_of(own)}"
            )
        if name == "ticks" and own.dtype.kind == "i" and stamps.dtype.kind == "f":
            raise InvalidType("the times in ticks are floats, which would round the earlier ones")
        counted = self._layout.time_unit is not None
        if own.dtype.kind == "M" and not counted and zoned != (self._source.type[1] is not None):
            raise InvalidValue(
                f"the time stamps of {name} have {'a' if zoned else 'no'} zone, unlike those of "
                "earlier ticks. Give both a zone, or neither"
            )

    def _for_bank(self, stamps: Stamps | None) -> tuple[str, Array | None]:
        if stamps is None:
            return "-", None
        if self._no_stamps.dtype.kind == "f":
            stamps = stamps.astype(float, copy=False)
        return stamps.dtype.kind, np.ascontiguousarray(as_numbers(stamps))

    def _place(self, ticks: Ticks, row: int) -> str:
        when = "" if ticks.stamps is None else f" at {ticks.stamps[row]}"
        return f"{f'key {ticks.keys[row]!r}' if self._layout.by else 'the tick'}{when}"

    def _refuse_tick(self, ticks: Ticks, fault: str, row: int) -> NoReturn:
        problem = "is earlier than a tick that it already has"
        if fault != "late":
            problem = f"has the values {ticks.values[row].tolist()}, and Log needs positive ones"
        raise InvalidValue(f"in ticks, {self._place(ticks, row)} {problem}. None was added")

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
            columns, leading = self._columns(at, keys)
            source = self._source
        assert source is not None
        if source.library is None and isinstance(leading, dict):
            return self._as_dict(leading, columns)
        from streamsig._feature_sets.output import as_frame

        return as_frame(
            leading, self._recipe, source.channels, columns, source.type, source.library
        )

    def values(self, at: Any = None, keys: Any = None) -> Floats:
        """Just the features and scales of `table`, as an array ``(rows, features)`` for a model."""
        with self._lock:
            return self._columns(at, keys)[0].features.astype(float, copy=False)

    def _columns(self, at: Any, keys: Any) -> tuple[Columns, "Frame | dict[Column, Any]"]:
        """The rows, and the columns that say whose each is."""
        if self._source is None:
            raise InvalidValue("there are no rows yet; call update with some ticks first")
        leading: Frame | dict[Column, Any]
        stamps: Stamps | None
        if hasattr(at, "columns") or isinstance(at, Mapping):
            if keys is not None:
                raise InvalidValue("a table of labels has its own keys; pass `at` or `keys`")
            leading, listed, stamps = self._labels(at)
            slots = self._members.find(listed)
        else:
            listed, slots = self._members.all()
            if keys is not None:
                slots = self._members.find(listed := self._members.as_listed(keys))
            leading, stamps = self._members.columns(listed), self._moment(at, len(slots))
        windows = len(self._recipe.windows)
        columns = bank_columns(len(slots), self._width, windows, self._no_stamps.dtype)
        assert columns.last_times is not None
        fault = self._bank.read(
            slots,
            *self._for_bank(stamps),
            rows=columns.features,
            points=columns.points,
            latest=columns.last_times.view(np.int64),
        )
        if fault:
            problem = "overflows; scale the values down, lower the depth, or forget the key"
            if fault[0] == "forgotten":
                problem = "has a tick after the time `at`, and live features keep no earlier rows"
            raise InvalidValue(f"key {listed[fault[1]]!r} {problem}")
        if self._source.type == ("int64", None):
            columns = columns._replace(last_times=columns.last_times.astype(np.int64))
        if isinstance(leading, dict) and self._layout.time:
            leading[self._layout.time[0]] = columns.masked_times() if stamps is None else stamps
        return columns, leading

    def _moment(self, at: Any, count: int) -> Stamps | None:
        if at is None:
            return None
        stamps = as_stamps([at], "at", self._layout.time_unit)
        if not np.isfinite(stamps[0]):
            raise InvalidValue(f"at is {at!r}, which is not a time")
        self._check_clock(stamps, has_zone([at]), "at")
        return stamps.repeat(count)

    def _labels(self, at: TableLike) -> tuple["Frame", list[Any], Stamps]:
        from streamsig._tables.frame import Frame
        from streamsig._tables.times import read_times

        layout = self._layout
        if not layout.time:
            raise InvalidValue("at needs times, but the feature set has no `time`")
        table = Frame(as_table(at), "at", layout.by + layout.time)
        times = read_times(table, layout.time, layout.time_unit)
        table.refuse(times.missing, layout.time[0], [], "is missing. Leave that query out")
        self._check_clock(times.stamps, times.type[1] is not None, "at")
        self._members.find(keys := key_values(table, layout.by))
        self._members.check(keys)
        return table, keys, times.stamps

    def _as_dict(self, leading: dict[Column, Any], columns: Columns) -> dict[Column, Array]:
        table = {name: np.array(leading[name], object) for name in self._layout.by}
        if self._layout.time:
            table[self._layout.time[0]] = with_gaps(leading[self._layout.time[0]])
            table["last_time"] = with_gaps(columns.masked_times())
        for prefix, points in zip(self._recipe.prefixes(), columns.points.T, strict=True):
            table[f"{prefix}n_points"] = points
        table.update(zip(self._names, columns.features.T, strict=True))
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
                "source": self._source,
                "slots": list(self._members.slots.items()),
                "held": self._held.copy(),
                "states": [] if self._source is None else self._bank.states(),
            }

    def _restore_state(self, state: State) -> None:
        LiveFeatures.__init__(self, Recipe.from_arguments(**state["arguments"]))
        if (source := state["source"]) is None:
            return
        self._start(source)
        self._members = Members(self._layout.by, dict(state["slots"]))
        self._held = np.array(state["held"])
        for slot, states in state["states"]:
            self._bank.restore(slot, self._no_stamps.dtype.kind, states)
