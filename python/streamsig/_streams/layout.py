"""How a long table holds streams."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from streamsig._time.stamps import check_unit
from streamsig._utils.arrays import as_floats
from streamsig._utils.checks import check_choice, is_number, is_several
from streamsig._utils.typing import Column, Columns, Duration
from streamsig.errors import InvalidType, InvalidValue

Initial: TypeAlias = float | Mapping[Any, float] | None


class Layout(NamedTuple):
    """The arguments of `Streams.from_frame`, checked. With no `columns`, all others are meant."""

    by: list[Column]
    time: list[Column]
    columns: list[Column] | None
    every: Duration | None
    missing: str
    initial: Initial = None
    time_unit: str | None = None

    @classmethod
    def of(
        cls,
        by: Columns = None,
        time: Columns = None,
        columns: Columns = None,
        every: Duration | None = None,
        missing: str = "raise",
        initial: Initial = None,
        time_unit: str | None = None,
    ) -> "Layout":
        check_choice(missing, "missing", ("raise", "drop", "ffill"))
        by, time = as_columns(by, "by"), as_columns(time, "time")
        if every is not None and not time:
            raise InvalidValue("`every` cuts streams by the clock, so it needs a time column")
        check_unit(time_unit)
        if time_unit is not None and not time:
            raise InvalidValue("`time_unit` says what the time column counts, so it needs `time`")
        if initial is not None and missing != "ffill":
            raise InvalidValue(
                "`initial` is a value to carry forward, so it needs `missing='ffill'`"
            )
        if isinstance(initial, Mapping):
            initial = {name: _as_initial(value) for name, value in initial.items()}
        elif initial is not None:
            initial = _as_initial(initial)
        chosen = None if columns is None else as_columns(columns, "columns")
        return cls(by, time, chosen, every, missing, initial, time_unit)

    def initial_values(self, columns: Sequence[Column]) -> list[float]:
        """Each channel's value until its first reading, or NaN if it has none."""
        if not isinstance(self.initial, Mapping):
            return [np.nan if self.initial is None else self.initial] * len(columns)
        if unknown := [name for name in self.initial if name not in columns]:
            raise InvalidValue(f"`initial` names {unknown[0]!r}, but the channels are {columns}")
        return [self.initial.get(name, np.nan) for name in columns]


def _as_initial(value: object) -> float:
    if not is_number(value) or not np.isfinite(number := float(as_floats(value, "initial"))):
        raise InvalidValue(f"initial must be a finite number, or one for each column: {value!r}")
    return number


def as_columns(names: object, argument: str) -> list[Column]:
    """None, a column name or several, as a list."""
    if names is None:
        return []
    listed: list[Any] = list(names) if is_several(names) else [names]
    if not all(isinstance(name, str | int | np.integer) for name in listed):
        raise InvalidType(f"{argument} must be a column name or a list of them")
    if len(set(listed)) < len(listed):
        raise InvalidValue(f"`{argument}` names a column more than once")
    return listed
