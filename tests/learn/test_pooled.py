"""The pooled features, their ridge fit, and the regressor and transformer on them."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import streamsig as ss
from streamsig import _native
from streamsig._samples.inputs import read_streams
from streamsig.learn import PooledSignatures, SignatureClassifier, SignatureRegressor
from streamsig.learn._pooled import linear
from streamsig.learn._pooled.draw import draw_families
from streamsig.learn._pooled.forest import Forest, Quantiles
from streamsig.learn._pooled.grid import Grid
from streamsig.learn._pooled.targets import Targets


def window_roots(X, weights, shape):
    """Of every word in every window, the slow way."""
    delay, block, differences, steps, start, stop, scaled = map(int, shape)
    first, second = np.einsum("mc,stc->mst", weights, X[:, start:stop])
    pair = np.stack([first[:, delay:], second[:, :-delay]], axis=-1)
    averages = pair[:, : pair.shape[1] // block * block].reshape(len(X), -1, block, 2).mean(axis=2)
    moves = np.diff(averages, differences, axis=1)
    moves = np.lib.stride_tricks.sliding_window_view(moves, steps, axis=1).swapaxes(2, 3)
    if scaled:
        moves = moves / np.sqrt((moves**2).sum(axis=(2, 3), keepdims=True) + 1e-4)
    paths = np.pad(moves.reshape(-1, steps, 2), ((0, 0), (1, 0), (0, 0))).cumsum(axis=1)
    windows = ss.signature(paths, 4, embed="time").reshape(len(X), -1, 120)
    return np.sign(windows) * np.abs(windows) ** (1 / LEVELS)


LEVELS = np.array([len(word) for word in ss.words(3, 4)])


@pytest.mark.parametrize("points", [8, 31, 130])
def test_pooling_equals_pooling_stored_windows(rng, points):
    streams = read_streams([rng.normal(size=(points + n, 3)) for n in range(-5, 6)], "X")
    grid = Grid.fit(streams)
    X = grid.values(streams)
    for views in draw_families(grid, X, None, 24, rng, None)[:-1]:
        pooled = views.features(X, None).reshape(11, len(views), -1, 6)
        for view, words in enumerate(views.words):
            roots = window_roots(X, views.weights[view], views.shapes[view])[..., words]
            *sizes, over, place = np.moveaxis(pooled[:, view], -1, 0)
            count, levels = roots.shape[1], LEVELS[words]
            # The engine's roots are approximate, keep 16 bits, and take 1e-13 for zero.
            allowed = np.where(levels == 1, 2**-15, 0.07) * np.abs(roots).max(axis=1)
            allowed += 1e-13 ** (1 / levels)
            early = np.where(np.arange(count) < count / 2, 1, -1)[:, None]
            expected = [roots.max(1), roots.min(1), roots.mean(1), (early * roots).mean(1)]
            assert (np.abs(np.subtract(sizes, expected)) <= allowed).all()
            margins = roots - views.thresholds[view]
            assert (over >= (margins > allowed[:, None]).mean(axis=1) - 1e-6).all()
            assert (over <= (margins > -allowed[:, None]).mean(axis=1) + 1e-6).all()
            there = np.take_along_axis(roots, np.rint(place * count).astype(int)[:, None], 1)
            assert (there[:, 0] >= roots.max(1) - allowed).all()


@pytest.mark.parametrize(
    ("shape", "word"),
    [
        ((0, 0, 0, 1, 0, 9), 1),
        ((9, 1, 0, 1, 0, 9), 1),
        ((0, 1, 0, 0, 0, 9), 1),
        ((0, 1, 2, 8, 0, 9), 1),
        ((0, 1, 0, 1, 0, 10), 1),
        ((0, 1, 0, 1, 5, 4), 1),
        ((-1,) * 6, 1),
        ((0, 1, 0, 1, 0, 9), 120),
    ],
)
def test_views_that_do_not_fit_are_refused(shape, word):
    with pytest.raises(ValueError, match="views"):
        _native.pool_views(
            np.zeros((1, 9, 1)),
            weights=np.ones((1, 2, 1)),
            shapes=np.array([[*shape, 0]]),
            words=np.array([[word]]),
            thresholds=np.zeros((1, 1)),
            out=np.empty((1, 6), dtype=np.float32),
            n_jobs=1,
        )


@pytest.mark.parametrize(("rows", "width"), [(40, 40), (41, 40), (300, 300), (301, 300)])
def test_ridge_is_the_same_on_either_side_of_its_width(rng, monkeypatch, rows, width):
    monkeypatch.setattr(linear, "chunks", lambda *_, least: [np.s_[:30], np.s_[30:]])
    X, y = rng.normal(3, size=(rows, width)).astype(np.float32), rng.normal(size=(rows, 2))
    weights = rng.uniform(0.1, 2, rows)
    coef, intercept = linear.solve_ridge(lambda some: X[some].copy(), width, y, weights, 0.3)
    length = np.trace(np.cov(X.T, aweights=weights, ddof=0))
    expected = Ridge(0.3 * length).fit(X.astype(float), y, weights)
    np.testing.assert_allclose(X @ coef + intercept, expected.predict(X), atol=1e-4)


@pytest.mark.parametrize(("rows", "width"), [(30, 50), (50, 8), (2, 3)])
def test_held_out_scores_are_those_of_a_fit_on_the_other_rows(rng, rows, width):
    X, y = rng.normal(3, size=(rows, width)).astype(np.float32), rng.normal(size=(rows, 2))
    weights, held = rng.uniform(0.1, 2, rows), np.arange(0, rows, 4)
    seen, truth, weighed = (np.delete(each, held, axis=0) for each in (X, y, weights))
    scores = linear.held_out_scores(X, y, weights, held)
    for penalty, got in zip(linear.PENALTIES, scores, strict=True):
        coef, level = linear.solve_ridge(lambda some: seen[some], width, truth, weighed, penalty)
        np.testing.assert_allclose(got, X[held] @ coef + level, atol=1e-6)


@pytest.mark.parametrize("outputs", [1, 2])
def test_stored_trees_predict_as_scikit_learns_do(rng, outputs):
    X, y, weights = rng.normal(size=(90, 9, 2)), rng.normal(size=(60, outputs)), rng.random(60)
    quantiles, targets = Quantiles(9, np.array([1, 0])), Targets.of_numbers(y, weights)[0]
    features = quantiles.features(X)
    forest, _ = Forest.grow(quantiles, features[:60], targets, 7, np.random.default_rng(1), 1)
    features, seed = forest.scaler.transform(features), np.random.default_rng(1).integers(2**32)
    peer = ExtraTreesRegressor(7, max_features=0.1, random_state=seed)
    expected = peer.fit(features[:60], targets.values.squeeze(), weights).predict(features)
    np.testing.assert_allclose(forest.scores(X, 1).squeeze(), expected, atol=1e-6)


def test_places_are_what_their_names_say(rng):
    X = rng.normal(size=(5, 256, 2))
    named = ss.Streams(X.reshape(-1, 2), np.arange(6) * 256, channels=["bid", "ask"])
    table = PooledSignatures(1).set_output(transform="pandas").fit_transform(named)
    assert table.columns.is_unique
    asks = (X[:, :, 1] - X[:, :, 1].mean()) / X[:, :, 1].std()
    np.testing.assert_allclose(table["f1:3/128:mean(ask)"], asks[:, 4:6].mean(axis=1), atol=1e-6)


def test_streams_sit_beside_static_columns(rng):
    fast, old = np.arange(120) % 2, rng.random(120) < 0.5
    streams = [np.sin(np.arange(rng.integers(20, 30)) * (0.3 + f) + rng.random()) for f in fast]
    table, y = pd.DataFrame({"stream": streams, "old": old}), fast + 2 * old
    pooled = ("pooled", PooledSignatures(4, random_state=0), "stream")
    columns = ColumnTransformer([pooled], remainder="passthrough").set_output(transform="pandas")
    model = make_pipeline(columns, DecisionTreeClassifier(random_state=0)).fit(table[:80], y[:80])
    assert model.score(table[80:], y[80:]) > 0.9


def frequencies(rng, count):
    y = rng.uniform(0.3, 0.9, count)
    X = rng.normal(0, 0.3, size=(count, 40, 2))
    X[:, :, 1] += np.sin(np.arange(40) * y[:, None] + rng.uniform(0, 7, (count, 1)))
    return X, y


def test_each_target_is_learned_in_its_own_unit(rng):
    X, y = frequencies(rng, 200)
    targets = np.column_stack([1e9 + y, -1e-9 * y**2, np.full(200, 0.1)])
    model = SignatureRegressor(24, random_state=0).fit(X[:120], targets[:120])
    errors = (model.predict(X[120:]) - targets[120:]).std(axis=0)
    assert (errors[:2] < 0.25 * targets.std(axis=0)[:2]).all()
    assert errors[2] == 0
    assert model.channel_importances_[1] > 0.9


def test_predictions_stay_sane_on_noise_and_far_away(rng):
    X, y = rng.normal(size=(400, 30)), rng.exponential(size=400)
    model = SignatureRegressor(24, random_state=0).fit(X[:100], y[:100])
    assert model.score(X[100:], y[100:]) > -0.1
    far = model.predict(1e9 * X)
    assert y[:100].min() <= far.min() <= far.max() <= y[:100].max()


def test_sizes_are_told_apart_over_many_orders_of_magnitude(rng):
    y = rng.uniform(0, 12, 300)
    X = rng.poisson(np.exp(y[:, None] + rng.normal(size=(300, 20))))
    assert (
        SignatureRegressor(24, random_state=0).fit(X[:150], y[:150]).score(X[150:], y[150:]) > 0.9
    )


def test_overlapping_windows_do_not_pass_for_evidence(rng):
    windows = np.lib.stride_tricks.sliding_window_view(rng.normal(size=2400), 50)
    X, y = windows[:, :30].cumsum(axis=1), windows[:, 30:].sum(axis=1)
    train, test = np.s_[:400], np.s_[450::4]
    misses = (
        SignatureRegressor(24, random_state=0).fit(X[train], y[train]).predict(X[test]) - y[test]
    )
    assert np.linalg.norm(misses) < 1.06 * np.linalg.norm(y[train].mean() - y[test])
    model = SignatureClassifier(24, random_state=0).fit(X[train], y[train] > 0)
    assert model.predict_proba(X[test]).max(axis=1).mean() < 0.65


def test_streams_sorted_by_their_targets_lose_nothing(rng):
    X, y = frequencies(rng, 300)
    scores = [
        SignatureRegressor(24, random_state=0).fit(X[order], y[order]).score(X[100:], y[100:])
        for order in (np.arange(100), y[:100].argsort())
    ]
    assert 1 - scores[1] < 1.3 * (1 - scores[0])
