"""The public functions on JAX's arrays."""

import jax
from numpy.typing import ArrayLike

from streamsig._transforms.embeddings import Embed
from streamsig._transforms.settings import Settings, Words
from streamsig._windows.rules import Window
from streamsig.jax._bridge import JAX


def signature(
    x: ArrayLike,
    depth: int,
    *,
    embed: Embed = (),
    window: Window | None = None,
    words: Words = None,
    lengths: ArrayLike | None = None,
    initial: ArrayLike | None = None,
    n_jobs: int | None = None,
) -> jax.Array:
    """`streamsig.signature` of an array ``(..., points, channels)``, with a gradient.

    Parameters
    ----------
    x, depth, embed, window, words, n_jobs
        As for `streamsig.signature`. Under `jax.jit`, all but the arrays must be static.
    lengths : integer array of shape (...), optional
        How many points of each stream are real. Padding is never read and gets a zero gradient,
        and a window that reaches into it gets a row of zeros.
    initial : array of shape (..., features), optional
        A signature to continue from: each row becomes the `product` of it and that row.

    Examples
    --------
    >>> import jax, streamsig.jax
    >>> jax.grad(lambda x: streamsig.jax.signature(x, 2)[1])(jax.numpy.array([1.0, 9, 4])).tolist()
    [-3.0, 0.0, 3.0]
    """
    settings = Settings.of(depth, embed=embed, window=window, words=words)
    return JAX.transform(settings, x, lengths, initial, n_jobs)


def logsignature(
    x: ArrayLike,
    depth: int,
    *,
    basis: str = "lyndon",
    embed: Embed = (),
    window: Window | None = None,
    lengths: ArrayLike | None = None,
    initial: ArrayLike | None = None,
    n_jobs: int | None = None,
) -> jax.Array:
    """`streamsig.logsignature` of an array, with a gradient. See `signature`.

    Here too, `initial` is a signature, and not its logarithm.
    """
    settings = Settings.of(depth, log=True, basis=basis, embed=embed, window=window)
    return JAX.transform(settings, x, lengths, initial, n_jobs)


def expected_signature(
    x: ArrayLike,
    depth: int,
    *,
    embed: Embed = (),
    weights: ArrayLike | None = None,
    lengths: ArrayLike | None = None,
    n_jobs: int | None = None,
) -> jax.Array:
    """`streamsig.expected_signature`, with gradients for `x` and `weights`. See `signature`.

    Examples
    --------
    >>> import streamsig.jax
    >>> streamsig.jax.expected_signature([[[0], [1]], [[0], [-1]]], 2).tolist()
    [0.0, 0.5]
    """
    return JAX.mean(Settings.of(depth, embed=embed), x, weights, lengths, n_jobs)


def product(a: ArrayLike, b: ArrayLike, channels: int) -> jax.Array:
    """`streamsig.algebra.product`, with gradients. The leading axes broadcast."""
    return JAX.product(a, b, channels)


def inverse(a: ArrayLike, channels: int) -> jax.Array:
    """`streamsig.algebra.inverse`, with a gradient."""
    return JAX.inverse(a, channels)


def log(a: ArrayLike, channels: int, basis: str = "lyndon") -> jax.Array:
    """`streamsig.algebra.log`, with a gradient."""
    return JAX.log(a, channels, basis)


def exp(
    l: ArrayLike,  # noqa: E741
    channels: int,
    basis: str = "lyndon",
    *,
    depth: int | None = None,
) -> jax.Array:
    """`streamsig.algebra.exp`, with a gradient."""
    return JAX.exp(l, channels, basis, depth)
