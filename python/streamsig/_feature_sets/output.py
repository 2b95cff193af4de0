"""Live rows as a table."""

from typing import Any

import narwhals as nw
import pyarrow as pa

from streamsig._tables.frame import Frame
from streamsig._tables.times import time_column
from streamsig._time.stamps import TimeType
from streamsig._transforms.columns import Columns
from streamsig._transforms.recipe import Recipe
from streamsig._transforms.tables import as_arrays, in_library, with_columns
from streamsig._utils.checks import checking
from streamsig._utils.typing import Column, Names, SameTable


def as_frame(
    leading: Frame | dict[Column, Any],
    recipe: Recipe,
    channels: Names,
    columns: Columns,
    kind: TimeType | None,
    library: str | None,
) -> SameTable:
    """A table in `library`, or else a dict, that starts with labels or with keys and times."""
    if isinstance(leading, Frame):
        keys = leading.original
    else:
        own = {
            str(name): time_column(values, kind) if kind and name in recipe.layout.time else values
            for name, values in leading.items()
        }
        with checking("keys"):
            keys = pa.table(own)
    keys = in_library(keys, nw.Implementation.from_string(library or "pyarrow"))
    table = with_columns(keys, recipe, channels, columns, kind)
    return as_arrays(table) if library is None else table
