"""Differentiable signatures for JAX.

They are host callbacks with a reverse rule, so `jax.jit`, `jax.grad` and `jax.vmap` work.
Forward-mode and second derivatives are refused.
"""

from functools import partial
from typing import Any

import numpy as np

from streamsig._checks import as_basis
from streamsig._embeddings import Embed, as_chain
from streamsig._extras import needs
from streamsig._padded import PaddedTransform
from streamsig._plans import Words, as_words
from streamsig._windows import Window

with needs("jax"):
    import jax
    import jax.numpy as jnp

__all__ = ["logsignature", "signature"]


def signature(
    x: Any,
    depth: int,
    *,
    embed: Embed = (),
    window: Window | None = None,
    words: Words = None,
    lengths: Any = None,
    n_jobs: int | None = None,
) -> jax.Array:
    """`streamsig.signature` of an array ``(..., points, channels)``, with a gradient.

    Parameters
    ----------
    x, depth, embed, window, words, n_jobs
        As for `streamsig.signature`. Under `jax.jit`, all but `x` must be static.
    lengths : integer array of shape (...), optional
        How many points of each stream are real. Padding is never read and gets a zero gradient,
        and a window that reaches into it gets a row of zeros.

    Examples
    --------
    >>> import jax, streamsig.jax
    >>> jax.grad(lambda x: streamsig.jax.signature(x, 2)[1])(jax.numpy.array([1.0, 9, 4])).tolist()
    [-3.0, 0.0, 3.0]
    """
    chosen = None if words is None else as_words(words)
    return _transform(
        PaddedTransform(depth, as_chain(embed), window, chosen, None, n_jobs), x, lengths
    )


def logsignature(
    x: Any,
    depth: int,
    *,
    basis: str = "lyndon",
    embed: Embed = (),
    window: Window | None = None,
    lengths: Any = None,
    n_jobs: int | None = None,
) -> jax.Array:
    """`streamsig.logsignature` of an array, with a gradient. See `signature`."""
    transform = PaddedTransform(depth, as_chain(embed), window, None, as_basis(basis), n_jobs)
    return _transform(transform, x, lengths)


def _transform(transform: PaddedTransform, x: Any, lengths: Any) -> jax.Array:
    x = jnp.asarray(x)
    if jnp.iscomplexobj(x):
        raise TypeError("x must hold real numbers; pass real and imaginary parts as two channels")
    if not x.ndim:
        raise ValueError("x is one number, but must have shape (..., points, channels)")
    x = x if x.dtype == np.float32 else x.astype(float)
    lengths = None if lengths is None else jnp.asarray(lengths)
    rows: jax.Array = _rows(transform, x[:, None] if x.ndim == 1 else x, lengths)
    return rows


def _on_host(method: Any, shape: tuple[int, ...], x: Any, *others: Any) -> Any:
    def call(*arrays: Any) -> Any:
        return method(*(None if array is None else np.asarray(array) for array in arrays))

    if any(isinstance(array, jax.core.Tracer) for array in (x, *others)):
        result = jax.ShapeDtypeStruct(shape, x.dtype)  # type: ignore[no-untyped-call]
        return jax.pure_callback(call, result, x, *others, vmap_method="broadcast_all")
    # Called directly, errors keep their type.
    return jax.device_put(call(x, *others), may_alias=True)


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _rows(transform: PaddedTransform, x: Any, lengths: Any) -> Any:
    return _on_host(transform.forward, transform.shape(x.shape), x, lengths)


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _gradient(transform: PaddedTransform, x: Any, lengths: Any, cotangent: Any) -> Any:
    return _on_host(transform.backward, x.shape, x, lengths, cotangent)


@_gradient.defjvp
def _refuse(transform: PaddedTransform, primals: Any, tangents: Any) -> Any:
    raise NotImplementedError("streamsig has first derivatives only, not second ones")


_rows.defvjp(
    lambda transform, x, lengths: (_rows(transform, x, lengths), (x, lengths)),
    lambda transform, saved, cotangent: (_gradient(transform, *saved, cotangent), None),
)
