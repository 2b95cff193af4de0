"""Kernels are within their tolerance, with no other setting, on paths of every kind."""

from functools import cache

import kernel_reference as slow
import numpy as np
import pytest
from kernel_reference import error, walks
from processes import run
from scipy import special

import streamsig as ss
from streamsig import _native, kernels
from streamsig.errors import InvalidValue


def smooth(rng):
    times = np.linspace(0, 1, 40)[:, None]
    return [2 * np.sin(rng.uniform(1, 7, 3) * times + rng.uniform(0, 6, 3)) for _ in range(4)]


def spiky(rng):
    paths = walks(rng, 4, 30, 2, 0.3)
    for path in paths:
        path[rng.integers(1, 29)] += 3 * np.array(
            [np.cos(angle := rng.uniform(0, 1)), np.sin(angle)]
        )
    return list(paths)


def there_and_back(rng):
    out = np.linspace(0, 3.5, 15)[:, None] * [1, 0]
    return [np.vstack([out, out[::-1]]) + 0.1 * rng.standard_normal((30, 2)) for _ in range(4)]


def line_and_zigzag(rng):
    """The worst case: all errors of the zigzag add up, and the line's signature meets them."""
    zigzag = np.arange(41)[:, None] % 2 * [0.4, 0]
    return [zigzag, np.array([[0, 0], [9.0, 0]]), np.linspace([0, 0], [12, 0.1], 30)]


KINDS = {
    "smooth": smooth,
    "rough": lambda rng: list(walks(rng, 4, 50, 3)),
    "coarse": lambda rng: list(walks(rng, 9, 4, 5, 1.5)),
    "wide": lambda rng: list(walks(rng, 4, 12, 40, 0.5)),
    "spiky": spiky,
    "long": lambda rng: list(walks(rng, 2, 150, 2)),
    "large": lambda rng: list(walks(rng, 4, 30, 3, 3) + np.linspace(0, 5, 30)[:, None]),
    "tiny": lambda rng: list(walks(rng, 3, 10, 2, 1e-4)),
    "unequal": lambda rng: [walks(rng, 1, n, 2)[0] for n in (1, 2, 3, 25, 28, 7, 1, 9, 4)],
    "one channel": lambda rng: list(walks(rng, 5, 20, 1, 2)),
    "there and back": there_and_back,
    "line and zigzag": line_and_zigzag,
}


@cache
def case(kind, bandwidth=None):
    paths = KINDS[kind](np.random.default_rng(1))
    return paths, slow.by_series(paths if bandwidth is None else slow.lifted(paths, bandwidth))


def test_the_two_references_agree(rng):
    paths = list(walks(rng, 3, 6, 2, 0.6))
    assert error(slow.by_series(paths), slow.by_signatures(paths, 14)) < 1e-13


@pytest.mark.parametrize("tolerance", [1e-2, 1e-4, 1e-6, 1e-8, 1e-10])
@pytest.mark.parametrize("kind", KINDS)
def test_linear_kernels_are_within_tolerance(kind, tolerance):
    paths, want = case(kind)
    assert error(kernels.gram(paths, tolerance=tolerance), want) <= tolerance
    got = kernels.gram(paths, tolerance=tolerance, normalize=True)
    assert error(got, slow.normalized(want)) <= tolerance
    assert (np.diag(got) == 1).all()


@pytest.mark.parametrize("bandwidth", [0.2, 2.0])
@pytest.mark.parametrize("kind", ["smooth", "coarse", "spiky", "unequal", "one channel"])
def test_gaussian_kernels_are_within_tolerance(kind, bandwidth):
    paths, want = case(kind, bandwidth)
    for tolerance in (1e-3, 1e-6, 1e-9):
        got = kernels.gram(paths, bandwidth=bandwidth, tolerance=tolerance)
        assert error(got, want) <= tolerance


def test_a_gaussian_kernel_of_prices_loses_no_digits():
    paths, want = case("smooth", 2.0)
    assert error(kernels.gram([path + 1e6 for path in paths], bandwidth=2.0), want) < 1e-6


@pytest.mark.parametrize("tolerance", [1e-3, 1e-6, 1e-9])
def test_many_streams_of_few_channels_are_within_tolerance(rng, tolerance):
    """So many pairs go through deep signatures. A few of them at a time go through the equation."""
    paths = walks(rng, 300, 60, 2, 0.5)
    paths[7] *= 1.5
    want = kernels.gram(paths[:12], tolerance=1e-13)
    assert error(kernels.gram(paths, tolerance=tolerance)[:12, :12], want) <= tolerance
    got = kernels.gram(paths, tolerance=tolerance, normalize=True)[:12, :12]
    assert error(got, slow.normalized(want)) <= tolerance


@pytest.mark.parametrize("depth", [1, 2, 3, 6])
@pytest.mark.parametrize(("count", "points", "channels"), [(3, 5, 4), (200, 30, 2), (2, 30, 3)])
def test_truncated_kernels_are_exact(rng, depth, count, points, channels):
    paths = walks(rng, count, points, channels, 2)
    want = slow.by_signatures(paths[:5], depth)
    assert error(kernels.gram(paths, depth=depth)[:5, :5], want) < 1e-12
    got = kernels.gram(paths, depth=depth, normalize=True)[:5, :5]
    assert error(got, slow.normalized(want)) < 1e-12


@pytest.mark.parametrize("depth", [1, 2, 4])
def test_truncated_gaussian_kernels_are_exact(rng, depth):
    paths = [walks(rng, 1, points, 2)[0] for points in (1, 4, 6)]
    want = slow.by_signatures(slow.lifted(paths, 0.7), depth)
    assert error(kernels.gram(paths, depth=depth, bandwidth=0.7), want) < 1e-12


