"""The public kernel functions on tensors."""

from numpy.typing import ArrayLike
from torch import Tensor

from streamsig._kernels.settings import TOLERANCE, KernelSettings
from streamsig._operators.kernels import Gram, Mmd, Paired, Score
from streamsig._transforms.embeddings import Embed
from streamsig.torch._bridge import TORCH


def gram(
    x: Tensor,
    y: Tensor | None = None,
    *,
    embed: Embed = (),
    bandwidth: float | None = None,
    depth: int | None = None,
    normalize: bool = False,
    tolerance: float = TOLERANCE,
    x_lengths: Tensor | ArrayLike | None = None,
    y_lengths: Tensor | ArrayLike | None = None,
    n_jobs: int | None = None,
) -> Tensor:
    """`streamsig.kernels.gram` of tensors ``(..., streams, points, channels)``, with gradients.

    Parameters
    ----------
    x, y, embed, bandwidth, depth, normalize, tolerance, n_jobs
        As for `streamsig.kernels.gram`.
    x_lengths, y_lengths : integer tensors, optional
        How many points of each stream are real. Padding is never read and gets a zero gradient.

    Examples
    --------
    >>> import torch, streamsig.torch
    >>> x = torch.tensor([[[0.0], [2.0]]], requires_grad=True)
    >>> streamsig.torch.gram(x, depth=1).sum().backward()  # of 1 + (last - first)**2
    >>> x.grad.ravel()
    tensor([-4.,  4.])
    """
    settings = KernelSettings.of(embed, bandwidth, depth, normalize, tolerance)
    return TORCH.kernel(Gram(settings), (x, y), (x_lengths, y_lengths), n_jobs)


def paired(
    x: Tensor,
    y: Tensor,
    *,
    embed: Embed = (),
    bandwidth: float | None = None,
    depth: int | None = None,
    normalize: bool = False,
    tolerance: float = TOLERANCE,
    x_lengths: Tensor | ArrayLike | None = None,
    y_lengths: Tensor | ArrayLike | None = None,
    n_jobs: int | None = None,
) -> Tensor:
    """`streamsig.kernels.paired` of tensors, with gradients. See `gram`."""
    settings = KernelSettings.of(embed, bandwidth, depth, normalize, tolerance)
    return TORCH.kernel(Paired(settings), (x, y), (x_lengths, y_lengths), n_jobs)


def mmd(
    x: Tensor,
    y: Tensor,
    *,
    embed: Embed = (),
    bandwidth: float | None = None,
    depth: int | None = None,
    normalize: bool = False,
    tolerance: float = TOLERANCE,
    x_lengths: Tensor | ArrayLike | None = None,
    y_lengths: Tensor | ArrayLike | None = None,
    n_jobs: int | None = None,
) -> Tensor:
    """`streamsig.kernels.mmd` of tensors, with gradients. See `gram`."""
    settings = KernelSettings.of(embed, bandwidth, depth, normalize, tolerance)
    return TORCH.kernel(Mmd(settings), (x, y), (x_lengths, y_lengths), n_jobs)


def score(
    x: Tensor,
    y: Tensor,
    *,
    embed: Embed = (),
    bandwidth: float | None = None,
    depth: int | None = None,
    normalize: bool = False,
    tolerance: float = TOLERANCE,
    x_lengths: Tensor | ArrayLike | None = None,
    y_lengths: Tensor | ArrayLike | None = None,
    n_jobs: int | None = None,
) -> Tensor:
    """`streamsig.kernels.score` of tensors, with gradients. See `gram`."""
    settings = KernelSettings.of(embed, bandwidth, depth, normalize, tolerance)
    return TORCH.kernel(Score(settings), (x, y), (x_lengths, y_lengths), n_jobs)
