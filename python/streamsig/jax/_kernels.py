"""The public kernel functions on arrays."""

import jax
from numpy.typing import ArrayLike

from streamsig._kernels.settings import TOLERANCE, KernelSettings
from streamsig._operators.kernels import Gram, Mmd, Paired, Score
from streamsig._transforms.embeddings import Embed
from streamsig.jax._bridge import JAX


def gram(
    x: ArrayLike,
    y: ArrayLike | None = None,
    *,
    embed: Embed = (),
    bandwidth: float | None = None,
    depth: int | None = None,
    normalize: bool = False,
    tolerance: float = TOLERANCE,
    x_lengths: ArrayLike | None = None,
    y_lengths: ArrayLike | None = None,
    n_jobs: int | None = None,
) -> jax.Array:
    """`streamsig.kernels.gram` of arrays ``(..., streams, points, channels)``, with gradients.

    Parameters
    ----------
    x, y, embed, bandwidth, depth, normalize, tolerance, n_jobs
        As for `streamsig.kernels.gram`.
    x_lengths, y_lengths : integer arrays, optional
        How many points of each stream are real. Padding is never read and gets a zero gradient.

    Examples
    --------
    >>> import jax, streamsig.jax
    >>> x = jax.numpy.array([[[0.0], [2.0]]])
    >>> jax.grad(lambda x: streamsig.jax.gram(x, depth=1).sum())(x).ravel().tolist()
    [-4.0, 4.0]
    """
    settings = KernelSettings.of(embed, bandwidth, depth, normalize, tolerance)
    return JAX.kernel(Gram(settings), (x, y), (x_lengths, y_lengths), n_jobs)


def paired(
    x: ArrayLike,
    y: ArrayLike,
    *,
    embed: Embed = (),
    bandwidth: float | None = None,
    depth: int | None = None,
    normalize: bool = False,
    tolerance: float = TOLERANCE,
    x_lengths: ArrayLike | None = None,
    y_lengths: ArrayLike | None = None,
    n_jobs: int | None = None,
) -> jax.Array:
    """`streamsig.kernels.paired` of arrays, with gradients. See `gram`."""
    settings = KernelSettings.of(embed, bandwidth, depth, normalize, tolerance)
    return JAX.kernel(Paired(settings), (x, y), (x_lengths, y_lengths), n_jobs)


def mmd(
    x: ArrayLike,
    y: ArrayLike,
    *,
    embed: Embed = (),
    bandwidth: float | None = None,
    depth: int | None = None,
    normalize: bool = False,
    tolerance: float = TOLERANCE,
    x_lengths: ArrayLike | None = None,
    y_lengths: ArrayLike | None = None,
    n_jobs: int | None = None,
) -> jax.Array:
    """`streamsig.kernels.mmd` of arrays, with gradients. See `gram`."""
    settings = KernelSettings.of(embed, bandwidth, depth, normalize, tolerance)
    return JAX.kernel(Mmd(settings), (x, y), (x_lengths, y_lengths), n_jobs)


def score(
    x: ArrayLike,
    y: ArrayLike,
    *,
    embed: Embed = (),
    bandwidth: float | None = None,
    depth: int | None = None,
    normalize: bool = False,
    tolerance: float = TOLERANCE,
    x_lengths: ArrayLike | None = None,
    y_lengths: ArrayLike | None = None,
    n_jobs: int | None = None,
) -> jax.Array:
    """`streamsig.kernels.score` of arrays, with gradients. See `gram`."""
    settings = KernelSettings.of(embed, bandwidth, depth, normalize, tolerance)
    return JAX.kernel(Score(settings), (x, y), (x_lengths, y_lengths), n_jobs)