def test_a_deep_truncation_is_the_whole_kernel():
    paths, want = case("coarse")
    assert error(kernels.gram(paths, depth=30), want) < 1e-12


@pytest.mark.parametrize("product", [-30.0, -2.0, 0.0, 0.01, 1.0, 50.0, 1e4])
def test_straight_lines_give_a_bessel_function(product):
    size = np.sqrt(abs(product))
    x, y = np.array([[0, 0], [size, 0]]), np.array([[0, 0], [np.sign(product) * size, 0]])
    want = (special.i0 if product > 0 else special.j0)(2 * size)
    assert abs(kernels.paired(x, y) - want) <= 1e-6 * special.i0(2 * size)


def test_normalized_kernels_go_past_the_range_of_floats():
    x = np.array([[0, 0], [500.0, 0]])
    y = np.linspace([0, 0], [510.0, 12.0], 70)
    lengths, across = np.array([500, np.hypot(510, 12)]), np.sqrt(500 * 510)
    want = special.i0e(2 * across) / np.sqrt(special.i0e(2 * lengths).prod())
    want *= np.exp(2 * across - lengths.sum())
    assert 0.1 < want < 0.9
    assert kernels.paired(x, y, normalize=True) == pytest.approx(want, abs=1e-6)
    with pytest.raises(InvalidValue, match=r"x has stream 0.*overflows; scale the values down"):
        kernels.paired(x, y)
    with pytest.raises(InvalidValue, match=r"y has stream 1.*overflows; scale the values down"):
        kernels.gram([x / 500], [x / 500, x * 0.75])


def test_a_narrow_bandwidth_overflows_unless_normalized(rng):
    path, options = walks(rng, 1, 1300, 3)[0], {"bandwidth": 1e-4, "tolerance": 0.01}
    with pytest.raises(InvalidValue, match="overflows; widen the bandwidth"):
        kernels.gram([path], **options)
    others = [np.insert(path, 5, path[5], axis=0), path[:1200]]
    got = kernels.gram(path, others, normalize=True, **options)
    np.testing.assert_allclose(got, [1, 0], atol=0.01)


@pytest.mark.parametrize("height", [4, 5, 7, 12, 30, 300])
def test_a_spike_is_right_or_refused(height):
    """A spike that is retraced leaves the signature as it was."""
    plain = np.array([[0, 0], [1, 0.5], [1.5, -1.0]])
    spiked = np.insert(plain, 2, [plain[1] + [0, height], plain[1]], axis=0)
    if height > 5:
        with pytest.raises(InvalidValue, match=r"x has stream 1.*out and back.*scale the values"):
            kernels.gram([plain, spiked], normalize=True)
    else:
        assert error(kernels.gram([plain, spiked]), slow.by_series([plain, plain])) < 1e-6


@pytest.mark.parametrize("bandwidth", [None, 1.0])
def test_against_pysiglib(rng, bandwidth):
    pysiglib = pytest.importorskip("pysiglib")
    paths = walks(rng, 6, 40, 3)
    static = bandwidth and pysiglib.RBFKernel(2 * bandwidth**2)
    want = pysiglib.sig_kernel_gram(
        paths, paths.copy(), method="polynomial", order=16, static_kernel=static
    )
    assert (
        error(kernels.gram(paths, bandwidth=bandwidth, tolerance=1e-10), np.asarray(want)) < 1e-10
    )


@pytest.mark.parametrize("bandwidth", [None, 1.0])
def test_gram_matrices_are_symmetric_and_positive(rng, bandwidth):
    paths = walks(rng, 1, 12, 4) + 1e-3 * walks(rng, 70, 12, 4)
    gram = kernels.gram(paths, bandwidth=bandwidth, tolerance=0.01)
    assert (gram == gram.T).all()
    assert np.linalg.eigvalsh(gram)[0] > -1e-13 * np.trace(gram)
    assert (kernels.gram(paths, paths.copy(), bandwidth=bandwidth, tolerance=0.01) == gram).all()


def test_midpoints_change_nothing():
    paths, want = case("rough")
    finer = [np.insert(p, range(1, len(p)), (p[1:] + p[:-1]) / 2, axis=0) for p in paths]
    assert error(kernels.gram(finer, paths), want) < 1e-6


@pytest.mark.parametrize("level", _native.simd_levels()[0][1:])
def test_every_instruction_set_agrees(level, monkeypatch, tmp_path):
    script = """
        import sys
        x = np.random.default_rng(0).normal(size=(11, 30, 3)).cumsum(axis=1) / 6
        x, parts = [path[: 30 - 2 * i] for i, path in enumerate(x)], []
        for options in ({}, {"bandwidth": 1.0}, {"depth": 3}, {"depth": 3, "bandwidth": 1.0}):
            options |= {"tolerance": 1e-11, "normalize": True}
            parts += [ss.kernels.gram(x, **options), *ss.kernels.mmd_vjp(x, x[:5], **options)[0]]
        np.save(sys.argv[1], np.concatenate(parts, axis=None))
    """
    run(script, tmp_path / "first.npy")
    monkeypatch.setenv("STREAMSIG_SIMD", level)
    run(script, tmp_path / "other.npy")
    first, other = np.load(tmp_path / "first.npy"), np.load(tmp_path / "other.npy")
    np.testing.assert_allclose(other, first, rtol=0, atol=1e-10)


def test_embeddings_come_first(rng):
    x = walks(rng, 4, 9, 2, 0.5)
    for embed in (["time", "basepoint"], ["lead_lag", "cumsum"]):
        got = kernels.gram(x / 4, embed=embed, bandwidth=2.0)
        assert (got == kernels.gram(ss.embed(x / 4, embed), bandwidth=2.0)).all()
