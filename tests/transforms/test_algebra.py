import numpy as np
import pytest
import reference
from reference import assert_close

import streamsig as ss
from streamsig import algebra


@pytest.mark.parametrize("basis", ["lyndon", "words", "tensor"])
@pytest.mark.parametrize(("channels", "depth"), [(1, 1), (2, 1), (3, 4), (2, 6), (4, 3)])
def test_exp_undoes_log(rng, channels, depth, basis):
    x = rng.standard_normal((2, 3, 9, channels))
    signatures = ss.signature(x, depth)
    logs = algebra.log(signatures, channels, basis)
    assert_close(logs, ss.logsignature(x, depth, basis=basis))
    assert_close(algebra.exp(logs, channels, basis), signatures)


def test_exp_of_one_channel_takes_a_depth():
    assert_close(algebra.exp([2.0], 1, depth=3), [2, 2, 4 / 3])


def test_inverse_runs_the_path_backwards_and_inverts_means_too(rng):
    x = rng.standard_normal((5, 9, 3))
    assert_close(algebra.inverse(ss.signature(x, 4), 3), ss.signature(x[:, ::-1], 4))
    mean = ss.expected_signature(x, 4)
    assert np.abs(algebra.product(mean, algebra.inverse(mean, 3), 3)).max() < 1e-12


def test_product_broadcasts_and_keeps_float32(rng):
    a, b = ss.signature(rng.standard_normal((2, 4, 5, 2)).astype(np.float32), 3)
    both = algebra.product(a[:, None], b, 2)
    assert (both.shape, both.dtype) == ((4, 4, 14), np.float32)
    assert np.array_equal(both[1, 2], algebra.product(a[1], b[2], 2))


def test_covariance_is_that_of_the_sample(rng):
    x = rng.standard_normal((50, 6, 2))
    want = np.cov(ss.signature(x, 2).T, bias=True)
    assert_close(algebra.covariance(ss.expected_signature(x, 4), 2, 2), want)
    assert_close(algebra.covariance(ss.expected_signature(x, 5), 2, 2), want)


@pytest.mark.parametrize(("channels", "depth"), [(1, 4), (2, 9), (4, 5)])
def test_words(channels, depth):
    assert ss.words(channels, depth) == reference.words(channels, depth)
    assert ss.lyndon_words(channels, depth) == reference.lyndon_words(channels, depth)


def test_shuffle():
    assert algebra.shuffle((0, 1), (2,)) == {(0, 1, 2): 1, (0, 2, 1): 1, (2, 0, 1): 1}
    assert algebra.shuffle((), (1, 0)) == {(1, 0): 1}


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: algebra.log(np.ones(7), 2), ValueError, "7 features.* 2, 6, 14"),
        (lambda: algebra.exp(np.ones(2), 1), ValueError, "2 features"),
        (lambda: algebra.log(np.ones(6), 2, "hall"), ValueError, "basis must be"),
        (lambda: algebra.product(np.ones(6), np.ones(2), 2), ValueError, "but b has 2"),
        (lambda: algebra.inverse([[1, 1], [1, np.nan]], 2), ValueError, "row 1, column 1"),
        (lambda: algebra.inverse([1e200, 0], 1), ValueError, "overflows"),
        (lambda: algebra.covariance(np.ones(6), 2, 2), ValueError, "of depth 4"),
        (lambda: algebra.shuffle([0] * 30, [1] * 30), MemoryError, "past the limit"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()
