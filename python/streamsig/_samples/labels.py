"""The one check of labels, groups and sample weights, and their matching with streams by key."""

from collections.abc import Callable, Sized
from functools import partial
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import assert_all_finite
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from streamsig._streams.container import Streams
from streamsig._utils.arrays import as_floats
from streamsig._utils.checks import checking
from streamsig._utils.typing import Array, Column, Floats, Indices
from streamsig.errors import InvalidValue

T = TypeVar("T")


def check_labels(
    samples: Sized, y: ArrayLike, groups: ArrayLike | None = None
) -> tuple[Array, Indices | None]:
    """Labels of two or more classes, and groups as numbers."""
    count, y, groups = len(samples), aligned(samples, y, "y"), aligned(samples, groups, "groups")
    with checking("y"):
        labels = column_or_1d(y, warn=True)
        classes = _distinct(labels, "y")[0]
        if labels.dtype.kind == "f" and len(classes) > 2:
            check_classification_targets(labels)
    with checking("groups"):
        numbers = None if groups is None else _distinct(column_or_1d(groups), "groups")[1]
    for name, column in (("y", labels), ("groups", numbers)):
        if column is not None and len(column) != count:
            raise InvalidValue(f"X has {count} streams but {name} has {len(column)} values")
    if len(classes) < 2:
        raise InvalidValue("y has only one class; at least two are needed")
    return labels, numbers


def _distinct(column: Array, name: str) -> tuple[Array, Indices]:
    """A column's values in order, and each row's place among them."""
    assert_all_finite(column, input_name=name)
    try:
        return np.unique(column, return_inverse=True)
    except TypeError as error:
        raise InvalidValue(f"{name} has missing values, or values of several kinds") from error


def check_numbers(samples: Sized, y: ArrayLike) -> Floats:
    """A finite number, or a row of them, for each sample."""
    if y is None:
        raise InvalidValue("fit requires y to be passed, but the target y is None")
    y = aligned(samples, y, "y")
    with checking("y"):
        numbers: Floats = check_array(y, dtype=np.float64, ensure_2d=False, input_name="y")
    if len(numbers) != len(samples):
        raise InvalidValue(f"X has {len(samples)} streams but y has {len(numbers)} values")
    return numbers


def check_weights(samples: Sized, sample_weight: ArrayLike | None) -> Floats:
    """A weight for each sample, of which none is negative and not all are zero."""
    count, sample_weight = len(samples), aligned(samples, sample_weight, "sample_weight")
    weights = as_floats(1.0 if sample_weight is None else sample_weight, "sample_weight")
    if weights.shape not in ((), (count,)):
        raise InvalidValue(f"sample_weight must have shape {(count,)}, not {weights.shape}")
    if not ((weights >= 0) & np.isfinite(weights)).all():
        raise InvalidValue("sample_weight must be finite and not negative")
    if not weights.any():
        raise InvalidValue("sample_weight is zero for every stream")
    return np.full(count, weights, float)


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
    if given.index.nlevels == 1 and pd.api.types.infer_dtype(given.index) in (
        "string",
        "categorical",
    ):
        labels = np.asarray(given.index, object)
        for column, own in ((column, np.asarray(get(), object)) for column, get in columns.items()):
            if set(own) & set(labels) and not np.array_equal(own, labels):
                raise InvalidValue(
                    f"the index of {name} holds the streams' keys, but in another order. To match "
                    f"by key, pass {name}.rename_axis({column!r}); by position, {name}.to_numpy()"
                )
    return values


def refuse_other_order(samples: object, y: object) -> None:
    """For a transformer: the next step of a pipeline pairs its rows with `y` by position."""
    if aligned(samples, y, "y") is not y:
        raise InvalidValue(
            "y is not in the order of the streams' keys, and a pipeline pairs them by "
            "position. Reorder it with y.loc[...] and the key column of X.keys"
        )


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
