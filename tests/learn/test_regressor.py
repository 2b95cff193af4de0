import pickle
import tracemalloc

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import Lasso, LinearRegression, Ridge
from sklearn.model_selection import KFold, ShuffleSplit, TimeSeriesSplit
from sklearn.preprocessing import StandardScaler

import streamsig as ss
from streamsig import algebra
from streamsig._samples import features as sample_features
from streamsig._samples.features import Band
from streamsig.learn import ESRegressor
from streamsig.learn._least_squares import ridge
from streamsig.learn._least_squares.ridge import RIDGE_GRID
from streamsig.learn._least_squares.summary import Folds, Summary


@pytest.fixture
def data(rng):
    X = rng.normal(size=(303, 10, 2)).cumsum(axis=1)
    return X, np.sin(X[:, :, 0] / 3).mean(axis=1) + 0.1 * X[:, -1, 1] + rng.normal(0, 0.1, 303)


@pytest.mark.parametrize("count", [12, 303])
@pytest.mark.parametrize(
    ("penalty", "alpha", "peer", "tolerance"),
    [
        ("ridge", 3.0, Ridge(3.0), 1e-9),
        (None, None, LinearRegression(tol=1e-11), 1e-7),
    ],
)
def test_equals_scikit_learn_on_standardized_features(
    data, rng, count, penalty, alpha, peer, tolerance
):
    X, y = data[0][:count], data[1][:count]
    weights = rng.uniform(0.1, 3, count)
    signatures = ss.signature(X, 3)
    features = StandardScaler().fit_transform(signatures, sample_weight=weights)
    model = ESRegressor(3, embed=(), penalty=penalty, alpha=alpha).fit(X, y, weights)
    expected = peer.fit(features, y, sample_weight=weights).predict(features)
    np.testing.assert_allclose(model.predict(X), expected, atol=tolerance)
    np.testing.assert_allclose(signatures @ model.coef_ + model.intercept_, model.predict(X))


@pytest.mark.parametrize("count", [12, 303])
def test_lasso_reaches_scikit_learns_objective(data, rng, count):
    X, y = data[0][:count], data[1][:count]
    weights, signatures = rng.uniform(0.1, 3, count), ss.signature(X, 3)
    scaler = StandardScaler().fit(signatures, sample_weight=weights)
    features = scaler.transform(signatures)

    def objective(predictions, coef):
        return np.average((predictions - y) ** 2, weights=weights) / 2 + 0.02 * np.abs(coef).sum()

    model = ESRegressor(3, embed=(), penalty="lasso", alpha=0.02).fit(X, y, weights)
    peer = Lasso(0.02, tol=1e-12, max_iter=100_000).fit(features, y, weights)
    gap = objective(model.predict(X), model.coef_ * scaler.scale_)
    gap -= objective(peer.predict(features), peer.coef_)
    assert abs(gap) <= 1e-4 * y.var()  # the solver's stopping rule


@pytest.mark.parametrize("cv", [KFold(4), TimeSeriesSplit(3, gap=5)])
def test_alpha_has_the_least_validation_error(data, cv):
    X, y = data
    features = StandardScaler().fit_transform(ss.signature(X, 4))

    def error(alpha):
        return sum(
            np.sum(
                (Ridge(alpha * len(a) / len(y)).fit(features[a], y[a]).predict(features[b]) - y[b])
                ** 2
            )
            for a, b in cv.split(X)
        )

    alpha = ESRegressor(embed=(), cv=cv).fit(X, y).alpha_
    assert error(alpha) < min(error(alpha * 10 ** (step / 3)) for step in (-3, -1, 1, 3))


def test_lasso_finds_the_words(rng):
    X = rng.normal(size=(300, 10, 3)).cumsum(axis=1)
    y = ss.signature(X, 2, words=[(2,), (0, 1)]) @ [3.0, -2.0] + rng.normal(0, 0.1, 300)
    coef = ESRegressor(3, embed=(), penalty="lasso").fit(X, y).named_coef_
    large = {name: round(value, 1) for name, value in coef.items() if abs(value) > 0.05}
    assert large == {"S(x2)": 3.0, "S(x0,x1)": -2.0}


def test_units_do_not_matter(data):
    X, y = data
    expected = ESRegressor().fit(X, y).predict(X)
    actual = ESRegressor().fit(X * [1e-5, 1e7], 1e6 * y).predict(X * [1e-5, 1e7])
    np.testing.assert_allclose(actual / 1e6, expected, atol=1e-8)


@pytest.mark.parametrize("options", [{}, {"penalty": None}, {"alpha": 2.0}])
def test_chunks_batches_and_merges_equal_one_fit(data, options, monkeypatch):
    X, y = data
    model = ESRegressor(2, **options)
    expected = clone(model).fit(X, y)
    batches = [slice(0, 1), slice(1, 103), slice(103, 110), slice(110, 303)]
    online = clone(model)
    for rows in batches:
        online.partial_fit(X[rows], y[rows]).predict(X[:1])
    a, b, c, d = (pickle.loads(pickle.dumps(clone(model).partial_fit(X[r], y[r]))) for r in batches)
    monkeypatch.setattr(sample_features, "_CHUNK_VALUES", 1)
    for same in (online, a.merge(b).merge(c.merge(d)), clone(model).fit(X, y)):
        assert same.alpha_ == pytest.approx(expected.alpha_)
        np.testing.assert_allclose(same.predict(X), expected.predict(X), atol=1e-9)


