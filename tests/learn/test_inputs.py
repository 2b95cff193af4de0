"""Every estimator of streams holds later input to what it was fitted on, and matches `y` by key."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import streamsig as ss
from streamsig import evaluate, learn
from streamsig.errors import StreamsigError
from streamsig.learn._base import StreamEstimator

KINDS = [kind for kind in map(vars(learn).get, learn.__all__) if isinstance(kind, type)]
QUICK = {"depth": 2, "embed": ("time", "basepoint"), "views": 4, "random_state": 0}
MODELS = [
    kind(**{name: QUICK[name] for name in kind().get_params().keys() & QUICK.keys()})
    for kind in KINDS
    if issubclass(kind, StreamEstimator)
]
every_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)

RNG = np.random.default_rng(0)
IDS = [f"s{number}" for number in RNG.permutation(40)]
Y = pd.Series(np.arange(40) % 2, pd.Index(IDS, name="id"))
TICKS = pd.DataFrame(
    {
        "id": np.repeat(IDS, 8),
        "t": pd.to_datetime(RNG.integers(1, 99, 320).cumsum(), unit="s"),
        "a": (RNG.normal(size=(40, 8)) + 4 * Y.to_numpy()[:, None]).cumsum(axis=1).ravel(),
        "b": RNG.normal(size=320),
    }
)
X = ss.Streams.from_frame(TICKS, by="id", time="t")
IN_ORDER = Y.loc[X.keys["id"]]
FRAMES = [frame for _, frame in TICKS.groupby("id")]


def outputs(model, x):
    methods = ("decision_function", "transform", "predict")
    return getattr(model, next(name for name in methods if hasattr(model, name)))(x)


@every_model
def test_a_model_of_real_times_reads_them_or_refuses(model):
    model = clone(model).fit(X, IN_ORDER)
    want = outputs(model, X)
    for frames in (
        FRAMES,
        [frame.set_index("t")[["b", "a"]] for frame in FRAMES],
        [frame.set_index("t")[["a", "b"]].rename_axis(None) for frame in FRAMES],
        [pl.from_pandas(frame) for frame in FRAMES],
    ):
        np.testing.assert_allclose(outputs(model, frames), want, atol=1e-6)
    for untimed in (list(X), [frame[["a", "b"]] for frame in FRAMES]):
        with pytest.raises(StreamsigError, match="times"):
            outputs(model, untimed)


def test_a_model_that_counted_points_goes_on_counting_them():
    model = learn.ESRegressor(2, embed="time_joined").fit(list(X), IN_ORDER)
    np.testing.assert_allclose(outputs(model, X), outputs(model, list(X)), atol=1e-6)


def test_the_unit_of_times_is_held_where_it_matters():
    numbers = TICKS.assign(t=TICKS.t.dt.as_unit("ms").astype("int64"))
    plain = ss.Streams.from_frame(numbers, by="id", time="t")
    model = learn.SignatureTransformer(2, embed=ss.Time(normalize=False))
    want = model.fit_transform(X)
    with pytest.raises(StreamsigError, match="time_unit"):
        model.transform(plain)
    model.fit(ss.Streams.from_frame(numbers, by="id", time="t", time_unit="ms"))
    for x in (X, plain, [frame for _, frame in numbers.groupby("id")]):
        np.testing.assert_allclose(model.transform(x), want)


@every_model
def test_shapes_that_are_likely_mistakes(model):
    with pytest.raises(StreamsigError, match=r"from_frame"):
        clone(model).fit(TICKS.set_index(["id", "t"]), Y.repeat(8))
    transposed = RNG.normal(size=(40, 3, 17))
    with pytest.raises(StreamsigError, match=r"channel_axis=1.*from_padded\(X\)"):
        clone(model).fit(transposed, Y)


def test_wide_streams_can_be_declared():
    wide = RNG.normal(size=(4, 3, 17))
    model = learn.SignatureTransformer(1).fit(ss.Streams.from_padded(wide))
    assert model.transform(wide).shape == (4, 18)
    with pytest.raises(StreamsigError, match="one point"):
        learn.SignatureTransformer(2, embed="time").fit(wide[:, :1, :5])


@pytest.mark.parametrize(
    "model",
    [m for m in MODELS if is_classifier(m) or is_regressor(m)],
    ids=lambda m: type(m).__name__,
)
def test_y_is_matched_by_key(model):
    want, got = clone(model).fit(X, IN_ORDER.to_numpy()), clone(model).fit(X, Y)
    np.testing.assert_allclose(outputs(got, X), outputs(want, X))
    assert got.score(X, Y) == want.score(X, IN_ORDER.to_numpy()) > 0.8
    with pytest.raises(StreamsigError, match="another order"):
        clone(model).fit(X, Y.rename_axis(None))
    with pytest.raises(StreamsigError, match="lacks the key"):
        clone(model).fit(X[:30], Y[:30])


def test_evaluation_and_pipelines_never_pair_keyed_labels_by_position():
    model = learn.SignatureLassoClassifier(2)
    assert evaluate.repeated_splits(model, X, Y, splits=2, shuffles=0).auc > 0.9
    assert evaluate.indicators(model.fit(X, Y), X, Y).accuracy > 0.9
    pipeline = make_pipeline(learn.SignatureTransformer(2), LogisticRegression())
    with pytest.raises(StreamsigError, match="order of the streams' keys"):
        pipeline.fit(X, Y)
    assert pipeline.fit(X, IN_ORDER).score(X, IN_ORDER) > 0.9


@pytest.mark.parametrize("method", ["fit", "fit_transform"])
@pytest.mark.parametrize("model", [m for m in MODELS if hasattr(m, "transform")], ids=repr)
def test_every_transformer_refuses_keyed_labels_in_another_order(model, method):
    with pytest.raises(StreamsigError, match="order of the streams' keys"):
        getattr(clone(model), method)(X, Y)
    getattr(clone(model), method)(X, IN_ORDER)


def test_the_kernel_judges_single_points_by_all_of_its_streams():
    points = [np.full((1, 2), float(i)) for i in range(200)]
    with pytest.raises(StreamsigError, match="every stream of X has one point"):
        learn.SignatureKernel().fit(points)
    # The landmarks, unlike the streams, all have one point.
    model = learn.SignatureKernel(3, random_state=0).fit([*points, np.eye(2)])
    assert model.landmark_indices_.max() < len(points)
