"""Signature kernels: inner products of whole signatures, found without the signatures.

``k(x, y)`` is 1 plus the inner product of the signatures of two streams, over all levels.
"""

from numpy.typing import ArrayLike

from streamsig._kernels.calls import Gradients, KernelCall
from streamsig._kernels.settings import TOLERANCE, KernelSettings
from streamsig._streams.batch import StreamsLike
from streamsig._transforms.embeddings import Embed
from streamsig._utils.typing import Reals

__all__ = ["gram", "gram_vjp", "mmd", "mmd_vjp", "paired", "paired_vjp", "score", "score_vjp"]


def gram(
    x: StreamsLike,
    y: StreamsLike | None = None,
    *,
    embed: Embed = (),
    bandwidth: float | None = None,
    depth: int | None = None,
    normalize: bool = False,
    tolerance: float = TOLERANCE,
    n_jobs: int | None = None,
) -> Reals:
    """The kernel of each stream of `x` with each stream of `y`.

    Parameters
    ----------
    x, y : array, list of arrays or Streams
        As for `signature`, of any lengths. Named channels are matched by name. With no `y`, it is
        `x`, and the matrix is exactly symmetric and takes half the time.
    embed : embedding, str or a sequence of them
        Applied to each stream first, from left to right.
    bandwidth : float, optional
        Lifts the embedded points by the Gaussian kernel ``exp(-|a - b|**2 / (2 * bandwidth**2))``.
        Without it the kernel is linear, and streams should be scaled to move by about 1.
    depth : int, optional
        Leaves out the later levels. The kernel is then exact but for rounding.
    normalize : bool, default=False
        Divides by ``sqrt(k(x, x) * k(y, y))``, which may then be past the range of float64.
    tolerance : float, default=1e-6
        The error allowed, as a share of ``sqrt(k(x, x) * k(y, y))``. From 1e-13 to 0.1.
    n_jobs : int, optional
        The number of threads; by default, every core. The result does not depend on it.

    Returns
    -------
    array
        With the leading axes of `x` and then those of `y`. It is float32 if both are.

    Raises
    ------
    ValueError
        If a stream is so large that its kernel overflows, or is lost to rounding.

    Examples
    --------
    >>> from streamsig import kernels
    >>> right, up = [[0, 0], [1, 0]], [[0, 0], [0, 1]]
    >>> kernels.gram([right, up]).round(4)
    array([[2.2796, 1.    ],
           [1.    , 2.2796]])
    """
    settings = KernelSettings.of(embed, bandwidth, depth, normalize, tolerance)
    return KernelCall("gram", settings, x, y, n_jobs).values()[()]


def paired(
    x: StreamsLike,
    y: StreamsLike,
    *,
    embed: Embed = (),
    bandwidth: float | None = None,
    depth: int | None = None,
    normalize: bool = False,
    tolerance: float = TOLERANCE,
    n_jobs: int | None = None,
) -> Reals:
    """The kernel of each stream of `x` with the one at the same place in `y`. See `gram`.

    Examples
    --------
    >>> from streamsig import kernels
    >>> print(kernels.paired([0, 2], [1, 9, 4], depth=1))  # 1 + 2 * 3
    7.0
    """
    settings = KernelSettings.of(embed, bandwidth, depth, normalize, tolerance)
    return KernelCall("paired", settings, x, y, n_jobs).values()[()]


def mmd(
    x: StreamsLike,
    y: StreamsLike,
    *,
    embed: Embed = (),
    bandwidth: float | None = None,
    depth: int | None = None,
    normalize: bool = False,
    tolerance: float = TOLERANCE,
    n_jobs: int | None = None,
) -> Reals:
    """The unbiased estimate of the squared maximum mean discrepancy of two samples. See `gram`.

    It is the mean kernel of two different streams of `x`, plus that of `y`, less twice the mean
    kernel across them. For samples of one law its mean is zero, so it may be negative.
    No Gram matrix is held.

    Examples
    --------
    >>> from streamsig import kernels
    >>> rise, fall = [[0], [1]], [[0], [-1]]
    >>> print(kernels.mmd([rise, rise], [fall, fall], depth=1))
    4.0
    """
    settings = KernelSettings.of(embed, bandwidth, depth, normalize, tolerance)
    return KernelCall("mmd", settings, x, y, n_jobs).values()[()]


