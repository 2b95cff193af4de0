"""How a long table holds streams."""

from typing import Any, NamedTuple

import numpy as np

from streamsig._utils.checks import check_choice, is_several
from streamsig._utils.typing import Column, Columns, Duration
from streamsig.errors import InvalidType, InvalidValue


class Layout(NamedTuple):
    """The arguments of `Streams.from_frame`, checked. With no `columns`, all others are meant."""

    by: list[Column]
    time: list[Column]
    columns: list[Column] | None
    every: Duration | None
    missing: str

    @classmethod
    def of(
        cls,
        by: Columns = None,
        time: Columns = None,
        columns: Columns = None,
        every: Duration | None = None,
        missing: str = "raise",
    ) -> "Layout":
        check_choice(missing, "missing", ("raise", "drop", "ffill"))
        by, time = as_columns(by, "by"), as_columns(time, "time")
        if every is not None and not time:
            raise InvalidValue("`every` cuts streams by the clock, so it needs a time column")
        chosen = None if columns is None else as_columns(columns, "columns")
        return cls(by, time, chosen, every, missing)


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
