"""Matching values that pandas has indexed with the streams of those keys."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numpy as np

from streamsig._streams.container import Streams
from streamsig._utils.typing import Column
from streamsig.errors import InvalidValue

T = TypeVar("T")


def aligned(samples: object, values: T, name: str) -> T:
    """A pandas Series or frame in the order of the streams' keys, if its index is made of them."""
    given: Any = values
    keys = getattr(samples, "keys", None) if isinstance(samples, Streams) else None
    if keys is None or not hasattr(given, "iloc"):
        return values
    import pandas as pd

    columns, levels = _key_columns(keys), list(given.index.names)
    if set(levels) <= columns.keys():
        wanted = pd.MultiIndex.from_arrays([columns[level]() for level in levels], names=levels)
        return cast(T, _by_key(given, wanted if levels[1:] else wanted.get_level_values(0), name))
    kind = pd.api.types.infer_dtype(given.index)
    is_text = kind in ("string", "categorical")
    # Numbers may be those of rows, so they count only if they are just the keys.
    if is_text or (kind == "integer" and not given.index.equals(pd.RangeIndex(len(given)))):
        labels = np.asarray(given.index, object)
        for column, own in ((column, np.asarray(get(), object)) for column, get in columns.items()):
            holds = set(own) & set(labels) if is_text else set(own) == set(labels)
            if holds and not np.array_equal(own, labels):
                raise InvalidValue(
                    f"the index of {name} holds the streams' keys, but in another order. To match "
                    f"by key, pass {name}.rename_axis({column!r}); by position, {name}.to_numpy()"
                )
    return values


def _key_columns(keys: Any) -> dict[Column, Callable[[], Any]]:
    """Each column of the keys, converted only when it is asked for."""
    if isinstance(keys, np.ndarray):
        fields = keys.dtype.names
        return {field: partial(keys.__getitem__, field) for field in fields or ()} or {
            "key": keys.ravel
        }
    from streamsig._tables.frame import Frame

    frame = Frame(keys, "keys")
    return {name: lambda name=name: frame.column(name).to_pandas() for name in frame.names}  # type: ignore[misc]


def _by_key(given: Any, wanted: Any, name: str) -> Any:
    if given.index.equals(wanted):
        return given
    if not given.index.is_unique:
        twice = given.index[given.index.duplicated()][0]
        raise InvalidValue(f"the index of {name} has the key {twice!r} more than once")
    rows = given.index.get_indexer(wanted)
    if (rows < 0).any():
        raise InvalidValue(
            f"the index of {name} lacks the key {wanted[rows.argmin()]!r}. Splitters go by "
            f"position, so put {name} in the order of the streams' keys before splitting"
        )
    return given.iloc[rows]
