"""A sound call of every public name, for the fuzz tests to spoil."""

from functools import partial
from importlib.util import find_spec
from inspect import signature
from pkgutil import resolve_name

import fuzz_calls as use
import numpy as np
import pandas as pd
import pyarrow as pa

import streamsig as ss
from streamsig import evaluate, learn, market

RNG = np.random.default_rng(0)
X = RNG.normal(size=(3, 5, 2))
RAGGED = [X[0], X[1, :3]]
VALUES, OFFSETS, CLOCK = X.reshape(-1, 2), np.array([0, 4, 15]), np.arange(15.0)
TABLE = pd.DataFrame(
    {"id": np.arange(15) // 5, "t": (CLOCK * 20).astype("M8[s]"), "a": VALUES[:, 0], "b": CLOCK}
)
KEYED = {"by": "id", "time": "t"}
TIMED, AT = ss.Streams.from_frame(TABLE, **KEYED), TABLE[["id", "t"]]
ROWS = ss.signature(X, 2)
MANY, LABELS = RNG.normal(size=(24, 5, 2)), np.arange(24) % 2
GROUPS, WEIGHTS = np.arange(24) // 2, np.ones(24)
SERIES = RNG.normal(size=40)
QUOTES, ORDERS = (pd.DataFrame(table.to_pydict()) for table in market.simulate_orders(1, 1))
MODEL = learn.SignatureLassoClassifier(1, alpha=0.01).fit(MANY, LABELS)
FRAMEWORKS = list(filter(find_spec, ("torch", "jax")))

# Any number of these is sound, and takes time in proportion.
REPEATS = {"views", "permutations", "splits", "shuffles", "repeats", "n_jobs"}
# Odd text here would be taken for a host to connect to.
_NEVER_SPOILED = {"scheduler"}

CASES = {}


def case(name, call=use.called, /, **arguments):
    """`name` is a public one, and perhaps a word for the variant. Its defaults are spoiled too."""
    subject = resolve_name(f"streamsig.{name.split()[0]}")
    defaults = {
        key: parameter.default
        for key, parameter in signature(subject).parameters.items()
        if parameter.default is not parameter.empty and key not in _NEVER_SPOILED
    }
    assert name not in CASES
    CASES[name] = partial(call, subject), defaults | arguments


def write_inputs():
    """The files that the cases read, in the current folder."""
    TABLE.to_csv("ticks.csv", index=False)
    ss.FeatureSet(2, **KEYED).write("ticks.csv", "features.parquet")


CORE = {"x": X, "depth": 2, "embed": []}
case("signature", **CORE, out=np.empty((3, 6)))
case("signature list", x=RAGGED, depth=2, embed=["time"], words=[[0], [0, 1]])
case("logsignature", **CORE)
case("expected_signature", **CORE, weights=np.ones(3))
case("signature_vjp", **CORE, cotangent=ROWS)
case("logsignature_vjp", **CORE, cotangent=ROWS[:, :3])
case("expected_signature_vjp", **CORE, cotangent=ROWS[0], weights=np.ones(3))
case("invert_signature", a=ROWS[0], channels=2, points=3)
case("embed", x=X, embed=["axis", "cumsum"])
case("words", channels=2, depth=2)
case("lyndon_words", channels=2, depth=2)
case("feature_names", channels=["a"], depth=2, embed="time", basis="words")
case("algebra.product", a=ROWS, b=ROWS[0], channels=2)
case("algebra.inverse", a=ROWS, channels=2)
case("algebra.log", a=ROWS, channels=2)
case("algebra.exp", l=ROWS[:, :3], channels=2, depth=2)
case("algebra.shuffle", u=[0, 1], v=np.array([1]))
case("algebra.covariance", expected=ROWS, channels=2, depth=1)

for name in ("Axis", "Basepoint", "CumSum", "TimeJoined", "Visibility", "Scale"):
    case(name, use.embedded, x=X)
case("signature scaled", x=TIMED, depth=2, embed=["scale"], words=["S(a,b)"])
case("Time", use.embedded, x=TIMED, normalize=False)
case("LeadLag", use.embedded, x=TIMED, lag=["a", 1])
case("Log", use.embedded, x=np.exp(X), channels=["x0", 1])
case("Sliding", use.windowed, x=X, length=3, step=2)
case("Expanding", use.windowed, x=RAGGED, step=2)
case("Blocks", use.windowed, x=RAGGED, steps=2)
case("Dyadic", use.windowed, x=X, levels=2)
case("Intervals", use.windowed, x=X, starts=np.array([0, 1]), stops=[2, 4])
case("Trailing", use.windowed, x=TIMED, duration="1m", at=AT, exact=True)
case("Fading", use.windowed, x=TIMED, half_life="1m", at=AT)
case("window_keys", x=TIMED, window=ss.Expanding())

NAMED = {"channels": ["a", "b"], "times": CLOCK, "time_unit": "ms", "keys": TABLE[:2]}
case("Streams", use.featurized, values=VALUES, offsets=OFFSETS, **NAMED, chosen=np.array([1, 0]))
FILLED = {"columns": ["a", "b"], "every": "1m", "missing": "ffill", "initial": {"a": 0.0}}
case("Streams.from_frame", use.featurized, frame=TABLE, **KEYED, **FILLED, time_unit="s")
case("Streams.from_arrow", use.featurized, list_array=pa.array(X.tolist()))
case("Streams.from_padded", use.featurized, x=X, lengths=np.array([5, 1, 2]))

TICKS = {"channels": 2, "depth": 2, "points": VALUES, "times": CLOCK}
case("RunningSignature", use.running, **TICKS | {"times": None}, embed=["time"], length=3)
case("RunningSignature trailing", use.running, **TICKS, duration=2.5)
case("RunningSignature fading", use.running, **TICKS, embed=["scale"], half_life=2.5, time=14.0)
EMPTY_MEAN = {"channels": 2, "other": ss.RunningExpectedSignature(2, 2), "n_jobs": None}
case("RunningExpectedSignature", use.running_mean, **CORE, **EMPTY_MEAN)

SET = {"depth": 2, **KEYED, "windows": {"near": ss.Trailing("1m"), "far": ss.Fading("5m")}}
SCALED = {"words": ["S(a,b)"], "embed": ["scale"]}
case("FeatureSet", use.tabulated, **SET, **SCALED, ticks=TABLE, at=AT, n_jobs=None)
LATER = {name: TABLE[name][7:].to_numpy() for name in TABLE}
READ = {"at": TABLE["t"][14], "keys": [2, 1], "gone": 0}
case("FeatureSet live", use.followed, **SET, missing="ffill", first=TABLE[:7], ticks=LATER, **READ)

FILES = {"inputs": ["ticks.csv"], "output": "out.parquet"}
case("FeatureSet file", use.written, **SET, **FILES, at=AT)
case("files.write_features", **FILES, depth=2, **KEYED, **FILLED, overwrite=True)
case("files.read_table", inputs="ticks.csv", **KEYED)
for name in ("files.read_settings", "FeatureSet.load", "learn.SignatureTransformer.from_metadata"):
    case(name, path="features.parquet")

KERNEL = {"x": X, "y": RAGGED, "embed": [], "normalize": True, "tolerance": 1e-3}
case("kernels.gram", **KERNEL)
case("kernels.paired", **KERNEL | {"y": X, "normalize": False}, depth=2)
case("kernels.mmd", **KERNEL, bandwidth=1.0)
case("kernels.score", **KERNEL | {"normalize": False})
case("kernels.gram_vjp", **KERNEL, depth=2, cotangent=np.ones((3, 2)))
case("kernels.paired_vjp", **KERNEL | {"y": X}, cotangent=np.ones(3))
case("kernels.mmd_vjp", **KERNEL)
case("kernels.score_vjp", **KERNEL, bandwidth=1.0, cotangent=np.ones(2))

DATA = {"X": MANY, "y": LABELS, "new": MANY, "n_jobs": 1}
SCORED = {**DATA, "truth": LABELS}
WEIGHED, weighed = {**SCORED, "sample_weight": WEIGHTS}, ("X", "y", "sample_weight")
transforms = use.fitted("transform")
case("learn.SignatureTransformer", transforms, **DATA, log=True, embed=["time"], rescale=True)
case("learn.PooledSignatures", transforms, **DATA, views=1)
case("learn.SignatureKernel", transforms, **DATA, landmarks=5, points=4, lags=1, random_state=0)
case("learn.SignatureTransformer names", use.named, X=MANY, input_features=["x0", "x1"])
classifies = use.fitted("predict_proba", "score", fitting=weighed)
case("learn.SignatureClassifier", classifies, **WEIGHED, views=1, random_state=0)
regresses = use.fitted("predict", "score", fitting=weighed)
case("learn.SignatureRegressor", regresses, **WEIGHED, views=1, random_state=0)
separates = use.fitted("decision_function", "score", fitting=("X", "y", "groups"))
case("learn.SignatureLassoClassifier", separates, **SCORED, groups=GROUPS, depth=1, cv=2)
accumulates = use.fitted("predict", "score", "statistics", "partial_fit", fitting=weighed)
case("learn.ESRegressor", accumulates, **WEIGHED, depth=1, cv=2)
spreads = use.fitted("predict", "predict_covariance")
case("learn.ESRegressor streams", spreads, **DATA | {"y": MANY}, depth=1, target_depth=1, alpha=1.0)
PART = learn.ESRegressor(1).fit(MANY, LABELS)
case("learn.ESRegressor merged", use.merged, X=MANY, y=LABELS, depth=1, other=PART)
forecasts = use.fitted("predict", "forecast", "score", fitting=("series", "exog"))
SEASONAL = np.resize([1.0, 3.0, 2.0, 7.0], 40) * np.arange(10, 50)
case("learn.ESForecaster", forecasts, series=SEASONAL, exog=None, new=np.arange(50.0), truth=None)
LAGGED = {"lags": 2, "horizon": 2, "depth": 1}
case("learn.ESForecaster lagged", forecasts, series=SERIES, exog=None, new=SERIES, **LAGGED)
detects = use.fitted("score_samples", "predict")
case("learn.SignatureAnomalyDetector", detects, **DATA, depth=2, references=10, random_state=0)
case("learn.two_sample_test", x=X, y=RAGGED, permutations=9, random_state=0)
case("learn.two_sample_test words", **CORE, y=MANY, permutations=9, random_state=0)

BOOK = {"quotes": QUOTES, "time": "time", "by": "symbol", "min_points": 3}
ZONED = {"tz": "UTC", "source_tz": "UTC", "hours": ["00:00", "23:00"], "time_unit": "s"}
SAMPLED = {"every": "2h", "sample": "5m", "venue": "symbol"}
case("market.order_book_streams", use.featurized, **BOOK, **ZONED, **SAMPLED)
TRADES = QUOTES[["time", "symbol", "volume"]]
case("market.order_book_streams orders", use.featurized, **BOOK, intervals=ORDERS, trades=TRADES)
case("market.simulate_quotes", dates=1, symbols=1)
case("market.simulate_orders", dates=1, symbols=1)

JUDGED = {"model": MODEL, "X": MANY, "y": LABELS}
SPLIT = {**JUDGED, "groups": GROUPS, "random_state": 0, "n_jobs": 1, "progress": False}
case("evaluate.indicators", use.printed, **JUDGED)
case("evaluate.repeated_splits", use.printed, **SPLIT, splits=2, shuffles=1)
case("evaluate.learning_curve", use.printed, **SPLIT, sizes=[12], repeats=1)
case("report.compare", use.reported, **SPLIT, notes=["A note."], splits=1, shuffles=19, top=3)

case("plots.score_densities", use.drawn, **JUDGED)
case("plots.roc_curve", use.drawn, **JUDGED, name="test")
case("plots.projection", use.drawn, **JUDGED, words=["S(x0)", "S(x1)"])
case("plots.coefficients", use.drawn, model=MODEL)
case(
    "plots.learning_curve", use.drawn, curve=evaluate.learning_curve(**SPLIT, sizes=[12], repeats=1)
)
case(
    "plots.shuffled_reference",
    use.drawn,
    result=evaluate.repeated_splits(**SPLIT, splits=1, shuffles=1),
)
case("plots.signed_area", use.drawn, stream=X[0], channels=[0, 1], names=["a", "b"])
case("plots.forecast", use.drawn, model=learn.ESForecaster(**LAGGED).fit(SERIES), series=SERIES)

case("dask.signature", use.on_dask, x=TABLE, depth=2, **KEYED, **FILLED)
case("dask.logsignature", use.on_dask, **CORE)
case("dask.expected_signature", use.on_dask, **CORE)
case("dask.gram", use.on_dask, **KERNEL | {"y": MANY[:2]})
case("dask.fit", use.on_dask, model=learn.ESRegressor(1, alpha=1.0), X=MANY, y=LABELS)

LENGTHS = np.array([5, 2, 3])
PADDED = {**CORE, "lengths": LENGTHS}
PAIRED = {**KERNEL, "y": X, "x_lengths": LENGTHS, "y_lengths": LENGTHS}
for framework in FRAMEWORKS:
    call = use.on_tensors if framework == "torch" else use.called
    case(f"{framework}.signature", call, **PADDED)
    case(f"{framework}.logsignature", call, **PADDED, initial=ROWS)
    case(f"{framework}.expected_signature", call, **PADDED, weights=np.ones(3))
    case(f"{framework}.product", call, a=ROWS, b=ROWS[0], channels=2)
    case(f"{framework}.inverse", call, a=ROWS, channels=2)
    case(f"{framework}.log", call, a=ROWS, channels=2, basis="tensor")
    case(f"{framework}.exp", call, l=ROWS, channels=2, basis="tensor", depth=2)
    for name in ("gram", "paired", "mmd", "score"):
        case(f"{framework}.{name}", call, **PAIRED)
if "torch" in FRAMEWORKS:
    case("torch.Signature", use.layered, **PADDED, channels=2, initial=None, words=None)
    case("torch.LogSignature", use.layered, **PADDED, window=None, initial=ROWS, basis="words")
