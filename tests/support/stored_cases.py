"""Everything that users may pickle: how to make one, and how to put it to use.

Run this file to store the pickles of the installed release, with what each gave then.
Never replace the file of a past release.
"""

import json
import pickle
import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa

import streamsig as ss
from streamsig import evaluate, files, learn, market, report

FOLDER = Path(__file__).parents[1] / "stored"
# The legacy generator, whose numbers NumPy promises never to change.
VALUES = np.random.RandomState(0).normal(size=(600, 2))
X = ss.Streams(VALUES, np.arange(61) * 10, channels=["a", "b"])
UNEQUAL = [VALUES[20 * length :][:length] for length in range(8, 20)]
Y = VALUES[9::10] - VALUES[::10]
LABELS = np.where(Y[:, 0] > 0, "up", "down")
SERIES = np.exp(VALUES.cumsum(axis=0) / 30)
TICKS = pa.table(
    {
        "id": np.repeat(["p", "q"], 6),
        "t": pa.array(np.arange(12) * 20, pa.timestamp("s", "Europe/Paris")),
        "a": VALUES[:12, 0],
    }
)
CASES = {}


def case(make):
    """Pairs a way to make a value with the decorated way to use it."""
    return lambda use: CASES.setdefault(use.__name__, (make, use))


def lasso():
    return learn.SignatureLassoClassifier(2, alpha=0.02)


