"""Passing `groups` on to every part of a model that splits its streams."""

from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV, StratifiedGroupKFold
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from streamsig._utils.typing import Array, Indices

_SEARCHES = GridSearchCV, RandomizedSearchCV
_DEFAULT_FOLDS = 5


def fitted_clone(model: BaseEstimator, X: Any, y: Array, groups: Indices | None) -> BaseEstimator:
    """Fitted so that none of its own folds cuts a group."""
    if groups is not None and has_fit_parameter(model, "groups"):
        return _fitted(clone(model), X, y, groups=groups)
    if groups is not None:
        with config_context(enable_metadata_routing=True):
            asking = _asking_for_groups(model, len(np.unique(groups)))
            if _routes_groups(asking):
                return _fitted(asking, X, y, groups=groups)
        # Without routing, a search still hands groups to its splitter.
        if isinstance(model, _SEARCHES):
            return _fitted(asking, X, y, groups=groups)
    return _fitted(clone(model), X, y)


def _fitted(model: BaseEstimator, X: Any, y: Array, **groups: Indices) -> BaseEstimator:
    model.fit(X, y, **groups)  # a user's own `fit` may return nothing
    return model


def _asking_for_groups(model: BaseEstimator, count: int) -> BaseEstimator:
    """A clone in which each part that can use groups requests them."""
    model = clone(model)
    for part in (model, *model.get_params().values()):
        if isinstance(part, _SEARCHES):
            if part.cv is None or isinstance(part.cv, int | np.integer):
                part.cv = StratifiedGroupKFold(min(part.cv or _DEFAULT_FOLDS, count))
        elif isinstance(part, BaseEstimator) and has_fit_parameter(part, "groups"):
            part.set_fit_request(groups=True)
    return model


def _routes_groups(model: BaseEstimator) -> bool:
    try:
        return bool(get_routing_for_object(model).consumes("fit", ["groups"]))
    except NotImplementedError:  # how some of scikit-learn's models say that they route nothing
        return False
