import numpy as np
import pytest
from sklearn.metrics import log_loss

import streamsig as ss
from streamsig import _native
from streamsig._samples.inputs import read_streams
from streamsig.learn import SignatureClassifier
from streamsig.learn._pooled import classify
from streamsig.learn._pooled.views import Views


def waves(rng, count, classes=3, noise=0.5):
    """Streams whose class is the frequency of their first channel; the second is noise."""
    y = np.arange(count) % classes
    X = rng.normal(0, noise, size=(count, 40, 2))
    X[:, :, 0] += np.sin(np.arange(40) * (0.3 + 0.15 * y[:, None]) + rng.uniform(0, 7, (count, 1)))
    return X, y


@pytest.mark.parametrize("points", [8, 31, 130])
def test_pooling_equals_pooling_stored_windows(rng, points):
    X = rng.normal(size=(11, points, 3))
    views = Views.draw(read_streams(X, "X"), 12, rng)
    pooled = views.features(read_streams(X, "X"), None).reshape(11, 12, 120, 4)
    X = (X - X.mean(axis=(0, 1))) / X.std(axis=(0, 1))
    levels = np.array([len(word) for word in ss.words(3, 4)])
    for view, (delay, block, differences, steps) in enumerate(views.shapes):
        first, second = np.einsum("mc,stc->mst", views.weights[view], X)
        pair = np.stack([first[:, delay:], second[:, :-delay]], axis=-1)
        averages = pair[:, : pair.shape[1] // block * block].reshape(11, -1, block, 2).mean(axis=2)
        path = np.pad(np.diff(averages, differences, axis=1), ((0, 0), (1, 0), (0, 0))).cumsum(1)
        windows = ss.signature(path, 4, embed="time", window=ss.Sliding(int(steps) + 1))
        roots = np.sign(windows) * np.abs(windows) ** (1 / levels)
        early = np.where(np.arange(roots.shape[1]) < roots.shape[1] / 2, 1, -1)[:, None]
        expected = [roots.max(1), roots.min(1), roots.mean(1), (early * roots).mean(1)]
        error = np.abs(pooled[:, view] - np.stack(expected, axis=-1))
        # The engine's roots are approximate, keep 16 bits, and take 1e-13 for zero.
        allowed = np.where(levels == 1, 2**-15, 0.07) * np.abs(roots).max(axis=1) + 1e-13 ** (
            1 / levels
        )
        assert (error <= allowed[..., None]).all()


@pytest.mark.parametrize(
    "shape", [(0, 0, 0, 1), (9, 1, 0, 1), (0, 1, 0, 0), (0, 1, 2, 8), (-1,) * 4]
)
def test_views_that_do_not_fit_are_refused(shape):
    out = np.empty((1, 480), dtype=np.float32)
    with pytest.raises(ValueError, match="views"):
        _native.pool_views(
            np.zeros((1, 9, 1)),
            weights=np.ones((1, 2, 1)),
            shapes=np.array([shape]),
            out=out,
            n_jobs=1,
        )


def test_random_state_decides_and_threads_do_not(rng):
    X, y = waves(rng, 60)
    same, threaded, other = (
        SignatureClassifier(8, random_state=seed, n_jobs=jobs).fit(X, y).predict_proba(X)
        for seed, jobs in [(0, 1), (0, 2), (1, 1)]
    )
    np.testing.assert_array_equal(same, threaded)
    assert not np.allclose(same, other)


def test_many_classes_with_any_labels(rng):
    X, y = waves(rng, 240, classes=12, noise=0.1)
    names = np.array(list("lkjihgfedcba"))[y]
    model = SignatureClassifier(24, random_state=0).fit(X[:121], [*names[:120], "once"])
    assert model.score(X[121:], names[121:]) > 0.95


def test_units_and_still_channels_do_not_matter(rng):
    X, y = waves(rng, 60)
    still = np.where(rng.random((60, 40, 1)) < 0.5, 0.3, 0.1 + 0.2)
    moved = np.concatenate([X * [1e-8, 1e9] + [0, 1e11], still], axis=2)
    model = SignatureClassifier(8, random_state=0)
    expected = model.fit(X, y).predict_proba(X)
    np.testing.assert_allclose(model.fit(moved, y).predict_proba(moved), expected, atol=1e-3)


def test_streams_are_resampled_by_their_times(rng):
    X, y = waves(rng, 60)
    model = SignatureClassifier(8, random_state=0).fit(X, y)
    times = np.sort(np.r_[np.arange(40.0), rng.uniform(0, 5, 100)])
    points = np.column_stack([np.interp(times, np.arange(40), channel) for channel in X[0].T])
    finer = ss.Streams(points, [0, len(times)], times=times)
    np.testing.assert_allclose(model.predict_proba(finer), model.predict_proba(X[:1]), atol=1e-4)
    assert np.isfinite(model.predict_proba([X[0, :1], X[1] * 1e300])).all()


def test_timing_alone_can_tell_classes_apart(rng):
    y = np.arange(200) % 2
    X = rng.normal(0, 0.2, size=(200, 100))
    X[np.arange(200), 35 + 30 * y] += 5
    assert SignatureClassifier(random_state=0).fit(X[:60], y[:60]).score(X[60:], y[60:]) > 0.95


@pytest.mark.parametrize("gram_size", [6000, 300])
def test_probabilities_are_calibrated(rng, monkeypatch, gram_size):
    monkeypatch.setattr(classify, "GRAM_SIZE", gram_size)
    (X, y), (X_test, y_test) = waves(rng, 900, noise=1.5), waves(rng, 1500, noise=1.5)
    model = SignatureClassifier(24, random_state=0).fit(X[y.argsort()], np.sort(y))
    accuracy = model.score(X_test, y_test)
    assert accuracy > 0.6
    assert model.predict_proba(X_test).max(axis=1).mean() == pytest.approx(accuracy, abs=0.07)


def test_noise_gives_no_confidence(rng):
    X, y = rng.normal(size=(400, 30, 2)), np.arange(400) % 2
    model = SignatureClassifier(24, random_state=0).fit(X[:100], y[:100])
    assert log_loss(y[100:], model.predict_proba(X[100:])) < np.log(2) + 0.05


def test_identical_streams_give_the_commonest_class():
    model = SignatureClassifier(4).fit(np.ones((9, 10, 2)), [0, 1, 1] * 3)
    assert model.predict(np.zeros((1, 5, 2))) == [1]
