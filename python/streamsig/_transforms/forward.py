"""Signatures, log-signatures and expected signatures of streams."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from streamsig import _native
from streamsig._streams.batch import Batch, SameStreams, StreamsLike, as_batch
from streamsig._streams.container import Streams, from_parts, parts_of, replaced
from streamsig._streams.keyed import aligned
from streamsig._streams.parts import Parts
from streamsig._transforms.embeddings import Embed, as_chain, resolve
from streamsig._transforms.settings import NO_EMBEDDING, Settings, Words, cached_plan
from streamsig._utils.arrays import as_floats
from streamsig._utils.memory import new_array
from streamsig._utils.runs import offsets_of
from streamsig._utils.threads import as_jobs
from streamsig._utils.typing import Floats, Reals
from streamsig._windows.rules import Window, plan_rows
from streamsig.errors import InvalidType, InvalidValue


def signature(
    x: StreamsLike,
    depth: int,
    *,
    embed: Embed = (),
    window: Window | None = None,
    words: Words = None,
    n_jobs: int | None = None,
    out: Reals | None = None,
) -> Reals:
    """The signature of each stream, without level 0.

    Parameters
    ----------
    x : array, list of arrays or Streams
        One stream ``(points, channels)`` or ``(points,)``, an array ``(..., points, channels)``,
        or streams of unequal length.
    depth : int
        The length of the longest word.
    embed : embedding, str or a sequence of them
        Applied to each stream or window first, from left to right.
    window : Sliding, Expanding, Blocks, Dyadic, Intervals, Trailing or Fading, optional
        Gives a row for each window, in place of one for each stream.
    words : list of str or of tuples of int, optional
        Only these columns, at a cost that follows the words. Each is a name from `feature_names`,
        such as ``"S(price,size)"``, or the numbers of its channels after embedding.
    n_jobs : int, optional
        The number of threads; by default, every core that the process may use.
        The result does not depend on it.
    out : array, optional
        Where to write, such as a memory map. It must have the result's shape and dtype.
        After an error, its contents are unspecified.

    Returns
    -------
    array of shape (..., features)
        float32 for float32 input, and otherwise float64. Columns follow `words`. With a window,
        an array gives ``(..., windows, features)``, and a list or `Streams` gives flat rows that
        `window_keys` describes.

    Examples
    --------
    >>> import streamsig as ss
    >>> ss.signature([[1, 1], [3, 4], [5, 2], [8, 6]], 2)
    array([ 7. ,  5. , 24.5, 19. , 16. , 12.5])
    """
    if embed is NO_EMBEDDING and window is None and words is None and out is None:
        rows = _native.small_call(x, depth, None, n_jobs, cached_plan)
        if rows is not None:
            return rows
    settings = Settings.of(depth, embed=embed, window=window, words=words)
    return compute_rows(settings, x, n_jobs, out, whole=True)


def logsignature(
    x: StreamsLike,
    depth: int,
    *,
    basis: str = "lyndon",
    embed: Embed = (),
    window: Window | None = None,
    n_jobs: int | None = None,
    out: Reals | None = None,
) -> Reals:
    """The log-signature of each stream: the signature's information in fewer columns.

    Parameters
    ----------
    x, depth, embed, window, n_jobs, out
        As for `signature`.
    basis : {"lyndon", "words", "tensor"}
        The coordinates: of the standard bracketings of the Lyndon words (iisignature's default),
        of the Lyndon words in the tensor logarithm (signatory's), or the whole tensor logarithm.

    Returns
    -------
    array of shape (..., features)
        Columns follow `lyndon_words`, or `words` for the tensor basis.

    Examples
    --------
    >>> import streamsig as ss
    >>> ss.logsignature([[1, 1], [3, 4], [5, 2], [8, 6]], 2)
    array([7. , 5. , 1.5])
    """
    if embed is NO_EMBEDDING and window is None and out is None and basis is not None:
        rows = _native.small_call(x, depth, basis, n_jobs, cached_plan)
        if rows is not None:
            return rows
    settings = Settings.of(depth, log=True, basis=basis, embed=embed, window=window)
    return compute_rows(settings, x, n_jobs, out, whole=True)


def compute_rows(
    settings: Settings,
    x: StreamsLike,
    n_jobs: int | None = None,
    out: Reals | None = None,
    *,
    whole: bool = False,
) -> Reals:
    """The features of each stream or window of `x`, which may be a user's `whole` input."""
    batch = as_batch(x)
    plan = settings.plan_for(batch, whole)
    window, leading = plan_rows(x, batch, settings.window)
    shape = (*leading, plan.width)
    rows = (
        out
        if out is not None and _takes_rows(out, shape, batch.dtype)
        else new_array(shape, batch.dtype, "lower the depth, or pass a memory map as out")
    )
    plan.write(batch, window=window, out=rows, n_jobs=as_jobs(n_jobs))
    if out is None or out is rows:
        return rows
    out[...] = rows
    return out


def _takes_rows(out: object, shape: tuple[int, ...], dtype: np.dtype[Any]) -> bool:
    """Refuses an unfit `out`, and says whether the extension can write straight into it."""
    if not isinstance(out, np.ndarray):
        raise InvalidType(f"out must be a NumPy array, not {type(out).__name__}")
    if out.shape != shape or out.dtype.newbyteorder("=") != dtype:
        raise InvalidValue(
            f"out must have shape {shape} and dtype {dtype}, not {out.shape} and {out.dtype}"
        )
    if not out.flags.writeable:
        raise InvalidValue("out is read-only")
    plain = out.dtype.isnative and not hasattr(out, "mask")
    return plain and out.flags.c_contiguous and out.flags.aligned


def expected_signature(
    x: StreamsLike,
    depth: int,
    *,
    embed: Embed = (),
    weights: ArrayLike | None = None,
    n_jobs: int | None = None,
) -> Reals:
    """The mean of the streams' signatures, found without holding them all.

    Parameters
    ----------
    x, depth, embed, n_jobs
        As for `signature`, but `x` must be a batch.
    weights : array, optional
        One for each stream. They need not add up to 1.

    Returns
    -------
    array of shape (features,)

    Examples
    --------
    >>> import streamsig as ss
    >>> ss.expected_signature([[[0], [1]], [[0], [-1]]], 2)
    array([0. , 0.5])
    """
    batch = as_batch(x)
    plan = Settings.of(depth, embed=embed).plan_for(batch, whole=True)
    total, mean, _ = plan.moments(
        batch, weights=as_weights(x, batch, weights), n_jobs=as_jobs(n_jobs)
    )
    if not total:
        raise InvalidValue("weights are all zero, so there is no mean")
    if np.abs(mean).max() > np.finfo(batch.dtype).max:
        raise InvalidValue("the mean overflows float32; scale the values down, or pass float64")
    return mean.astype(batch.dtype, copy=False)


def as_weights(x: StreamsLike, batch: Batch, weights: ArrayLike | None) -> Floats | None:
    """Checks that `batch` has a mean, and returns its weights."""
    if not batch.shape:
        raise InvalidValue(
            "x is one stream, but an expected signature is a mean over many; pass an array "
            "(streams, points, channels), a list of 2-D streams, or Streams"
        )
    if not all(batch.shape):
        raise InvalidValue("x has no streams, so it has no mean")
    if weights is None:
        return None
    values = as_floats(aligned(x, weights, "weights"), "weights").astype(np.float64, copy=False)
    if values.shape not in (batch.shape, (np.prod(batch.shape),)):
        raise InvalidValue(f"weights must have shape {batch.shape}, not {values.shape}")
    return values


def embed(x: StreamsLike, embed: Embed) -> SameStreams:
    """The points whose signature a transform with this `embed` takes.

    Parameters
    ----------
    x, embed
        As for `signature`.

    Returns
    -------
    array, list of arrays or Streams
        Of the same kind as `x`. `Streams` keep their keys, get the new channel names, and keep
        their times unless points were added.

    Examples
    --------
    >>> import streamsig as ss
    >>> ss.embed([3, 5], ["basepoint", "time"]).tolist()
    [[0.0, 0.0], [0.5, 3.0], [1.0, 5.0]]
    """
    batch = as_batch(x)
    chain, names = resolve(as_chain(embed), batch.names or batch.channels)
    embedder = _native.Embedder(batch.channels, chain)
    if batch.points is not None:
        shape = (*batch.shape, embedder.points(batch.points), len(names))
        embedder.write(batch, out=(points := new_array(shape, batch.dtype)))
        return points
    first, each = embedder.points(1), embedder.points(2) - embedder.points(1)
    offsets = offsets_of(first + each * (np.diff(batch.stream_offsets()) - 1))
    embedder.write(batch, out=(points := new_array((int(offsets[-1]), len(names)), batch.dtype)))
    if not isinstance(x, Streams):
        return list(from_parts(Parts(points, offsets)))
    stamps = parts_of(x).stamps if first == each == 1 else None
    return replaced(x, values=points, offsets=offsets, channels=names, stamps=stamps)
