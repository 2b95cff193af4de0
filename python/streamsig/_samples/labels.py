"""The one check of labels, groups and sample weights."""

from collections.abc import Sized

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import assert_all_finite
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from streamsig._streams.keyed import aligned
from streamsig._utils.arrays import as_floats
from streamsig._utils.checks import checking
from streamsig._utils.typing import Array, Floats, Indices
from streamsig.errors import InvalidValue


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


def refuse_other_order(samples: object, y: object) -> None:
    """For a transformer: the next step of a pipeline pairs its rows with `y` by position."""
    if aligned(samples, y, "y") is not y:
        raise InvalidValue(
            "y is not in the order of the streams' keys, and a pipeline pairs them by "
            "position. Reorder it with y.loc[...] and the key column of X.keys"
        )
