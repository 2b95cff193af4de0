"""Names for the types that cross the package's boundaries."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from os import PathLike
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

# An array whose dtype only the data decides, such as labels, or stamps of one of four kinds.
Array: TypeAlias = NDArray[Any]
# float32 or float64, whichever came in.
Reals: TypeAlias = NDArray[np.floating[Any]]
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]

Names: TypeAlias = tuple[str, ...]
# The names of some channels or, if they have none, their number.
Channels: TypeAlias = Names | int
Column: TypeAlias = str | int
Columns: TypeAlias = Column | Sequence[Column] | None
Duration: TypeAlias = str | timedelta | np.timedelta64 | float
Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | None
StrPath: TypeAlias = str | PathLike[str]


class HasColumns(Protocol):
    """A pandas, Polars or Arrow table."""

    @property
    def columns(self) -> object: ...


TableLike: TypeAlias = HasColumns | Mapping[str, ArrayLike] | NDArray[np.void]
# A table of the same brand as the one that came in, which a type checker cannot follow.
SameTable: TypeAlias = Any
