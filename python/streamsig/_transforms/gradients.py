"""Vector-Jacobian products of the transforms, on NumPy arrays."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from streamsig._streams.batch import Batch, SameStreams, StreamsLike, as_batch
from streamsig._streams.channels import column_names, in_channel_order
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
    plan, weights = Settings.of(depth, embed=embed).plan_for(batch), as_weights(x, batch, weights)
    seeds = as_cotangent(cotangent, (plan.width,), batch.dtype)
    out = room_for(batch)
    plan.mean_vjp(batch, weights=weights, cotangent=seeds, out=out, n_jobs=as_jobs(n_jobs))
    return of_the_kind(x, batch, out)


def compute_gradient(
    settings: Settings, x: StreamsLike, cotangent: ArrayLike, n_jobs: int | None = None
) -> SameStreams:
    """The gradient of ``sum(cotangent * compute_rows(settings, x))``."""
    batch = as_batch(x)
    plan = settings.plan_for(batch)
    window, leading = plan_rows(x, batch, settings.window)
    seeds = as_cotangent(cotangent, (*leading, plan.width), batch.dtype)
    out = room_for(batch)
    plan.vjp(batch, window=window, cotangent=seeds, out=out, n_jobs=as_jobs(n_jobs))
    return of_the_kind(x, batch, out)


def room_for(batch: Batch) -> Reals:
    if isinstance(batch.values, tuple):
        return new_array((sum(map(len, batch.values)), batch.channels), batch.dtype)
    return new_array(batch.values.shape, batch.dtype)


def of_the_kind(x: Any, batch: Batch, values: Reals) -> SameStreams:
    """A value for each of those in `x`, of its kind. Each table of a list keeps its own order."""
    if not isinstance(batch.values, tuple):
        return replaced(x, values=values) if isinstance(x, Streams) else values
    streams = from_parts(Parts(values, batch.stream_offsets()))
    if batch.names is None:
        return list(streams)
    return [
        in_channel_order(own, batch.names, column_names(table) or batch.names, "x", "it had")
        for own, table in zip(streams, x, strict=True)
    ]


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
