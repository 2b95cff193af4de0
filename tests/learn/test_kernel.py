"""`SignatureKernel`."""

import numpy as np
import pytest
from kernel_reference import walks
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import streamsig as ss
from streamsig.errors import InvalidValue
from streamsig.learn import SignatureKernel


def inner_products(rows):
    return rows @ rows.T


def test_rows_multiply_to_the_kernel(rng):
    X = walks(rng, 30, 10, 2) * [1, 50] + 7
    model = SignatureKernel(bandwidth=0.8, lags=0)
    rows = model.fit_transform(X)
    points = (X - X.mean(axis=(0, 1))) / X.std(axis=(0, 1)) / (0.8 * np.sqrt(2))
    want = ss.kernels.gram(ss.embed(points, "time") * [4, 1, 1], bandwidth=1.0, normalize=True)
    np.testing.assert_allclose(inner_products(rows), want, atol=1e-4)
    np.testing.assert_allclose(model.transform(X), rows, atol=1e-4)


@pytest.mark.parametrize(("points", "channels"), [(8, 1), (30, 3), (200, 12)])
def test_the_bandwidth_spreads_the_kernels(rng, points, channels):
    gram = inner_products(SignatureKernel().fit_transform(walks(rng, 24, points, channels)))
    assert 0.06 < np.median(gram[np.triu_indices(24, 1)]) < 0.13


def test_units_and_constant_channels_do_not_matter(rng):
    X = walks(rng, 20, 60, 2)
    noise = 0.3 + 1e-16 * rng.standard_normal((20, 60, 1))
    other = np.concatenate([X * [1e-6, 1e7] + [0, 1e9], noise], axis=-1)
    np.testing.assert_allclose(
        SignatureKernel().fit_transform(other), SignatureKernel().fit_transform(X), atol=1e-5
    )


def test_landmarks_approximate_the_kernel(rng):
    X = walks(rng, 150, 8, 1)
    model = SignatureKernel(60, bandwidth=2.0, random_state=0)
    rows, whole = model.fit_transform(X), SignatureKernel(bandwidth=2.0).fit_transform(X)
    assert rows.shape == (150, 60)
    assert np.abs(inner_products(rows) - inner_products(whole)).mean() < 0.01
    assert model.get_feature_names_out()[5] == f"landmark{model.landmark_indices_[5]}"


def test_long_streams_are_averaged_each_by_its_own_length(rng):
    X = list(walks(rng, 6, 10, 2))
    model = SignatureKernel(points=10).fit(X)
    held = [np.repeat(stream, 1 + 30 * i, axis=0) for i, stream in enumerate(X)]
    assert (np.diag(model.transform(held) @ model.transform(X).T) > 0.9).all()


def test_real_times_count(rng):
    values, offsets = walks(rng, 8, 12, 1).reshape(-1, 1), np.arange(9) * 12
    even, late = (ss.Streams(values, offsets, times=np.arange(96) % 12 * 1.0) for _ in "ab")
    late = ss.Streams(values, offsets, times=late.times**4)
    model = SignatureKernel().fit(even)
    assert (np.diag(model.transform(late) @ model.transform(even).T) < 0.9).all()


@pytest.mark.parametrize("name", ["landmarks", "points", "lags", "bandwidth"])
def test_bad_parameters(rng, name):
    with pytest.raises(InvalidValue, match=name):
        SignatureKernel(**{name: -1}).fit(walks(rng, 4, 5, 2))


def test_on_real_gestures(data_dir, example):
    load = example("uea").load
    model = make_pipeline(SignatureKernel(), LinearSVC()).fit(*load("JapaneseVowels", "TRAIN"))
    assert model.score(*load("JapaneseVowels", "TEST")) > 0.96
