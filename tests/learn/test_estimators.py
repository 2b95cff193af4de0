"""What all estimators share: scikit-learn's contract, their inputs and their standardizing."""

import pickle

import numpy as np
import pandas as pd
import pytest
from processes import run
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import streamsig as ss
from streamsig._samples.features import Scaler, signature_features
from streamsig._transforms.settings import Settings
from streamsig.learn import (
    ESForecaster,
    ESRegressor,
    PooledSignatures,
    SignatureAnomalyDetector,
    SignatureClassifier,
    SignatureKernel,
    SignatureRegressor,
    SignatureTransformer,
)


class ForecasterWithoutY(ESForecaster):
    """scikit-learn's checks pass a `y` to `fit`, which a forecaster would take for `exog`."""

    def fit(self, X, y=None):
        return super().fit(X)

    def score(self, X, y=None):
        return super().score(X)


ROWS_ARE_TIME = "rows are points in time, and each forecast is made from several of them"
FORECASTER_EXCEPTIONS = {
    "check_methods_sample_order_invariance": ROWS_ARE_TIME,
    "check_methods_subset_invariance": ROWS_ARE_TIME,
    "check_fit1d": "a 1-D array is a series",
    "check_fit2d_predict1d": "a 1-D array is a series",
    "check_n_features_in_after_fitting": "the error speaks of channels, not of features",
}
POOLED_EXCEPTIONS = {
    "check_sample_weight_equivalence_on_dense_data": "views and folds are drawn from the rows",
}


