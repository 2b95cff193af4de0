"""Differentiable signatures for JAX.

They are host callbacks with a reverse rule, so `jax.jit`, `jax.grad` and `jax.vmap` work.
Forward-mode and second derivatives are refused.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from streamsig._transforms.embeddings import Embed
from streamsig._transforms.padded import padded_gradient, padded_rows, rows_shape
from streamsig._transforms.settings import Settings, Words
from streamsig._utils.extras import needs
from streamsig._utils.typing import Reals
from streamsig._windows.rules import Window
from streamsig.errors import InvalidType, InvalidValue

with needs("jax"):
    import jax
    import jax.numpy as jnp

__all__ = ["logsignature", "signature"]


def signature(
    x: ArrayLike,
    depth: int,
    *,
    embed: Embed = (),
    window: Window | None = None,
    words: Words = None,
    lengths: ArrayLike | None = None,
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
    return _transform(
        Settings.of(depth, embed=embed, window=window, words=words), n_jobs, x, lengths
    )


def logsignature(
    x: ArrayLike,
    depth: int,
    *,
    basis: str = "lyndon",
    embed: Embed = (),
    window: Window | None = None,
    lengths: ArrayLike | None = None,
    n_jobs: int | None = None,
) -> jax.Array:
    """`streamsig.logsignature` of an array, with a gradient. See `signature`."""
    settings = Settings.of(depth, log=True, basis=basis, embed=embed, window=window)
    return _transform(settings, n_jobs, x, lengths)


def _transform(settings: Settings, n_jobs: int | None, x: Any, lengths: Any) -> jax.Array:
    x = jnp.asarray(x)
    if jnp.iscomplexobj(x):
        raise InvalidType("x must hold real numbers; pass real and imaginary parts as two channels")
    if not x.ndim:
        raise InvalidValue("x is one number, but must have shape (..., points, channels)")
    x = x if x.dtype == np.float32 else x.astype(float)
    lengths = None if lengths is None else jnp.asarray(lengths)
    rows: jax.Array = _rows(settings, n_jobs, x[:, None] if x.ndim == 1 else x, lengths)
    return rows


def _on_host(method: Callable[..., Reals], shape: tuple[int, ...], x: Any, *others: Any) -> Any:
    def call(*arrays: Any) -> Any:
        return method(*(None if array is None else np.asarray(array) for array in arrays))

    if any(isinstance(array, jax.core.Tracer) for array in (x, *others)):
        result = jax.ShapeDtypeStruct(shape, x.dtype)  # type: ignore[no-untyped-call]
        return jax.pure_callback(call, result, x, *others, vmap_method="broadcast_all")
    # Called directly, errors keep their type.
    return jax.device_put(call(x, *others), may_alias=True)


@partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _rows(settings: Settings, n_jobs: int | None, x: Any, lengths: Any) -> Any:
    return _on_host(
        partial(padded_rows, settings, n_jobs), rows_shape(settings, x.shape), x, lengths
    )


@partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _gradient(settings: Settings, n_jobs: int | None, x: Any, lengths: Any, cotangent: Any) -> Any:
    return _on_host(partial(padded_gradient, settings, n_jobs), x.shape, x, lengths, cotangent)


@_gradient.defjvp
def _refuse(settings: Settings, n_jobs: int | None, primals: Any, tangents: Any) -> Any:
    raise NotImplementedError("streamsig has first derivatives only, not second ones")


_rows.defvjp(
    lambda settings, n_jobs, x, lengths: (_rows(settings, n_jobs, x, lengths), (x, lengths)),
    lambda settings, n_jobs, saved, cotangent: (
        _gradient(settings, n_jobs, *saved, cotangent),
        None,
    ),
)
