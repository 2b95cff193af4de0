"""The gradients of kernels match differences of their values."""

import numpy as np
import pytest
from kernel_reference import walks

import streamsig as ss
from streamsig import kernels
from streamsig._transforms.embeddings import _DEFAULTS

STATISTICS = ["gram", "paired", "mmd", "score"]


def check(name, x, y, rng, step=1e-5, **options):
    options = {"tolerance": 1e-12} | options
    function = getattr(kernels, name)
    cotangent = rng.standard_normal(np.shape(function(x, y, **options)))
    gradients = getattr(kernels, f"{name}_vjp")(x, y, cotangent, **options)
    assert (gradients[1] is None) == (y is None)
    for side, given in enumerate([x] if y is None else [x, y]):
        direction = [rng.standard_normal(path.shape) for path in given]

        def moved(size, side=side, given=given, direction=direction):
            sets = [x, y]
            sets[side] = [path + size * way for path, way in zip(given, direction, strict=True)]
            return (cotangent * function(*sets, **options)).sum()

        parts = [(g * way).sum() for g, way in zip(gradients[side], direction, strict=True)]
        want = (moved(step) - moved(-step)) / (2 * step)
        assert sum(parts) == pytest.approx(want, abs=1e-5 * np.abs(parts).sum() + 1e-9)


def ragged(rng, lengths, channels=3, size=0.6):
    return [walks(rng, 1, points, channels, size)[0] for points in lengths]


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("depth", [None, 3])
@pytest.mark.parametrize("bandwidth", [None, 0.8])
@pytest.mark.parametrize("name", STATISTICS)
def test_unequal_lengths(rng, name, bandwidth, depth, normalize):
    x, y = ragged(rng, [5, 1, 30, 2, 52, 9, 9, 9, 9, 3]), ragged(rng, [27, 8, 1, *range(2, 9)])
    options = {"bandwidth": bandwidth, "depth": depth, "normalize": normalize}
    check(name, x, y, rng, **options)
    if name != "paired":
        check(name, x, None if name == "gram" else y[:3], rng, **options)


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("name", STATISTICS)
def test_through_signatures(rng, name, normalize):
    """So many streams of so few channels go through their signatures, in several chunks."""
    x, y = walks(rng, 1030, 12, 2), walks(rng, 1030 if name == "paired" else 20, 40, 2)
    check(name, x, y, rng, depth=3, normalize=normalize)
    if name == "gram":
        check(name, x, None, rng, depth=2, normalize=normalize)


@pytest.mark.parametrize("tolerance", [0.1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-10])
def test_every_order(rng, tolerance):
    x, y = walks(rng, 3, 14, 3, 0.7), walks(rng, 2, 11, 3, 0.7)
    want = kernels.gram_vjp(x, y, 1.0, tolerance=1e-13)
    for got, exact in zip(kernels.gram_vjp(x, y, 1.0, tolerance=tolerance), want, strict=True):
        assert np.abs(got - exact).max() < 10 * tolerance * np.abs(exact).max()


def test_large_steps_are_cut(rng):
    x, y = np.array([[[0, 0], [7, 1.0], [8, 9]]]), np.array([[[0, 0], [1, 1.0], [9, 6]]])
    check("paired", x, y, rng)


def test_past_the_range_of_floats(rng):
    x, y = np.linspace([0, 0], [400, 0], 101) + 0.4 * rng.standard_normal((2, 1, 101, 2))
    assert 0.1 < kernels.paired(x, y, normalize=True) < 0.9
    check("paired", x, y, rng, normalize=True, tolerance=1e-8)


def test_a_narrow_bandwidth(rng):
    x = walks(rng, 1, 130, 2, 20)
    y = x + 0.005 * rng.standard_normal(x.shape)
    assert 0.1 < kernels.paired(x, y, bandwidth=0.1, normalize=True) < 0.9
    check("paired", x, y, rng, 1e-6, bandwidth=0.1, normalize=True, tolerance=1e-8)


def test_long_streams_go_back_in_bands(rng):
    check("paired", walks(rng, 1, 1500, 3), walks(rng, 1, 1400, 3), rng, 1e-6, tolerance=1e-8)


@pytest.mark.parametrize("bandwidth", [None, 1.5])
def test_one_channel(rng, bandwidth):
    x, y = ragged(rng, [1, 4, 9], 1), ragged(rng, [2, 7], 1)
    check("gram", x, y, rng, bandwidth=bandwidth)
    check("gram", x, y, rng, bandwidth=bandwidth, embed="basepoint")


CHAINS = [[name] for name in _DEFAULTS] + [["time", "lead_lag", "cumsum"], ["cumsum", "basepoint"]]
CHAINS += [
    [ss.Log([1]), "time", "basepoint", "scale", "lead_lag"],
    ["cumsum", "visibility", "scale"],
]


@pytest.mark.parametrize("embed", CHAINS, ids=str)
def test_every_embedding(rng, embed):
    x, y = ([0.3 + np.abs(path) for path in ragged(rng, [2, 4, 3], 2, 0.2)] for _ in "xy")
    check("mmd", x, y, rng, 1e-6, embed=embed, bandwidth=3.0)
    check("gram", x, y, rng, 1e-6, embed=embed, depth=3)


def test_gradients_are_of_the_kind_of_their_input(rng):
    x = walks(rng, 3, 5, 2).astype(np.float32)
    y = ss.Streams(rng.standard_normal((7, 2)), [0, 3, 7], keys=["a", "b"])
    of_x, of_y = kernels.mmd_vjp(x, y)
    assert (of_x.shape, of_x.dtype) == (x.shape, np.float32)
    assert list(of_y.keys) == ["a", "b"]
    want = kernels.mmd_vjp(list(x.astype(float)), list(y))
    np.testing.assert_allclose(of_x, want[0], rtol=1e-6)
    np.testing.assert_allclose(of_y.values, np.concatenate(want[1]))


def test_gradients_keep_the_order_of_named_channels(rng):
    x = ss.Streams(walks(rng, 1, 8, 3)[0], [0, 3, 8], channels=["a", "b", "c"])
    y = ss.Streams(walks(rng, 1, 9, 3)[0], [0, 4, 9], channels=["a", "b", "c"])
    turned = ss.Streams(y.values[:, [1, 2, 0]], y.offsets, channels=["b", "c", "a"])
    got, want = kernels.mmd_vjp(x, turned)[1], kernels.mmd_vjp(x, y)[1]
    assert got.channels == ("b", "c", "a")
    assert (got.values == want.values[:, [1, 2, 0]]).all()
