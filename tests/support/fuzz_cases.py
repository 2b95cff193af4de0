"""A sound call of every public name, for the fuzz tests to spoil."""

import copy
import sys
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pyarrow as pa

import streamsig as ss
from streamsig import algebra, evaluate, kernels, learn, market

RNG = np.random.default_rng(0)
X = RNG.normal(size=(3, 5, 2))
RAGGED = [X[0], X[1, :3]]
VALUES, OFFSETS, CLOCK = X.reshape(-1, 2), np.array([0, 4, 15]), np.arange(15.0)
TABLE = pd.DataFrame(
    {"id": np.arange(15) // 5, "t": (CLOCK * 20).astype("M8[s]"), "a": VALUES[:, 0], "b": CLOCK}
)
TIMED = ss.Streams.from_frame(TABLE, by="id", time="t")
ROWS = ss.signature(X, 2)
MANY, LABELS = RNG.normal(size=(24, 5, 2)), np.arange(24) % 2
SERIES = RNG.normal(size=40)
QUOTES, ORDERS = (
    pd.DataFrame(t.to_pydict()) if isinstance(t, pa.Table) else t
    for t in market.simulate_orders(1, 1)
)
MODEL = learn.SignatureLassoClassifier(1, alpha=0.01).fit(MANY, LABELS)


def windowed(kind):
    def call(x, **settings):
        window = kind(**settings)
        rows = ss.signature(x, 2, window=window)
        ss.window_keys(x, window)
        return rows

    return call


def embedded(kind):
    return lambda x, **settings: ss.signature(x, 2, embed=kind(**settings))


def featurized(make):
    return lambda **arguments: ss.signature(make(**arguments), 2, embed="time")


def running(points, times, **settings):
    signature = ss.RunningSignature(**settings)
    signature.update(points, times)
    return copy.copy(signature).value


def running_at(points, times, time, **settings):
    signature = ss.RunningSignature(2, 2, **settings)
    signature.update(points, times)
    return copy.copy(signature).value_at(time)


def feature_table(ticks, at, **settings):
    return ss.FeatureSet(**settings).table(ticks, at)


def live_table(first, ticks, at, keys, gone):
    live = ss.FeatureSet(2, by="id", time="t", missing="ffill", windows=HORIZONS).live()
    live.update(first)
    live.update(ticks)
    live.forget(gone)
    return copy.copy(live).values(at, keys), live.table(at, keys)


def running_mean(x, other, n_jobs, **settings):
    mean = ss.RunningExpectedSignature(**settings).update(x, n_jobs=n_jobs).merge(other)
    return mean.value, mean.standard_error


def fitted(kind, *methods, fitting=("X", "y")):
    def call(new, **arguments):
        data = {name: arguments.pop(name) for name in fitting}
        model = kind(**arguments).fit(**data)
        return [getattr(model, method)(new) for method in methods]

    return call


def in_framework(framework, name):
    function = getattr(import_module(f"streamsig.{framework}"), name)

    def call(**arguments):
        first, values = next(iter(arguments.items()))
        if framework == "torch" and type(values) is np.ndarray and values.dtype.char in "?lfdD":
            arguments[first] = sys.modules["torch"].from_numpy(values.astype(values.dtype.char))
        return function(**arguments)

    return call


def case(function, **arguments):
    return function, arguments


HORIZONS = {"near": ss.Trailing("1m"), "far": ss.Fading("5m")}
CORE = {"x": X, "depth": 2, "embed": [], "n_jobs": None}
DATA = {"X": MANY, "y": LABELS, "new": MANY, "n_jobs": 1}
SPLITS = {"model": MODEL, "X": MANY, "y": LABELS, "test_size": 0.25, "groups": np.arange(24) // 2}
SPLITS |= {"random_state": 0, "n_jobs": 1, "progress": False}
BOOK = {"quotes": QUOTES, "time": "time", "by": "symbol", "min_points": 3, "bid": "bid"}
WEIGHTED = ("X", "y", "sample_weight")
KERNEL = CORE | {
    "y": RAGGED,
    "depth": None,
    "bandwidth": None,
    "normalize": True,
    "tolerance": 1e-3,
}
CASES = {
    "signature": case(ss.signature, **CORE, window=None, out=np.empty((3, 6))),
    "list": case(ss.signature, x=RAGGED, depth=2, embed=["time"], words=[[0], [0, 1]]),
    "logsignature": case(ss.logsignature, **CORE, basis="words", window=None, out=None),
    "expected_signature": case(ss.expected_signature, **CORE, weights=np.ones(3)),
    "signature_vjp": case(ss.signature_vjp, **CORE, cotangent=ROWS, window=None, words=None),
    "logsignature_vjp": case(ss.logsignature_vjp, **CORE, cotangent=ROWS[:, :3], basis="lyndon"),
    "mean_vjp": case(ss.expected_signature_vjp, **CORE, cotangent=ROWS[0], weights=np.ones(3)),
    "invert_signature": case(ss.invert_signature, a=ROWS[0], channels=2, points=3),
    "embed": case(ss.embed, x=X, embed=["axis", "cumsum"]),
    "words": case(ss.words, channels=2, depth=2),
    "lyndon_words": case(ss.lyndon_words, channels=2, depth=2),
    "feature_names": case(ss.feature_names, channels=["a"], depth=2, embed="time", basis="words"),
    "Time": case(embedded(ss.Time), x=TIMED, normalize=False),
    "LeadLag": case(embedded(ss.LeadLag), x=TIMED, lag=["a", 1]),
    "Log": case(embedded(ss.Log), x=np.exp(X), channels=["x0", 1]),
    "Scale": case(ss.signature, x=TIMED, depth=2, embed=["scale"], words=["S(a,b)"]),
    "Fading": case(windowed(ss.Fading), x=TIMED, half_life="1m", at=TABLE[["id", "t"]]),
    "Sliding": case(windowed(ss.Sliding), x=X, length=3, step=2),
    "Expanding": case(windowed(ss.Expanding), x=RAGGED, step=2),
    "Blocks": case(windowed(ss.Blocks), x=RAGGED, steps=2),
    "Dyadic": case(windowed(ss.Dyadic), x=X, levels=2),
    "Intervals": case(windowed(ss.Intervals), x=X, starts=np.array([0, 1]), stops=[2, 4]),
    "Trailing": case(
        windowed(ss.Trailing), x=TIMED, duration="1m", at=TABLE[["id", "t"]], exact=True
    ),
    "window_keys": case(ss.window_keys, x=TIMED, window=ss.Expanding()),
    "Streams": case(
        featurized(ss.Streams),
        values=VALUES,
        offsets=OFFSETS,
        channels=["a", "b"],
        times=CLOCK,
        time_unit="ms",
        keys=TABLE[:2],
    ),
    "from_frame": case(
        featurized(ss.Streams.from_frame),
        frame=TABLE,
        by="id",
        time="t",
        columns=["a", "b"],
        every="1m",
        missing="ffill",
        initial={"a": 0.0},
        time_unit="s",
    ),
    "from_arrow": case(featurized(ss.Streams.from_arrow), list_array=pa.array(X.tolist())),
    "from_padded": case(
        featurized(ss.Streams.from_padded), x=X, lengths=np.array([5, 1, 2]), channel_axis=-1
    ),
    "product": case(algebra.product, a=ROWS, b=ROWS[0], channels=2),
    "inverse": case(algebra.inverse, a=ROWS, channels=2),
    "log": case(algebra.log, a=ROWS, channels=2, basis="lyndon"),
    "exp": case(algebra.exp, l=ROWS[:, :3], channels=2, basis="lyndon", depth=2),
    "gram": case(kernels.gram, **KERNEL),
    "paired": case(kernels.paired, **KERNEL | {"y": X, "depth": 2, "normalize": False}),
    "mmd": case(kernels.mmd, **KERNEL | {"bandwidth": 1.0}),
    "score": case(kernels.score, **KERNEL | {"normalize": False}),
    "gram_vjp": case(kernels.gram_vjp, **KERNEL | {"depth": 2}, cotangent=np.ones((3, 2))),
    "paired_vjp": case(kernels.paired_vjp, **KERNEL | {"y": X}, cotangent=np.ones(3)),
    "mmd_vjp": case(kernels.mmd_vjp, **KERNEL, cotangent=1.0),
    "score_vjp": case(kernels.score_vjp, **KERNEL | {"bandwidth": 1.0}, cotangent=np.ones(2)),
    "shuffle": case(algebra.shuffle, u=[0, 1], v=np.array([1])),
    "covariance": case(algebra.covariance, expected=ROWS, channels=2, depth=1),
    "running_length": case(
        running, channels=2, depth=2, embed=["time"], length=3, points=VALUES, times=None
    ),
    "running_duration": case(
        running, channels=2, depth=2, duration=2.5, points=VALUES, times=CLOCK
    ),
    "running_fading": case(
        running_at, embed=["scale"], half_life=2.5, points=VALUES, times=CLOCK, time=14.0
    ),
    "FeatureSet": case(
        feature_table,
        ticks=TABLE,
        at=TABLE[["id", "t"]],
        depth=2,
        by="id",
        time="t",
        words=["S(a,b)"],
        embed=["scale"],
        windows=HORIZONS,
    ),
    "live": case(
        live_table,
        first=TABLE[:7],
        ticks={name: TABLE[name][7:].to_numpy() for name in TABLE},
        at=TABLE["t"][14],
        keys=[2, 1],
        gone=0,
    ),
    "running_mean": case(running_mean, **CORE, channels=2, other=ss.RunningExpectedSignature(2, 2)),
    "transformer": case(
        fitted(learn.SignatureTransformer, "transform"),
        **DATA,
        depth=2,
        log=True,
        basis="words",
        embed=["time"],
        window=None,
        rescale=True,
    ),
    "classifier": case(
        fitted(learn.SignatureClassifier, "predict_proba", fitting=WEIGHTED),
        **DATA,
        sample_weight=np.ones(24),
        views=1,
        class_weight=None,
        random_state=0,
    ),
    "pooled_regressor": case(
        fitted(learn.SignatureRegressor, "predict", fitting=WEIGHTED),
        **DATA,
        sample_weight=np.ones(24),
        views=1,
    ),
    "pooled_transformer": case(fitted(learn.PooledSignatures, "transform"), **DATA, views=1),
    "lasso": case(
        fitted(learn.SignatureLassoClassifier, "decision_function", fitting=("X", "y", "groups")),
        **DATA,
        groups=np.arange(24) // 2,
        depth=1,
        embed=[],
        cv=2,
        alpha=None,
    ),
    "regressor": case(
        fitted(learn.ESRegressor, "predict", fitting=WEIGHTED),
        **DATA,
        sample_weight=np.ones(24),
        depth=1,
        extrapolate=False,
        penalty="ridge",
        alpha=None,
        cv=2,
    ),
    "stream_regressor": case(
        fitted(learn.ESRegressor, "predict", "predict_covariance"),
        **DATA | {"y": MANY},
        depth=1,
        target_depth=1,
        target_embed=[],
        alpha=1.0,
    ),
    "forecaster": case(
        fitted(learn.ESForecaster, "predict", "forecast", fitting=("series", "exog")),
        series=SERIES,
        exog=None,
        new=SERIES,
        lags=2,
        horizon=2,
        depth=1,
        penalty="ridge",
        alpha=None,
    ),
    "default_forecaster": case(
        fitted(learn.ESForecaster, "predict", "forecast", fitting=("series", "exog")),
        series=np.resize([1.0, 3.0, 2.0, 7.0], 40) * np.arange(10, 50),
        exog=None,
        new=np.arange(50.0),
    ),
    "kernel_features": case(
        fitted(learn.SignatureKernel, "transform"),
        **DATA,
        landmarks=5,
        bandwidth=None,
        points=4,
        lags=1,
        random_state=0,
    ),
    "detector": case(
        fitted(learn.SignatureAnomalyDetector, "score_samples", "predict"),
        **DATA,
        depth=2,
        embed=["time"],
        contamination=0.1,
        references=10,
        random_state=0,
    ),
    "kernel_test": case(learn.two_sample_test, x=X, y=RAGGED, embed=[], permutations=9),
    "two_sample_test": case(learn.two_sample_test, **CORE, y=MANY, permutations=9, random_state=0),
    "order_book_buckets": case(
        featurized(market.order_book_streams),
        **BOOK,
        every="2h",
        sample="5m",
        tz="UTC",
        source_tz="UTC",
        hours=["00:00", "23:00"],
        cumulative=False,
        venue="symbol",
        time_unit="s",
    ),
    "order_book_intervals": case(
        featurized(market.order_book_streams),
        **BOOK,
        intervals=ORDERS,
        trades=QUOTES[["time", "symbol", "volume"]],
        volume="volume",
    ),
    "simulate_quotes": case(market.simulate_quotes, dates=1, symbols=1, random_state=0),
    "simulate_orders": case(market.simulate_orders, dates=1, symbols=1, random_state=0),
    "indicators": case(evaluate.indicators, model=MODEL, X=MANY, y=LABELS),
    "repeated_splits": case(evaluate.repeated_splits, **SPLITS, splits=2, shuffles=1),
    "learning_curve": case(evaluate.learning_curve, **SPLITS, sizes=[12], repeats=1),
}
for framework in filter(find_spec, ("torch", "jax")):
    PADDED = {**CORE, "lengths": np.array([5, 2, 3])}
    CASES |= {
        f"{framework}.{name}": case(in_framework(framework, name), **arguments)
        for name, arguments in {
            "signature": {**PADDED, "window": None, "words": None},
            "logsignature": {**PADDED, "basis": "words", "initial": ROWS},
            "expected_signature": {**PADDED, "weights": np.ones(3)},
            "product": {"a": ROWS, "b": ROWS[0], "channels": 2},
            "inverse": {"a": ROWS, "channels": 2},
            "log": {"a": ROWS, "channels": 2, "basis": "tensor"},
            "exp": {"l": ROWS, "channels": 2, "basis": "tensor", "depth": 2},
        }.items()
    }
# Any number of these is sound, and takes time in proportion.
REPEATS = {"views", "permutations", "splits", "shuffles", "repeats", "n_jobs"}
