import numpy as np
import pytest
from sklearn.metrics import log_loss

import streamsig as ss
from streamsig.learn import SignatureClassifier
from streamsig.learn._pooled import fit


def waves(rng, count, classes=3, noise=0.5):
    """Streams whose class is the frequency of their first channel; the second is noise."""
    y = np.arange(count) % classes
    X = rng.normal(0, noise, size=(count, 40, 2))
    X[:, :, 0] += np.sin(np.arange(40) * (0.3 + 0.15 * y[:, None]) + rng.uniform(0, 7, (count, 1)))
    return X, y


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
    timed = ss.Streams(X.reshape(-1, 2), np.arange(61) * 40, times=np.tile(np.arange(40.0), 60))
    model = SignatureClassifier(8, random_state=0).fit(timed, y)
    times = np.sort(np.r_[np.arange(40.0), rng.uniform(0, 5, 100)])
    points = np.column_stack([np.interp(times, np.arange(40), channel) for channel in X[0].T])
    finer = ss.Streams(points, [0, len(times)], times=times)
    np.testing.assert_allclose(
        model.predict_proba(finer), model.predict_proba(timed[:1]), atol=1e-4
    )
    odd = [X[0, :1], X[1] * 1e300]
    assert np.isfinite(model.fit([*X[1:], X[0, :9]], y).predict_proba(odd)).all()


def test_timing_alone_can_tell_classes_apart(rng):
    y = np.arange(200) % 2
    X = rng.normal(0, 0.2, size=(200, 100))
    X[np.arange(200), 35 + 30 * y] += 5
    assert SignatureClassifier(random_state=0).fit(X[:60], y[:60]).score(X[60:], y[60:]) > 0.95


@pytest.mark.parametrize("limit", [2000, 400])
def test_probabilities_are_calibrated(rng, monkeypatch, limit):
    monkeypatch.setattr(fit, "PILOT_STREAMS", limit)
    monkeypatch.setattr(fit, "THINNED_STREAMS", limit)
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


def test_a_small_bump_at_a_fixed_place_shows_through_large_smooth_differences(rng):
    y, place = np.arange(300) % 2, np.linspace(0, 1, 200)
    peaks = np.exp(-(((place - np.linspace(0, 1, 25)[:, None]) / 0.04) ** 2))
    X = rng.normal(size=(300, 25)) @ peaks + rng.normal(0, 0.01, (300, 200))
    X += 0.06 * y[:, None] * np.exp(-(((place - 0.3) / 0.015) ** 2))
    model = SignatureClassifier(24, random_state=0).fit(X[:150], y[:150])
    assert model.score(X[150:], y[150:]) > 0.9


@pytest.mark.parametrize("by_times", [False, True])
def test_duration_alone_can_tell_classes_apart(rng, by_times):
    y = np.arange(80) % 2
    durations = rng.integers(30, 38, 80) + 10 * y
    lengths = np.full(80, 30) if by_times else durations
    shares = np.concatenate([np.linspace(0, 1, length) for length in lengths])
    times = shares * np.repeat(durations, lengths) if by_times else None
    X = ss.Streams(shares, np.r_[0, lengths.cumsum()], times=times)
    model = SignatureClassifier(24, random_state=0).fit(X[:40], y[:40])
    assert model.score(X[40:], y[40:]) > 0.95


def test_durations_in_another_unit_are_refused(rng):
    times, offsets = np.r_[:8, 0:16:2], [0, 8, 16]
    dated = ss.Streams(rng.normal(size=16), offsets, times=times.astype("M8[s]"))
    model = SignatureClassifier(8).fit(dated, [0, 1])
    with pytest.raises(ValueError, match="units may differ"):
        model.predict(ss.Streams(dated.values, offsets, times=times * 1000))


def test_noise_channels_cost_little_and_have_little_importance(rng):
    X, y = waves(rng, 240, classes=6)
    X = np.concatenate([rng.normal(size=(240, 40, 20)), X], axis=2)
    model = SignatureClassifier(48, random_state=0).fit(X[:90], y[:90])
    assert model.score(X[90:], y[90:]) > 0.95
    assert model.channel_importances_[20] > 20 * np.delete(model.channel_importances_, 20).max()
    assert model.channel_importances_.sum() == pytest.approx(1)


def test_channels_that_matter_only_together_are_found(rng):
    y = np.arange(300) % 2
    X = rng.normal(size=(300, 40, 4))
    X[:, :, 1] = X[:, :, 0] * (2 * y[:, None] - 1)
    X[:, :, 3] += 0.2 * y[:, None]
    model = SignatureClassifier(48, random_state=0).fit(X[:150], y[:150])
    assert model.score(X[150:], y[150:]) > 0.97
    assert model.channel_importances_[:2].sum() > 0.5


def test_one_stream_a_class_gives_telling_probabilities(rng):
    X, y = waves(rng, 80, classes=4, noise=0.05)
    model = SignatureClassifier(48, random_state=0).fit(X[:4, :, 0], y[:4])
    assert model.predict_proba(X[4:, :, 0])[np.arange(76), y[4:]].mean() > 0.6


def test_class_weights_multiply_the_odds(rng):
    X, y = waves(rng, 400, classes=2, noise=2)
    rows = np.flatnonzero((y == 0) | (np.arange(400) % 10 == 1))
    X_test, _ = waves(rng, 50, classes=2, noise=2)

    def odds(class_weight=None, sample_weight=None):
        model = SignatureClassifier(8, class_weight=class_weight, random_state=0)
        probabilities = model.fit(X[rows], y[rows], sample_weight).predict_proba(X_test)
        assert (model.predict(X_test) == probabilities.argmax(axis=1)).all()
        return probabilities[:, 1] / probabilities[:, 0]

    for weighted in (odds("balanced"), odds({1: 5}), odds(sample_weight=1 + 4 * y[rows])):
        np.testing.assert_allclose(weighted, 5 * odds(), rtol=1e-3)


@pytest.mark.parametrize("weight", [0, 1e-6])
def test_streams_of_little_weight_do_not_mislead(rng, weight):
    X, y = waves(rng, 210)
    trusted = np.arange(150) < 45
    labels, weights = np.where(trusted, y[:150], (y[:150] + 1) % 3), np.where(trusted, 1, weight)
    model = SignatureClassifier(24, random_state=0).fit(X[:150], labels, weights)
    assert model.score(X[150:], y[150:]) > 0.9
    if not weight:
        alone = SignatureClassifier(24, random_state=0).fit(X[:45], y[:45])
        np.testing.assert_array_equal(model.predict_proba(X), alone.predict_proba(X))


def test_a_class_of_no_weight_is_never_predicted(rng):
    X, y = waves(rng, 30)
    model = SignatureClassifier(8, class_weight={1: 0}, random_state=0).fit(X, y)
    assert model.predict_proba(X)[:, 1].max() < 1e-100


@pytest.mark.parametrize("class_weight", ["even", {0: -1}, {0: 0, 1: 0, 2: 0}, {"a": 2}, [1, 2]])
def test_bad_class_weights_are_refused(rng, class_weight):
    with pytest.raises(ss.errors.StreamsigError, match="class_weight"):
        SignatureClassifier(2, class_weight=class_weight).fit(*waves(rng, 9))
