"""Vector-Jacobian products of the transforms, on NumPy arrays."""

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from streamsig._streams.batch import Batch, SameStreams, StreamsLike, as_batch
from streamsig._streams.container import Streams, from_parts, replaced
from streamsig._streams.parts import Parts
from streamsig._transforms.embeddings import Embed
from streamsig._transforms.forward import as_weights
from streamsig._transforms.settings import Settings, Words
from streamsig._utils.arrays import as_floats
from streamsig._utils.memory import new_array
from streamsig._utils.threads import as_jobs
from streamsig._utils.typing import Reals
from streamsig._windows.rules import Window, plan_rows
from streamsig.errors import InvalidValue


def signature_vjp(
    x: StreamsLike,
    depth: int,
    cotangent: ArrayLike,
    *,
    embed: Embed = (),
    window: Window | None = None,
    words: Words = None,
    n_jobs: int | None = None,
) -> SameStreams:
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
    settings = Settings.of(depth, embed=embed, window=window, words=words)
    return compute_gradient(settings, x, cotangent, n_jobs)


def logsignature_vjp(
    x: StreamsLike,
    depth: int,
    cotangent: ArrayLike,
    *,
    basis: str = "lyndon",
    embed: Embed = (),
    window: Window | None = None,
    n_jobs: int | None = None,
) -> SameStreams:
    """The gradient of ``sum(cotangent * logsignature(x, depth, ...))``. See `signature_vjp`.

    Examples
    --------
    >>> import streamsig as ss
    >>> ss.logsignature_vjp([[0, 0], [1, 0], [1, 1]], 2, [0, 0, 1])[1]  # of the area
    array([ 0.5, -0.5])
    """
    settings = Settings.of(depth, log=True, basis=basis, embed=embed, window=window)
    return compute_gradient(settings, x, cotangent, n_jobs)


def expected_signature_vjp(
    x: StreamsLike,
    depth: int,
    cotangent: ArrayLike,
    *,
    embed: Embed = (),
    weights: ArrayLike | None = None,
    n_jobs: int | None = None,
) -> SameStreams:
    """The gradient of ``sum(cotangent * expected_signature(x, depth, ...))``. See `signature_vjp`.

    Examples
    --------
    >>> import streamsig as ss
    >>> ss.expected_signature_vjp([[[0], [1]], [[0], [3]]], 1, [1])[0]
    array([[-0.5],
           [ 0.5]])
    """
    batch = as_batch(x)
    plan, weights = Settings.of(depth, embed=embed).plan_for(batch), as_weights(batch, weights)
    seeds = as_cotangent(cotangent, (plan.width,), batch.dtype)
    out, gradient = empty_like(x, batch)
    plan.mean_vjp(batch, weights=weights, cotangent=seeds, out=out, n_jobs=as_jobs(n_jobs))
    return gradient


def compute_gradient(
    settings: Settings, x: StreamsLike, cotangent: ArrayLike, n_jobs: int | None = None
) -> SameStreams:
    """The gradient of ``sum(cotangent * compute_rows(settings, x))``."""
    batch = as_batch(x)
    plan = settings.plan_for(batch)
    window, leading = plan_rows(x, batch, settings.window)
    seeds = as_cotangent(cotangent, (*leading, plan.width), batch.dtype)
    out, gradient = empty_like(x, batch)
    plan.vjp(batch, window=window, cotangent=seeds, out=out, n_jobs=as_jobs(n_jobs))
    return gradient


def empty_like(x: StreamsLike, batch: Batch) -> tuple[Reals, SameStreams]:
    """A buffer for as many values as `x` has, and a view of it that is of the kind of `x`."""
    if isinstance(batch.values, tuple):
        offsets = batch.stream_offsets()
        out = new_array((int(offsets[-1]), batch.channels), batch.dtype)
        return out, list(from_parts(Parts(out, offsets)))
    out = new_array(batch.values.shape, batch.dtype)
    return out, replaced(x, values=out) if isinstance(x, Streams) else out


def as_cotangent(cotangent: ArrayLike, shape: tuple[int, ...], dtype: DTypeLike) -> Reals:
    seeds = as_floats(cotangent, "cotangent")
    if seeds.shape == shape and seeds.dtype == dtype:
        return seeds
    try:
        spread = np.broadcast_to(seeds, shape)
    except ValueError:
        raise InvalidValue(f"cotangent must have shape {shape}, not {seeds.shape}") from None
    full = new_array(shape, dtype)
    full[...] = spread
    return full
