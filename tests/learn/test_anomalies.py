"""`SignatureAnomalyDetector`."""

import numpy as np
import pytest
from kernel_reference import walks
from processes import not_on_windows, on_linux, run
from scipy.spatial.distance import cdist

import streamsig as ss
from streamsig.errors import InvalidValue, TooLarge
from streamsig.learn import SignatureAnomalyDetector


def nearest(normal, others):
    """Mahalanobis distances at depth 2 with no embedding, where no direction is flat."""
    rows, queries = ss.signature(normal, 2), ss.signature(others, 2)
    precision = np.linalg.inv(np.cov(rows.T, bias=True))
    return cdist(queries, rows, "mahalanobis", VI=precision).min(axis=1)


def test_scores_are_distances_to_the_nearest_normal_stream(rng):
    normal, others = walks(rng, 2000, 10, 2), walks(rng, 30, 10, 2, 2)
    scores = SignatureAnomalyDetector(2, embed=()).fit(normal).score_samples(others)
    np.testing.assert_allclose(-scores, nearest(normal, others), rtol=1e-5)


def test_a_training_stream_is_scored_as_if_left_out(rng):
    X = walks(rng, 100, 10, 2)
    X[0] *= 5
    scores = SignatureAnomalyDetector(2, embed=()).fit(X).score_samples(X)
    want = [nearest(np.delete(X, i, axis=0), X[i : i + 1])[0] for i in range(20)]
    np.testing.assert_allclose(-scores[:20], want, rtol=0.1)


@pytest.mark.parametrize(("count", "channels"), [(100, 5), (300, 5), (3000, 2)])
def test_new_normal_streams_are_flagged_as_often_as_asked(rng, count, channels):
    """With fewer streams than features too, where each new one leaves the span of the old."""
    model = SignatureAnomalyDetector(contamination=0.1, references=1000, random_state=0)
    model.fit(walks(rng, count, 20, channels))
    assert 0.04 < np.mean(model.predict(walks(rng, 1000, 20, channels)) == -1) < 0.18


def test_what_never_varied_is_very_narrow(rng):
    X = walks(rng, 300, 10, 3)
    X[..., 1], X[..., 2] = 2 * X[..., 0], 5.0
    model = SignatureAnomalyDetector().fit(X[:200])
    apart, moved = X[200:].copy(), X[200:].copy()
    apart[:, 5:, 1] += 0.01
    moved[:, 5:, 2] += 1e-6
    assert np.mean(model.predict(X[200:]) == -1) < 0.15
    assert (model.predict(apart) == -1).all()
    assert (model.predict(moved) == -1).all()


def test_rounding_is_no_anomaly(rng):
    """The total step of a loop is zero, or else only rounding."""
    X = walks(rng, 400, 10, 2)
    X[:, -1] = X[:, 0]
    model = SignatureAnomalyDetector().fit(X[:300])
    X[300:, -1] = X[300:, -1] * 3 / 7 * 7 / 3
    assert np.mean(model.predict(X[300:]) == -1) < 0.15


def test_units_do_not_matter(rng):
    X = walks(rng, 300, 10, 2)
    plain, scaled = (
        SignatureAnomalyDetector().fit(own[:200]).score_samples(own)
        for own in (X, X * [1e-6, 1e5] + [0, 1e7])
    )
    np.testing.assert_allclose(scaled, plain, rtol=1e-5)


def test_copies_and_constants_are_normal(rng):
    X = np.repeat(walks(rng, 20, 5, 1), 2, axis=0)
    np.testing.assert_allclose(SignatureAnomalyDetector().fit(X).score_samples(X), 0, atol=0.01)
    still = np.ones((5, 4, 1))
    model = SignatureAnomalyDetector().fit(still)
    assert model.predict([still[0], X[0]]).tolist() == [1, -1]
    assert model.predict(X[:0]).shape == (0,)


def test_refusals(rng):
    with pytest.raises(InvalidValue, match="contamination"):
        SignatureAnomalyDetector(contamination=0.7).fit(walks(rng, 9, 5, 2))


@not_on_windows
def test_too_many_features_are_refused():
    with pytest.raises(TooLarge, match="features"):
        SignatureAnomalyDetector(6).fit(np.zeros((20_000, 2, 12)))


@on_linux
def test_memory_does_not_grow_with_the_streams():
    script = """
        from memory import print_growth
        from streamsig.learn import SignatureAnomalyDetector
        x = np.random.default_rng(0).normal(size=(400_000, 3, 3))
        for count in (100_000, 400_000):
            with print_growth():
                SignatureAnomalyDetector(references=1000).fit(x[:count])
    """
    fewer, more = map(int, run(script).split())
    assert more - fewer < 60


def test_the_example_finds_the_unusual_days(example):
    assert sorted(example("unusual_days").main()[:3]) == [100, 200, 300]
