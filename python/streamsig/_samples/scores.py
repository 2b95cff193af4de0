"""The scores of any classifier, and the names of the indicators made of them."""

from sklearn.base import BaseEstimator, is_classifier

from streamsig._streams.batch import StreamsLike
from streamsig._utils.typing import Floats
from streamsig.errors import InvalidType

# Each indicator's attribute and its name in tables.
NAMES = {"ks": "K-S", "auc": "AUC", "accuracy": "accuracy"}


def check_classifier(model: object) -> None:
    if not (isinstance(model, BaseEstimator) and is_classifier(model)):
        raise InvalidType(f"model must be a classifier, not {type(model).__name__}")


def scores_of(model: BaseEstimator, X: StreamsLike) -> Floats:
    """Scores of any classifier: of the second class if there are two, else a column each."""
    check_classifier(model)
    has_decision = hasattr(model, "decision_function")
    scores: Floats = model.decision_function(X) if has_decision else model.predict_proba(X)
    return scores[:, 1] if scores.shape[1:] == (2,) else scores
