from datetime import time

import numpy as np
import pytest
from scipy.stats import ks_2samp
from sklearn.linear_model import Lasso
from sklearn.model_selection import GridSearchCV, GroupKFold, LeaveOneGroupOut, ShuffleSplit
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import parametrize_with_checks

import streamsig as ss
from streamsig.learn import SignatureLassoClassifier


def drifting(rng, drifts, points=12):
    """Two-channel walks whose first channel drifts."""
    steps = rng.normal(size=(len(drifts), points, 2))
    steps[..., 0] += np.asarray(drifts)[:, None]
    return steps.cumsum(axis=1)


def named(X, channels):
    offsets = np.arange(len(X) + 1) * X.shape[1]
    return ss.Streams(X.reshape(-1, X.shape[2]), offsets, channels=channels)


@pytest.fixture
def data(rng):
    y = np.repeat([0, 1], 60)
    return drifting(rng, 0.8 * y), y


@parametrize_with_checks([SignatureLassoClassifier()])
def test_is_a_scikit_learn_estimator(estimator, check):
    check(estimator)


def test_scores_are_a_lasso_on_the_standardized_signature(data):
    X, y = data
    model = SignatureLassoClassifier(3).fit(X, y)
    features = scale(ss.signature(X, 3))
    expected = Lasso(model.alpha_, tol=1e-10, max_iter=10**5).fit(features, y).predict(features)
    np.testing.assert_allclose(model.decision_function(X) + model.threshold_, expected, atol=0.01)


def test_threshold_attains_the_ks_distance(data):
    X, y = data
    model = SignatureLassoClassifier(3).fit(X, y)
    scores, called = model.decision_function(X), model.predict(X)
    distance = ks_2samp(scores[y == 0], scores[y == 1]).statistic
    assert called[y == 1].mean() - called[y == 0].mean() == pytest.approx(distance)
    assert scores[scores > 0].min() == pytest.approx(-scores[scores <= 0].max())


def test_lists_its_words_by_name_and_predicts_from_them(data):
    X, y = data
    embed = ss.LeadLag(lag=["price"])
    streams = named(X, ["price", "size"])
    model = SignatureLassoClassifier(3, embed=embed).fit(streams, y)
    assert model.words_[0] == model.summary()["word"][0] == "S(price_lead)"
    assert list(np.abs(model.coef_)) == sorted(np.abs(model.coef_), reverse=True)
    names = list(ss.feature_names(["price", "size"], 3, embed=embed))
    values = ss.signature(streams, 3, embed=embed)[:, [names.index(w) for w in model.words_]]
    scores = (values - model.mean_) / model.scale_ @ model.coef_ + model.intercept_
    swapped = named(X[..., ::-1].copy(), ["size", "price"])
    np.testing.assert_allclose(model.decision_function(swapped), scores - model.threshold_)


@pytest.mark.parametrize(
    "labels", [("sell", "buy"), (-1, 7), (True, False), (9.5, 15.5), (time(9, 30), time(15, 30))]
)
def test_any_two_labels(data, labels):
    X, y = data
    y = np.array(labels)[y]
    assert SignatureLassoClassifier(2).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.85


def test_each_class_against_the_rest(rng):
    y = np.tile([0, 1, 2], 50)
    X = drifting(rng, 2.0 * (y - 1))
    model = SignatureLassoClassifier(2).fit(X[:90], y[:90])
    assert model.coef_.shape == (3, len(model.words_))
    assert model.score(X[90:], y[90:]) > 0.9
    assert list(model.summary().to_dict()) == ["word", "for 0", "for 1", "for 2"]


@pytest.mark.parametrize("y", ["aaaabbbbbbb", "aaaaaaabbbb", "aabbbbbcccc"])
def test_no_words_means_the_majority(rng, y):
    X = drifting(rng, np.zeros(len(y)))
    model = SignatureLassoClassifier(2, alpha=10.0).fit(X, list(y))
    assert model.words_ == []
    assert set(model.predict(X)) == {max(y, key=y.count)}


def test_rounding_noise_is_never_a_word(rng):
    y = np.repeat([0, 1], 30)
    X = rng.normal(size=(60, 9, 1))
    X[:, 0], X[:, -1, 0] = 0.0, np.where(y, 0.1 + 0.2, 0.3)
    assert SignatureLassoClassifier(3).fit(X, y).words_ == []


@pytest.mark.parametrize("cv", [5, GroupKFold(3), LeaveOneGroupOut()])
def test_groups_keep_copies_of_a_stream_from_vouching_for_each_other(rng, cv):
    X, y = np.tile(drifting(rng, np.zeros(24)), (5, 1, 1)), np.tile([0, 1], 60)
    leaky = SignatureLassoClassifier(4).fit(X, y)
    grouped = SignatureLassoClassifier(4, cv=cv).fit(X, y, groups=np.tile(np.arange(24), 5))
    assert grouped.alpha_ > 10 * leaky.alpha_


def test_ragged_streams_in_a_grid_search(data, rng):
    X, y = data
    ragged = [stream[: rng.integers(9, 13)] for stream in X]
    model = SignatureLassoClassifier(cv=ShuffleSplit(3, random_state=0))
    assert GridSearchCV(model, {"depth": [1, 2]}, cv=3).fit(ragged, y).best_score_ > 0.8


@pytest.mark.parametrize(
    ("parameters", "arguments", "message"),
    [
        ({"alpha": 0}, {}, "alpha must be a positive"),
        ({"cv": 1}, {}, "cv must be at least 2"),
        ({}, {"y": np.zeros(120)}, "only one class"),
        ({}, {"y": [0, 1]}, "120 streams but y has 2"),
        ({}, {"y": [None, "a", "b"] * 40}, "y has missing values"),
        ({}, {"groups": [np.nan, 1, 2] * 40}, "groups contains NaN"),
        ({}, {"groups": [0, 1]}, "120 streams but groups has 2"),
        ({}, {"groups": np.zeros(120)}, "only one value"),
    ],
)
def test_bad_input(data, parameters, arguments, message):
    with pytest.raises(ValueError, match=message):
        SignatureLassoClassifier(2, **parameters).fit(**{"X": data[0], "y": data[1], **arguments})