def score(
    x: StreamsLike,
    y: StreamsLike,
    *,
    embed: Embed = (),
    bandwidth: float | None = None,
    depth: int | None = None,
    normalize: bool = False,
    tolerance: float = TOLERANCE,
    n_jobs: int | None = None,
) -> Reals:
    """The score of the sample `x` as a forecast of each stream of `y`; lower is better. See `gram`.

    It is the mean kernel of two different streams of `x`, less twice the mean kernel of a stream of
    `x` with that of `y`. The rule is proper: the law of `y` has the lowest mean score.
    No Gram matrix is held.

    Examples
    --------
    >>> from streamsig import kernels
    >>> rise, fall = [[0], [1]], [[0], [-1]]
    >>> kernels.score([rise, rise], [rise, fall], depth=1)
    array([-2.,  2.])
    """
    settings = KernelSettings.of(embed, bandwidth, depth, normalize, tolerance)
    return KernelCall("score", settings, x, y, n_jobs).values()[()]


def gram_vjp(
    x: StreamsLike,
    y: StreamsLike | None,
    cotangent: ArrayLike,
    *,
    embed: Embed = (),
    bandwidth: float | None = None,
    depth: int | None = None,
    normalize: bool = False,
    tolerance: float = TOLERANCE,
    n_jobs: int | None = None,
) -> Gradients:
    """The gradients of ``sum(cotangent * gram(x, y, ...))`` with respect to `x` and `y`.

    Parameters
    ----------
    x, y, embed, bandwidth, depth, normalize, tolerance, n_jobs
        As for `gram`.
    cotangent : array
        Of the shape of the result, or one that broadcasts to it.

    Returns
    -------
    of_x, of_y
        Each of the kind and shape of its input. If `y` is None, so is `of_y`.

    Examples
    --------
    >>> from streamsig import kernels
    >>> kernels.gram_vjp([0, 2], [1, 9, 4], 1, depth=1)
    (array([-3.,  3.]), array([-2.,  0.,  2.]))
    """
    settings = KernelSettings.of(embed, bandwidth, depth, normalize, tolerance)
    return KernelCall("gram", settings, x, y, n_jobs).gradients(cotangent)


def paired_vjp(
    x: StreamsLike,
    y: StreamsLike,
    cotangent: ArrayLike,
    *,
    embed: Embed = (),
    bandwidth: float | None = None,
    depth: int | None = None,
    normalize: bool = False,
    tolerance: float = TOLERANCE,
    n_jobs: int | None = None,
) -> Gradients:
    """The gradients of ``sum(cotangent * paired(x, y, ...))``. See `gram_vjp`."""
    settings = KernelSettings.of(embed, bandwidth, depth, normalize, tolerance)
    return KernelCall("paired", settings, x, y, n_jobs).gradients(cotangent)


def mmd_vjp(
    x: StreamsLike,
    y: StreamsLike,
    cotangent: ArrayLike = 1.0,
    *,
    embed: Embed = (),
    bandwidth: float | None = None,
    depth: int | None = None,
    normalize: bool = False,
    tolerance: float = TOLERANCE,
    n_jobs: int | None = None,
) -> Gradients:
    """The gradients of ``sum(cotangent * mmd(x, y, ...))``. See `gram_vjp`."""
    settings = KernelSettings.of(embed, bandwidth, depth, normalize, tolerance)
    return KernelCall("mmd", settings, x, y, n_jobs).gradients(cotangent)


def score_vjp(
    x: StreamsLike,
    y: StreamsLike,
    cotangent: ArrayLike,
    *,
    embed: Embed = (),
    bandwidth: float | None = None,
    depth: int | None = None,
    normalize: bool = False,
    tolerance: float = TOLERANCE,
    n_jobs: int | None = None,
) -> Gradients:
    """The gradients of ``sum(cotangent * score(x, y, ...))``. See `gram_vjp`."""
    settings = KernelSettings.of(embed, bandwidth, depth, normalize, tolerance)
    return KernelCall("score", settings, x, y, n_jobs).gradients(cotangent)