@parametrize_with_checks(
    [
        SignatureTransformer(),
        SignatureTransformer(2, log=True, window=ss.Dyadic(1), rescale=True),
        ESRegressor(),
        ESRegressor(2, penalty=None),
        ESRegressor(2, penalty="lasso", alpha=0.01),
        SignatureClassifier(views=8),
        SignatureRegressor(views=5),
        PooledSignatures(views=2),
        ForecasterWithoutY(depth=2),
        SignatureKernel(20),
        SignatureAnomalyDetector(),
    ],
    expected_failed_checks=lambda model: (
        FORECASTER_EXCEPTIONS
        if isinstance(model, ESForecaster)
        else POOLED_EXCEPTIONS
        if hasattr(model, "views")
        else {}
    ),
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


MODELS = [
    pytest.param(SignatureKernel(), "transform", id="kernel"),
    pytest.param(SignatureAnomalyDetector(2), "score_samples", id="detector"),
    pytest.param(PooledSignatures(8, random_state=0), "transform", id="pooled"),
    pytest.param(SignatureRegressor(8, random_state=0), "predict", id="pooled_regressor"),
    pytest.param(SignatureTransformer(), "transform", id="transformer"),
    pytest.param(ESRegressor(3), "predict", id="regressor"),
    pytest.param(SignatureClassifier(views=8, random_state=0), "predict_proba", id="classifier"),
]


def named(streams, channels):
    offsets = np.cumsum([0, *map(len, streams)])
    return ss.Streams(np.vstack(streams), offsets, channels=channels)


@pytest.fixture
def ragged(rng):
    streams = [rng.normal(size=(n, 2)).cumsum(axis=0) for n in rng.integers(5, 20, size=60)]
    return streams, np.array([int(stream[-1, 0] > 0) for stream in streams])


@pytest.mark.parametrize(("model", "method"), MODELS)
class TestInputs:
    def test_every_container_gives_the_same(self, model, method, rng):
        X, y = rng.normal(size=(30, 12, 1)), np.arange(30) % 2
        expected = getattr(clone(model).fit(X, y), method)(X)
        containers = [
            X[:, :, 0],
            X.tolist(),
            list(X),
            list(X[:, :, 0]),
            pd.Series(list(X)),
            pd.DataFrame(X[:, :, 0]),
            np.asfortranarray(X),
            named(list(X), ["price"]),
        ]
        for same in containers:
            actual = getattr(clone(model).fit(same, y), method)(same)
            np.testing.assert_allclose(actual, expected, atol=1e-6)

    def test_unequal_one_dimensional_streams(self, model, method, ragged):
        streams, y = ragged
        columns, flat = [s[:, :1] for s in streams], [s[:, 0] for s in streams]
        np.testing.assert_array_equal(
            getattr(clone(model).fit(flat, y), method)(flat),
            getattr(clone(model).fit(columns, y), method)(columns),
        )

    def test_a_list_of_arrays_is_not_held_to_one_length(self, model, method, rng):
        fitted = clone(model).fit(list(rng.normal(size=(10, 12))), np.arange(10) % 2)
        assert len(getattr(fitted, method)([rng.normal(size=30)])) == 1

    def test_channels_match_by_name(self, model, method, ragged):
        streams, y = ragged
        apply = getattr(clone(model).fit(named(streams, ["a", "b"]), y), method)
        swapped = [stream[:, ::-1] for stream in streams]
        frames = [pd.DataFrame(s, columns=["a", "b"]) for s in streams]
        frames[1::2] = [frame[["b", "a"]] for frame in frames[1::2]]
        for same in (named(swapped, ["b", "a"]), frames):
            np.testing.assert_array_equal(apply(same), apply(streams))
        with pytest.raises(ValueError, match=r"channels \['a', 'c'\]"):
            apply(named(streams, ["a", "c"]))

    def test_bad_streams_are_refused(self, model, method, ragged):
        streams, y = ragged
        with pytest.raises(NotFittedError):
            getattr(clone(model), method)(streams)
        apply = getattr(clone(model).fit(streams, y), method)
        with pytest.raises(ValueError, match="3 channels"):
            apply(np.zeros((4, 9, 3)))
        with pytest.raises(ValueError, match=r"pass \[X\]"):
            apply(streams[0])
        streams[7][3, 1] = np.nan
        for call in (apply, lambda X: clone(model).fit(X, y)):
            with pytest.raises(ValueError, match=r"stream 7, point 3, channel 1"):
                call(streams)

    def test_no_streams_give_no_rows(self, model, method, ragged):
        apply = getattr(clone(model).fit(*ragged), method)
        assert apply([]).shape == (0, *apply(ragged[0]).shape[1:])

    def test_a_row_depends_on_no_other_test_stream(self, model, method, ragged):
        streams, y = ragged
        apply = getattr(clone(model).fit(streams[:40], y[:40]), method)
        changed = [streams[40], *(100 * np.vstack([s, s]) for s in streams[41:])]
        np.testing.assert_allclose(apply(changed)[0], apply(streams[40:])[0], atol=1e-6)

    def test_pickles(self, model, method, ragged):
        fitted = clone(model).fit(*ragged)
        np.testing.assert_array_equal(
            getattr(pickle.loads(pickle.dumps(fitted)), method)(ragged[0]),
            getattr(fitted, method)(ragged[0]),
        )


@pytest.mark.parametrize("container", [list, lambda streams: named(streams, ["a", "b"])])
def test_grid_search(container, ragged):
    streams, y = ragged
    X, area = container(streams), ss.logsignature(streams, 2)[:, 2]
    search = GridSearchCV(ESRegressor(embed=()), {"depth": [1, 2]}, cv=3).fit(X, area)
    assert search.best_params_ == {"depth": 2}
    search = GridSearchCV(make_pipeline(SignatureClassifier(views=8, random_state=0)), {}, cv=3)
    assert search.fit(X, y).best_score_ > 0.7


@pytest.fixture
def loops(rng):
    """Streams whose first channel comes back to its start, but for rounding."""
    steps = rng.normal(size=(80, 30, 2))
    steps[:, :, 0] -= steps[:, :, 0].mean(axis=1, keepdims=True)
    return np.pad(steps, ((0, 0), (1, 0), (0, 0))).cumsum(axis=1)


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_columns_constant_up_to_rounding_stay_constant(loops, unit):
    features = signature_features(Settings.of(3, embed="time"), named(list(unit * loops), None))
    scaler = Scaler.fit(features[::2])
    constant = [
        word
        for word, still in zip(ss.words(features.ranges.shape[1], 3), scaler.constant, strict=True)
        if still
    ]
    assert constant == [(0,), (1,), (0, 0), (1, 1), (0, 0, 0), (1, 1, 1)]
    assert features.values[:, 1].std() > 0
    standardized = scaler.transform(features.values[::2])
    np.testing.assert_allclose(standardized.std(axis=0), ~scaler.constant)


@pytest.mark.parametrize("options", [{}, {"log": True}, {"window": ss.Dyadic(2)}])
def test_a_scaler_after_the_transformer_inflates_no_rounding(loops, options):
    pipeline = make_pipeline(SignatureTransformer(embed=(), **options), StandardScaler())
    assert not pipeline.fit_transform(loops[:60])[:, 0].any()
    assert not pipeline.transform(loops[60:])[:, 0].any()
    assert pipeline.transform(loops[60:, :20])[:, 0].all()


@pytest.mark.parametrize("penalty", ["ridge", "lasso", None])
def test_regression_puts_no_weight_on_rounding(loops, penalty, rng):
    model = ESRegressor(2, embed=(), penalty=penalty).fit(loops, rng.normal(size=80))
    assert model.named_coef_["S(x0)"] == model.named_coef_["S(x0,x0)"] == 0


def test_threads_that_overlap_leave_blas_as_it_was():
    # In a process of its own: a limit set around the test would hide the fault.
    script = """
from concurrent.futures import ThreadPoolExecutor
from threadpoolctl import threadpool_info
from streamsig.learn._least_squares.blas import blas_threads_for

before = threadpool_info()
with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
    first, second = blas_threads_for(1), blas_threads_for(1)
    one.submit(first.__enter__).result()
    assert {pool["num_threads"] for pool in one.submit(threadpool_info).result()
            if pool["user_api"] == "blas"} <= {1}
    other.submit(second.__enter__).result()
    one.submit(first.__exit__, None, None, None).result()
    other.submit(second.__exit__, None, None, None).result()
    assert threadpool_info() == before
"""
    run(script)