def test_a_refused_batch_changes_nothing(data):
    X, y = data
    model = ESRegressor(2).partial_fit(X, y)
    before = model.predict(X)
    for bad in [
        (X * np.nan, y),
        (X, y[1:]),
        (X, np.c_[y, y]),
        (X, y, -np.ones(303)),
        (X * 1e99, y),
    ]:
        with pytest.raises(ValueError, match=r"finite|NaN|streams|targets|overflow"):
            model.partial_fit(*bad)
    with pytest.raises(ValueError, match="depth of the other model is 3"):
        model.merge(ESRegressor(3).fit(X, y))
    np.testing.assert_array_equal(model.predict(X), before)


def test_memory_does_not_grow_with_the_features_of_all_streams(rng, monkeypatch):
    monkeypatch.setattr(sample_features, "_CHUNK_VALUES", 1 << 16)
    X = rng.normal(size=(40_000, 3, 2))
    tracemalloc.start()
    model = ESRegressor().fit(X, X[:, -1, 0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(X) * len(model.coef_) * 8 / 4


def test_statistics(data):
    X, y = data
    model = ESRegressor(2, embed=(), penalty=None).fit(X, y)
    mse = np.mean((model.predict(X) - y) ** 2)
    r2 = 1 - mse / y.var()
    assert model.statistics(X, y) == pytest.approx((mse, r2, 1 - (1 - r2) * 302 / (302 - 6)))


def responses(rng, levels):
    """Inputs that are lines up to `levels`, and outputs whose drift and noise follow them."""
    steps = rng.normal(size=(len(levels), 4, 2))
    steps[:, :, 0] = (1 + 0.4 * levels[:, None]) * steps[:, :, 0] + 0.5 * levels[:, None]
    outputs = np.pad(steps / 2, ((0, 0), (1, 0), (0, 0))).cumsum(axis=1)
    return levels[:, None] * [0.0, 1.0], outputs


@pytest.mark.parametrize("batches", [1, 4])
def test_covariance_agrees_with_the_shuffle_identity(rng, batches):
    X, Y = responses(rng, rng.uniform(-1, 1, 200_000))
    model = ESRegressor(embed=(), target_depth=2)
    for part in zip(np.split(X, batches), np.split(Y, batches), strict=True):
        model.partial_fit(*part)
    for level in (-0.5, 0.6):
        x, sample = responses(rng, np.full(200_000, level))
        mean = ss.expected_signature(sample, 4)
        expected = algebra.covariance(mean, 2, 2)
        size = np.sqrt(np.outer(expected.diagonal(), expected.diagonal()))
        np.testing.assert_allclose(model.predict(x[:1])[0], mean[:6], atol=0.03)
        np.testing.assert_allclose(
            model.predict_covariance(x[:1])[0] / size, expected / size, atol=0.06
        )


@pytest.mark.parametrize("count", [3, 40, 2000])
@pytest.mark.parametrize("penalty", ["ridge", "lasso", None])
def test_covariance_is_positive_definite_even_far_from_the_data(rng, count, penalty):
    X, Y = responses(rng, rng.uniform(-1, 1, count))
    model = ESRegressor(penalty=penalty, target_depth=2, target_embed="time").fit(X, Y)
    covariance = model.predict_covariance(np.linspace(-3, 3, 50)[:, None] * [0.0, 1.0])
    assert covariance.shape == (50, 12, 12)
    assert np.isfinite(np.linalg.cholesky(covariance)).all()
    assert covariance[:, 1, 1].min() > 1e-3
    assert model.target_names_[:2] == ["S(time)", "S(x0)"]
    np.testing.assert_allclose(model.predict(X)[:, 0], 1)


def test_constant_targets_have_no_variance(data):
    model = ESRegressor(2, target_depth=2).fit(data[0], np.ones((303, 4, 2)))
    assert np.abs(model.predict_covariance(data[0])).max() < 1e-9


def test_score_of_streams_ignores_constant_columns(data):
    X = data[0]
    model = ESRegressor(2, embed="time", target_depth=2, target_embed="time").fit(X, 2 * X)
    assert model.score(X, 2 * X) == pytest.approx(1)


def test_bad_input(data):
    X, y = data
    for streams in (X, list(X)):
        with pytest.raises(ValueError, match="set target_depth"):
            ESRegressor().fit(X, streams)
    for options in ({"penalty": "l2"}, {"alpha": -1}, {"cv": 1}, {"target_depth": 0}):
        with pytest.raises(ValueError, match=next(iter(options))):
            ESRegressor(**options).fit(X, y)
    with pytest.raises(ValueError, match="number of folds"):
        ESRegressor(cv=KFold()).partial_fit(X, y)
    with pytest.raises(MemoryError, match="lower depth or target_depth"):
        ESRegressor(target_depth=8).fit(X[:9], X[:9]).predict_covariance(X)
    assert not hasattr(ESRegressor(), "predict_covariance")


@pytest.mark.parametrize("options", [{}, {"penalty": "lasso"}, {"alpha": 1.0}, {"penalty": None}])
def test_predictions_stay_sane_far_from_the_training_streams(data, options):
    X, y = data
    held, pure = (ESRegressor(3, extrapolate=each, **options).fit(X, y) for each in (False, True))
    np.testing.assert_allclose(held.predict(X), pure.predict(X), atol=1e-12)
    far = 100 * X
    assert np.abs(held.predict(far)).max() < 1.5 * np.abs(y).max()
    assert np.abs(pure.predict(far)).max() > 100 * np.abs(y).max()
    signatures = ss.signature(far, 3, embed=pure.embed)
    np.testing.assert_allclose(pure.predict(far), signatures @ pure.coef_ + pure.intercept_)


def test_an_exact_law_is_followed_beyond_the_training_streams(data):
    X = data[0]
    model = ESRegressor(2).fit(X, X[:, -1, 0] ** 2)
    np.testing.assert_allclose(model.predict(10 * X), 100 * X[:, -1, 0] ** 2, atol=1e-3)


def test_batches_have_the_bounds_of_one_fit(data):
    X, y = data
    first, second = (ESRegressor(2).partial_fit(X[rows], y[rows]) for rows in np.s_[:99, 99:])
    expected = ESRegressor(2).fit(X, y).predict(9 * X)
    np.testing.assert_allclose(first.merge(second).predict(9 * X), expected, atol=1e-9)


@pytest.mark.parametrize("name", ["Covid3Month", "CardanoSentiment"])
def test_no_split_of_real_data_is_much_worse_than_the_mean(example, data_dir, name):
    streams, labels = zip(*(example("uea").load(name, s) for s in ("TRAIN", "TEST")), strict=True)
    X, y = np.concatenate(streams), np.concatenate(labels).astype(float)
    for train, test in ShuffleSplit(30, test_size=0.3, random_state=0).split(X):
        misses = ESRegressor().fit(X[train], y[train]).predict(X[test]) - y[test]
        assert np.linalg.norm(misses) < 1.5 * np.linalg.norm(y[train].mean() - y[test])


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize(
    "change",
    [{"alpha": None}, {"penalty": "lasso"}, {"depth": 1}, {"embed": ()}, {"target_depth": 2}],
)
def test_parameters_set_after_a_fit_change_nothing(data, method, change):
    expected = ESRegressor(2, alpha=1.0).fit(*data)
    model = getattr(ESRegressor(2, alpha=1.0), method)(*data).set_params(**change)
    assert model.score(*data) == pytest.approx(expected.score(*data))
    assert model.named_coef_ == pytest.approx(expected.named_coef_)


def test_depth_adapts_to_the_channels_and_too_much_is_refused(rng):
    X, y = rng.normal(size=(1000, 12, 20)), rng.normal(size=1000)
    assert [ESRegressor().fit(X[:30, :, :n], y[:30]).depth_ for n in (5, 6, 20)] == [4, 3, 2]
    with pytest.raises(MemoryError, match=r"depth=4.*204,204 features"):
        ESRegressor(4).fit(X, y)


@pytest.mark.parametrize(("rows", "width"), [(200, 300), (300, 150), (30, 40), (40, 1)])
@pytest.mark.parametrize("outputs", [1, 3])
def test_the_ridge_path_is_that_of_separate_fits(rng, rows, width, outputs):
    X, y = rng.normal(size=(rows, width)) + 1, rng.normal(size=(rows, outputs))
    band, folds = Band.empty(width + outputs), Folds.interleaved(rows, 4)
    summary = Summary.of(X, y, band, np.ones(rows), folds)
    solver = ridge.Ridge(summary)
    errors = solver.errors()
    for place in (0, 18, 24):
        expected = 0
        for fold in range(4):
            train, test = folds.parts != fold, folds.parts == fold
            peer = Ridge(train.sum() * RIDGE_GRID[place]).fit(X[train], y[train])
            expected += np.square(peer.predict(X[test]).reshape(-1, outputs) - y[test]).sum(axis=0)
        np.testing.assert_allclose(errors[place], expected, rtol=1e-8)
    alphas = np.array([2.0, np.inf, 50.0])[:outputs]
    coef, freedom = solver.fit(alphas)
    expected = [Ridge(min(a, 1e30)).fit(X, each).coef_ for a, each in zip(alphas, y.T, strict=True)]
    np.testing.assert_allclose(coef.T, expected, atol=1e-10)
    spectrum = np.linalg.svd(X - X.mean(axis=0), compute_uv=False)[:, None] ** 2
    np.testing.assert_allclose(freedom, (spectrum / (spectrum + alphas)).sum(axis=0), atol=1e-8)
