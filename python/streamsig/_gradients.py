"""Vector-Jacobian products of the transforms, on NumPy arrays."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamsig import _native
from streamsig._arrays import as_floats, offsets_of
from streamsig._checks import as_basis, new_array
from streamsig._embeddings import Embed
from streamsig._inputs import Batch, as_batch
from streamsig._plans import Words, transform_for
from streamsig._streams import Streams
from streamsig._threads import as_jobs
from streamsig._transforms import as_weights
from streamsig._windows import Window, plan_rows


def signature_vjp(
    x: Any,
    depth: int,
    cotangent: ArrayLike,
    *,
    embed: Embed = (),
    window: Window | None = None,
    words: Words = None,
    n_jobs: int | None = None,
) -> Any:
    """The gradient of ``sum(cotangent * signature(x, depth, ...))`` with respect to `x`.

    Parameters
    ----------
    x, depth, embed, window, words, n_jobs
        As for `signature`.
    cotangent : array
        Of the shape of the signature, or one that broadcasts to it.

    Returns
    -------
    array, list of arrays or Streams
        Of the same kind and shape as `x`. Times have no gradient.

    Examples
    --------
    >>> import streamsig as ss
    >>> ss.signature_vjp([1, 9, 4], 2, [0, 1])  # of (last - first)**2 / 2
    array([-3.,  0.,  3.])
    """
    batch = as_batch(x)
    transform = transform_for(batch, depth, embed, None, words)
    return _gradient(transform, x, batch, cotangent, n_jobs, window)


def logsignature_vjp(
    x: Any,
    depth: int,
    cotangent: ArrayLike,
    *,
    basis: str = "lyndon",
    embed: Embed = (),
    window: Window | None = None,
    n_jobs: int | None = None,
) -> Any:
    """The gradient of ``sum(cotangent * logsignature(x, depth, ...))``. See `signature_vjp`.

    Examples
    --------
    >>> import streamsig as ss
    >>> ss.logsignature_vjp([[0, 0], [1, 0], [1, 1]], 2, [0, 0, 1])[1]  # of the area
    array([ 0.5, -0.5])
    """
    batch = as_batch(x)
    transform = transform_for(batch, depth, embed, as_basis(basis))
    return _gradient(transform, x, batch, cotangent, n_jobs, window)


def expected_signature_vjp(
    x: Any,
    depth: int,
    cotangent: ArrayLike,
    *,
    embed: Embed = (),
    weights: ArrayLike | None = None,
    n_jobs: int | None = None,
) -> Any:
    """The gradient of ``sum(cotangent * expected_signature(x, depth, ...))``. See `signature_vjp`.

    Examples
    --------
    >>> import streamsig as ss
    >>> ss.expected_signature_vjp([[[0], [1]], [[0], [3]]], 1, [1])[0]
    array([[-0.5],
           [ 0.5]])
    """
    batch = as_batch(x)
    transform, mean = transform_for(batch, depth, embed), (as_weights(batch, weights),)
    return _gradient(transform, x, batch, cotangent, n_jobs, mean=mean)


def _gradient(
    transform: _native.Transform,
    x: Any,
    batch: Batch,
    cotangent: ArrayLike,
    n_jobs: int | None,
    window: Window | None = None,
    mean: tuple[NDArray[np.float64] | None] | None = None,
) -> Any:
    spec, leading = (None, batch.shape) if window is None else plan_rows(x, batch, window)
    shape = (transform.width,) if mean else (*leading, transform.width)
    seeds = _as_cotangent(cotangent, shape, batch.dtype)
    values = batch.native[0]
    if isinstance(values, tuple):
        offsets = offsets_of(np.fromiter(map(len, values), np.int64, len(values)))
        gradient = new_array((int(offsets[-1]), batch.channels), batch.dtype)
    else:
        gradient = new_array(values.shape, batch.dtype)
    transform.vjp(batch.native, spec, mean, seeds, gradient, as_jobs(n_jobs))
    if isinstance(x, Streams):
        return Streams._trusted(gradient, x.offsets, x.channels, x._stamps, x.keys)
    return list(Streams._trusted(gradient, offsets)) if isinstance(values, tuple) else gradient


def _as_cotangent(cotangent: ArrayLike, shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
    seeds = as_floats(cotangent, "cotangent")
    if seeds.shape == shape and seeds.dtype == dtype:
        return seeds
    try:
        spread = np.broadcast_to(seeds, shape)
    except ValueError:
        raise ValueError(f"cotangent must have shape {shape}, not {seeds.shape}") from None
    full = new_array(shape, dtype)
    full[...] = spread
    return full