@cache
def comparison():
    return report.compare(lasso(), X, LABELS, groups=np.arange(60) // 6, splits=3, shuffles=19)


def feature_file(then):
    with tempfile.TemporaryDirectory() as folder:
        ticks, features = Path(folder, "ticks.csv"), Path(folder, "features.parquet")
        ticks.write_text("id,a,b\np,1,2\np,4,3\nq,0,5\nq,1,1\n")
        return then(files.write_features(ticks, features, 2, by="id", embed="time"), features)


def layers():
    import streamsig.torch

    return [
        streamsig.torch.Signature(2, embed=ss.LeadLag(), window=ss.Sliding(4, 3)),
        streamsig.torch.LogSignature(3, basis="words"),
    ]


@case(lambda: learn.ESRegressor(1, target_depth=2, target_embed="time").fit(X, X))
def stream_regressor(model):
    return [model.predict(X[:3]), model.predict_covariance(X[:3]), model.target_names_]


@case(lambda: learn.ESRegressor(2, penalty="lasso").fit(X, Y**2))
def sparse_regressor(model):
    return [model.predict(X[:3]), model.coef_, model.alpha_, model.statistics(X, Y**2)]


@case(lambda: learn.ESRegressor(2, alpha=1.0).partial_fit(X[:30], Y[:30, 0]))
def accumulator(model):
    # Far outside the training range, too.
    far = ss.Streams(VALUES * 50, [0, 10, 20])
    return [model.predict(far), model.partial_fit(X[30:], Y[30:, 0]).predict(X[:3])]


@case(lambda: learn.ESForecaster(2, 2, 2).fit(SERIES, exog=VALUES[::-1, :1]))
def forecaster(model):
    recent = model.predict(SERIES[-4:], VALUES[:4, :1], return_std=True)
    return [*model.forecast(return_std=True), *recent, model.alpha_]


@case(lambda: learn.ESForecaster(horizon=3).fit(SERIES[:, 0] * np.resize([1, 3, 2, 7], 600)))
def seasonal_forecaster(model):
    return [*model.forecast(return_std=True), model.period_, model.coef_]


@case(lambda: learn.ESRegressor(2).fit(X, np.sin(Y[:, 0])))
def bounded_regressor(model):
    return [model.predict(ss.Streams(VALUES * 50, [0, 10, 20]))]


@case(
    lambda: learn.SignatureClassifier(2, random_state=0).fit(
        np.tile(VALUES.reshape(60, 10, 2), (101, 1, 1)), np.tile(LABELS, 101)
    )
)
def classifier_of_many(model):
    return [model.predict_proba(X[:3]), model.predict(X[:3])]


@case(lambda: learn.SignatureRegressor(9, random_state=0).fit(UNEQUAL, Y[:12]))
def pooled_regressor(model):
    return [model.predict(X[:3]), model.channel_importances_]


@case(lambda: learn.PooledSignatures(1, random_state=0).fit(UNEQUAL))
def pooled_transformer(model):
    return [model.transform(X[:1]), model.get_feature_names_out()]


@case(lambda: lasso().fit(X, np.digitize(Y[:, 0], [-0.5, 0.5])))
def lasso_of_three_classes(model):
    return [model.decision_function(X[:3]), model.words_, repr(model.summary())]


@case(lambda: learn.SignatureTransformer(2, log=True, rescale=True).fit(VALUES.reshape(60, 20)))
def transformer_of_rows(model):
    return [model.transform(VALUES.reshape(60, 20)[:3]), model.get_feature_names_out()]


@case(lambda: feature_file(lambda _, path: learn.SignatureTransformer.from_metadata(path)))
def transformer_of_a_file(model):
    return [model.transform(X[:3]), model.get_feature_names_out()]


@case(lambda: [learn.ESRegressor(2, alpha=1.0), lasso(), learn.SignatureTransformer(2)])
def unfitted(models):
    return [model.fit(X, Y[:, 0] > 0).n_channels_in_ for model in models]


@case(lambda: [learn.two_sample_test(X[:30], X[30:], 2, random_state=0), regressor_statistics()])
def statistics(results):
    return [results[0].statistic, results[0].pvalue, results[1].mse, results[1].adjusted_r2]


def regressor_statistics():
    return learn.ESRegressor(1).fit(X, Y[:, 0] ** 2).statistics(X, Y[:, 0] ** 2)


@case(lambda: [evaluate.indicators(comparison().model, X, LABELS), comparison().words()])
def tables(results):
    return list(map(repr, results))


@case(comparison)
def whole_comparison(result):
    page = result.to_html()
    return [json.dumps(result.to_dict()), repr(result), repr(result.curve), page.count("<img")]


@case(lambda: feature_file(lambda summary, _: summary))
def file_summary(summary):
    return [summary.rows_read, summary.streams, summary.rows_written, summary.features]


@case(lambda: [ss.Streams.from_frame(TICKS, by="id", time="t"), ss.Trailing("50s", at=TICKS)])
def streams_and_queries(pair):
    keys = ss.window_keys(*pair)
    return [ss.signature(pair[0], 2, window=pair[1]), str(keys["end"].to_pylist())]


@case(
    lambda: market.order_book_streams(
        market.simulate_quotes(1, 1)[:24], time="time", by="symbol", every="12m"
    )
)
def order_books(streams):
    keys = ss.window_keys(streams, ss.Dyadic(2))
    return [ss.signature(streams, 1), str(keys["end"].to_pylist()), len(streams.dropped)]


@case(lambda: ss.Blocks(4))
def blocks(window):
    return [ss.signature(VALUES[:10], 2, window=window)]


def fading_signature():
    running = ss.RunningSignature(2, 2, embed=[ss.Log([0]), ss.Scale()], half_life=3)
    running.update(SERIES[:10], np.arange(10) // 2)
    return running, ss.Fading(3), ss.Trailing(2.5, exact=True)


@case(fading_signature)
def windows_by_the_clock(values):
    running, *windows = values
    rows = [ss.signature(VALUES[:9], 2, embed=ss.Time(False), window=each) for each in windows]
    return [running.value, running.value_at(4), *rows]


@case(lambda: learn.SignatureKernel(20, points=6, random_state=0).fit(X))
def kernel_features(model):
    return [model.transform(X[:3]), model.get_feature_names_out()]


@case(lambda: learn.SignatureAnomalyDetector(2).fit(X[:50]))
def anomaly_detector(model):
    return [model.decision_function(X[47:53])]


@case(lambda: learn.two_sample_test(X[:30], X[30:], 2, random_state=0))
def differing_words(result):
    return [result.words["word"], result.words["pvalue"]]


def live_features():
    windows = {"near": ss.Trailing("50s", exact=True), "far": ss.Fading("1m")}
    features = ss.FeatureSet(
        2, by="id", time="t", embed=[ss.Time(False), "scale"], missing="ffill", windows=windows
    )
    live = features.live()
    live.update(TICKS[:10])
    return features, live


@case(live_features)
def feature_set(pair):
    features, live = pair
    live.update(TICKS[10:])
    return [features.table(TICKS)["far:S(time,a)"], live.values(), live.keys]


@case(layers)
def torch_layers(modules):
    import torch

    return [layer(torch.tensor(VALUES[:10])).numpy() for layer in modules]


def store(label=ss.__version__, *names):
    """Adds a file of these cases, or of all."""
    stored = {}
    for name in names or CASES:
        make, use = CASES[name]
        data = pickle.dumps(make(), protocol=5)
        stored[name] = data, [np.asarray(result).tolist() for result in use(pickle.loads(data))]
    with (FOLDER / f"cases-{label}.pkl").open("xb") as file:
        pickle.dump(stored, file, protocol=5)


if __name__ == "__main__":
    store(*sys.argv[1:])
