"""The one migration of release 0.1's pickles, which name its private modules and classes."""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any, ClassVar

import numpy as np

# The key under which a stored record has its kind.
KIND = "__record__"

# For each module that is gone, its classes: the public module of each, or its kind of record.
# A module that still exists must go on exporting its classes, or be added here when it moves.
_EMBEDDINGS = ("Axis", "Basepoint", "CumSum", "LeadLag", "Time", "TimeJoined", "Visibility")
_MOVED = {
    "_embeddings": dict.fromkeys(_EMBEDDINGS, "streamsig"),
    "_running": dict.fromkeys(("RunningSignature", "RunningExpectedSignature"), "streamsig"),
    "_table": {"Table": "streamsig.evaluate"},
    "evaluate._trials": {"Trial": "split"},
    "learn._covariance": {"CovarianceModel": "covariance_model"},
    "learn._features": {"Band": "band", "Scaler": "scaler"},
    "learn._lags": {"LagFeatures": "lag_features"},
    "learn._linear": {"LinearModel": "linear_model"},
    "learn._ridge": {"Ridge": "pooled_ridge"},
    "learn._summary": {"Moments": "moments", "Summary": "fold_moments"},
    "learn._variance": {"VarianceModel": "variance_model", "_Spread": "spread"},
    "learn._views": {"Views": "views"},
}


class Record(dict[str, Any]):
    """Stands in for a private dataclass, and comes out of the pickle as format 1 stores it."""

    kind: ClassVar[str]

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.update(state, **{KIND: self.kind})


class _MovedModule(ModuleType):
    def __getattr__(self, name: str) -> object:
        home = _MOVED[self.__name__.removeprefix("streamsig.")].get(name)
        if home is None:
            raise AttributeError(name)
        if home.startswith("streamsig"):
            return getattr(import_module(home), name)
        return type(name, (Record,), {"kind": home})


for _name in _MOVED:
    sys.modules[f"streamsig.{_name}"] = _MovedModule(f"streamsig.{_name}")


def upgrade(cls: type, state: dict[str, Any]) -> dict[str, Any]:
    """The state of an instance of `cls`, or of a user's subclass, as format 1 has it."""
    state, names = dict(state), {base.__name__ for base in cls.__mro__}
    if "Streams" in names:
        state["origin"] = origin = dict(state.pop("source") or {})
        origin["time"] = [] if origin.get("time") is None else [origin["time"]]
    if "RunningSignature" in names and state["timed"] and state["stamps"][0][2] is None:
        # Beside numeric times, a length of time meant seconds.
        state["settings"] = {**state["settings"], "numbers_are_seconds": True}
    if "RunningExpectedSignature" in names:
        state["_order"] = {KIND: "channel_order", "known": state["channels"]}
    if "SignatureClassifier" in names:
        _upgrade_classifier(state)
    if "ESRegressor" in names:
        _upgrade_regressor(state)
    if "ESForecaster" in names and "_mean" in state:
        _upgrade_forecaster(state)
    return state


def _record(kind: str, **fields: object) -> dict[str, Any]:
    return {KIND: kind, **fields}


def _upgrade_classifier(state: dict[str, Any]) -> None:
    """It had one family, whose views had all 120 words and the first four of the six pools."""
    state["class_weight"] = None
    if "_views" not in state:
        return
    views, ridge = state.pop("_views"), state["_model"]
    count, points = len(views["shapes"]), views["points"]
    columns = np.arange(count * 120 * 6)

    def spread(values: Any, unused: float) -> Any:
        whole = np.full((len(columns), *values.shape[1:]), unused, np.float32)
        whole[columns[columns % 6 < 4][ridge["columns"]]] = values
        return whole

    family = _record(
        "pooled_views",
        weights=views["weights"],
        shapes=np.hstack([views["shapes"], np.tile([0, points, 0], (count, 1))]),
        words=np.tile(np.arange(120), (count, 1)),
        thresholds=np.zeros((count, 120)),
    )
    # Its features were clipped at 4, and not at 1.
    mean, scale = spread(ridge["scaler"]["mean"], 0), spread(4 * ridge["scaler"]["scale"], np.inf)
    linear = {"coef": spread(4 * ridge["coef"], 0), "intercept": ridge["intercept"]}
    scaler = _record("scaler", mean=mean, scale=scale)
    state["_model"] = _record(
        "pooled_model",
        grid=_record("grid", scaler=views["scaler"], points=points),
        members=[_record("pooled_member", family=family, scaler=scaler, **linear)],
    )
    state["_inverse_temperature"] = state.pop("_sharpness")
    state["_offsets"] = np.zeros(len(state["classes_"]))


def _upgrade_regressor(state: dict[str, Any]) -> None:
    """It was the pure linear model, and kept no range of what it had seen."""
    state["extrapolate"] = True
    if "_summary" not in state:
        return
    layout = {key.replace(" ", "_"): value for key, value in state.pop("_layout").items()}
    method = {name: state[name] for name in ("penalty", "alpha", "extrapolate")}
    summaries = {"summary": state.pop("_summary"), "products": state.pop("_products")}
    state["_problem"] = _record("regression_problem", **layout)
    state["_method"] = _record("regression_method", **method)
    state["_evidence"] = _record("regression_evidence", **summaries, extent=None)
    solved = {
        name: state.pop(f"_{name}") for name in ("linear", "covariance") if f"_{name}" in state
    }
    if "linear" in solved and ("covariance" in solved or not summaries["products"]):
        state["_solution"] = _record(
            "regression_solution", **{"covariance": None} | solved, bounds=None
        )


def _upgrade_forecaster(state: dict[str, Any]) -> None:
    """Each step was regressed directly, from the last value if it wandered, with no memory."""
    features, horizon = state.pop("_features"), len(state["alpha_"])
    center, unit, ones = features.pop("center"), features.pop("unit"), np.ones(horizon)
    own = {"intercept": 0 * ones, "response": np.eye(1, horizon)[0], "period": 0}
    memory = {"memory": _record("fading_variance", unit=1.0, weights=ones[:1]), "inflation": ones}
    state["_model"] = _record(
        "series_model",
        scale=_record("series_scale", center=center, unit=unit, bend=0 * unit, lowest=0 * unit),
        autoregressions=[
            _record("autoregression", coef=wandering * ones[None], **own)
            for wandering in features["wandering"][: state["n_features_in_"]]
        ],
        features=features,
        corrections=state.pop("_mean"),
        variances=[variance | memory for variance in state.pop("_variances")],
    )
