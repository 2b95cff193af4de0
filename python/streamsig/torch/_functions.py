"""The public functions on tensors."""

from numpy.typing import ArrayLike
from torch import Tensor

from streamsig._transforms.embeddings import Embed
from streamsig._transforms.settings import Settings, Words
from streamsig._windows.rules import Window
from streamsig.torch._bridge import TORCH


def signature(
    x: Tensor,
    depth: int,
    *,
    embed: Embed = (),
    window: Window | None = None,
    words: Words = None,
    lengths: Tensor | ArrayLike | None = None,
    initial: Tensor | None = None,
    n_jobs: int | None = None,
) -> Tensor:
    """`streamsig.signature` of a tensor ``(..., points, channels)``, with a gradient.

    Parameters
    ----------
    x, depth, embed, window, words
        As for `streamsig.signature`.
    lengths : integer tensor of shape (...), optional
        How many points of each stream are real. Padding is never read and gets a zero gradient,
        and a window that reaches into it gets a row of zeros.
    initial : tensor of shape (..., features), optional
        A signature to continue from: each row becomes the `product` of it and that row.
    n_jobs : int, optional
        By default, at most ``torch.get_num_threads()``.

    Examples
    --------
    >>> import torch, streamsig.torch
    >>> x = torch.tensor([1.0, 9.0, 4.0], requires_grad=True)
    >>> streamsig.torch.signature(x, 2)[1].backward()
    >>> x.grad
    tensor([-3.,  0.,  3.])
    """
    settings = Settings.of(depth, embed=embed, window=window, words=words)
    return TORCH.transform(settings, x, lengths, initial, n_jobs)


def logsignature(
    x: Tensor,
    depth: int,
    *,
    basis: str = "lyndon",
    embed: Embed = (),
    window: Window | None = None,
    lengths: Tensor | ArrayLike | None = None,
    initial: Tensor | None = None,
    n_jobs: int | None = None,
) -> Tensor:
    """`streamsig.logsignature` of a tensor, with a gradient. See `signature`.

    Here too, `initial` is a signature, and not its logarithm.
    """
    settings = Settings.of(depth, log=True, basis=basis, embed=embed, window=window)
    return TORCH.transform(settings, x, lengths, initial, n_jobs)


def expected_signature(
    x: Tensor,
    depth: int,
    *,
    embed: Embed = (),
    weights: Tensor | ArrayLike | None = None,
    lengths: Tensor | ArrayLike | None = None,
    n_jobs: int | None = None,
) -> Tensor:
    """`streamsig.expected_signature`, with gradients for `x` and `weights`. See `signature`.

    Examples
    --------
    >>> import torch, streamsig.torch
    >>> streamsig.torch.expected_signature(torch.tensor([[[0.0], [1]], [[0], [-1]]]), 2)
    tensor([0.0000, 0.5000])
    """
    return TORCH.mean(Settings.of(depth, embed=embed), x, weights, lengths, n_jobs)


def product(a: Tensor, b: Tensor, channels: int) -> Tensor:
    """`streamsig.algebra.product`, with gradients. The leading axes broadcast."""
    return TORCH.product(a, b, channels)


def inverse(a: Tensor, channels: int) -> Tensor:
    """`streamsig.algebra.inverse`, with a gradient."""
    return TORCH.inverse(a, channels)


def log(a: Tensor, channels: int, basis: str = "lyndon") -> Tensor:
    """`streamsig.algebra.log`, with a gradient."""
    return TORCH.log(a, channels, basis)


def exp(
    l: Tensor,  # noqa: E741
    channels: int,
    basis: str = "lyndon",
    *,
    depth: int | None = None,
) -> Tensor:
    """`streamsig.algebra.exp`, with a gradient."""
    return TORCH.exp(l, channels, basis, depth)
