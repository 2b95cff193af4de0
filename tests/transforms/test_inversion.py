import numpy as np
import pytest

import streamsig as ss

ANGLE = np.linspace(0, 2 * np.pi, 100)
WAVE = np.c_[ANGLE / 6, np.sin(ANGLE) / 2]


@pytest.mark.parametrize("units", [(1, 1), (1e-30, 1e-30), (0.01, 5000)])
def test_the_shape_comes_back_in_any_units(units):
    found = ss.invert_signature(ss.signature(WAVE * units, 5), 2) / units
    np.testing.assert_allclose(ss.signature(found, 5), ss.signature(WAVE, 5), atol=1e-5)
    assert np.linalg.norm(WAVE[:, None] - found, axis=2).min(axis=1).max() < 0.06


@pytest.mark.parametrize(
    "eight",
    [np.c_[np.sin(ANGLE), np.sin(2 * ANGLE)], [[0, 0], [1, 1], [1, -1], [-1, 1], [-1, -1], [0, 0]]],
)
def test_a_path_that_only_the_third_level_sees(eight):
    target = ss.signature(eight, 3)
    found = ss.invert_signature(target, 2)
    np.testing.assert_allclose(ss.signature(found, 3), target, atol=1e-5)
    np.testing.assert_allclose(np.ptp(found, axis=0), 2, rtol=0.7)


def test_a_path_that_misses_is_refused_unless_asked_for():
    rows = ss.signature([WAVE[::99], WAVE], 3)
    with pytest.raises(ValueError, match=r"2 points misses a\[1\] by [\d.]+%"):
        ss.invert_signature(rows, 2, points=2)
    with pytest.raises(ValueError, match="misses a by"):
        ss.invert_signature(ss.logsignature(WAVE, 3, basis="tensor"), 2, points=5)
    assert ss.invert_signature(rows, 2, points=2, tolerance=None).shape == (2, 2, 2)


def test_batches_dtypes_and_channels_that_stay_still():
    lines = np.array([[[0, 0], [0, 0]], [[0, 0], [-4, 0]]], np.float32)
    found = ss.invert_signature(ss.signature(lines, 2), 2, points=3)
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, [np.zeros((3, 2)), [[0, 0], [-2, 0], [-4, 0]]], rtol=1e-4)


@pytest.mark.parametrize(
    ("a", "message"),
    [([1.0] * 5, "a has 5 features"), ([np.nan, 0], "not finite"), (1, "one number")],
)
def test_refusals(a, message):
    with pytest.raises(ValueError, match=message):
        ss.invert_signature(a, 2)
