"""The algebra of signatures.

Every function is batched over leading axes, and finds the depth from the width of its input.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from streamsig import _native
from streamsig._transforms.algebras import algebra_of, as_rows, cached_algebra
from streamsig._transforms.settings import check_basis
from streamsig._utils.checks import as_integer, as_integer_tuple, checking
from streamsig._utils.memory import new_array
from streamsig._utils.typing import Reals
from streamsig.errors import InvalidValue

__all__ = ["covariance", "exp", "inverse", "log", "product", "shuffle"]


def product(a: ArrayLike, b: ArrayLike, channels: int) -> Reals:
    """Chen's identity: the signature of the path of `a` followed by that of `b`.

    Examples
    --------
    >>> import streamsig as ss
    >>> east, north = ss.signature([[0, 0], [1, 0]], 2), ss.signature([[0, 0], [0, 1]], 2)
    >>> ss.algebra.product(east, north, 2)
    array([1. , 1. , 0.5, 1. , 0. , 0.5])
    """
    a, b = as_rows(a, "a"), as_rows(b, "b")
    if a.shape[-1] != b.shape[-1]:
        raise InvalidValue(f"a has {a.shape[-1]} features, but b has {b.shape[-1]}")
    algebra = algebra_of(a.shape[-1], "a", channels)
    with checking("b"):
        out = new_array(np.broadcast_shapes(a.shape, b.shape), np.result_type(a, b))
    if a.shape != b.shape or a.dtype != b.dtype:
        a, b = (np.ascontiguousarray(np.broadcast_to(f, out.shape), out.dtype) for f in (a, b))
    algebra.product(a, b, out=out)
    return out


def inverse(a: ArrayLike, channels: int) -> Reals:
    """The inverse under `product`: for a signature, that of the path run backwards.

    Examples
    --------
    >>> import streamsig as ss
    >>> ss.algebra.inverse([2.0, 2.0], 1)
    array([-2.,  2.])
    """
    a = as_rows(a, "a")
    return _apply(algebra_of(a.shape[-1], "a", channels).inverse, a, a.shape[-1:])


def log(a: ArrayLike, channels: int, basis: str = "lyndon") -> Reals:
    """The log-signature of a signature, in a basis of `logsignature`.

    A mean of signatures is not itself a signature: only ``"tensor"`` keeps all of its logarithm.

    Examples
    --------
    >>> import streamsig as ss
    >>> ss.algebra.log([1, 1, 0.5, 1, 0, 0.5], 2)
    array([1. , 1. , 0.5])
    """
    a = as_rows(a, "a")
    algebra = algebra_of(a.shape[-1], "a", channels)
    check_basis(basis)
    return _apply(partial(algebra.log, basis=basis), a, (algebra.width(basis),))


def exp(
    l: ArrayLike,  # noqa: E741
    channels: int,
    basis: str = "lyndon",
    *,
    depth: int | None = None,
) -> Reals:
    """The signature of a log-signature.

    With one channel, the Lyndon bases have one column at any depth: then give `depth`.

    Examples
    --------
    >>> import streamsig as ss
    >>> ss.algebra.exp([1, 1, 0.5], 2)
    array([1. , 1. , 0.5, 1. , 0. , 0.5])
    """
    rows = as_rows(l, "l")
    check_basis(basis)
    algebra = algebra_of(rows.shape[-1], "l", channels, basis, depth)
    return _apply(partial(algebra.exp, basis=basis), rows, (algebra.width(None),))


def shuffle(u: Sequence[int], v: Sequence[int]) -> dict[tuple[int, ...], int]:
    """The words whose coefficients add up to ``S(u) S(v)``, each with its multiplicity.

    Examples
    --------
    >>> import streamsig as ss
    >>> ss.algebra.shuffle((0,), (0, 1))
    {(0, 0, 1): 2, (0, 1, 0): 1}
    """
    return _native.shuffle(as_integer_tuple(u, "u"), as_integer_tuple(v, "v"))


def covariance(expected: ArrayLike, channels: int, depth: int) -> Reals:
    """The covariance matrix of the words up to `depth`.

    `expected` is an expected signature of at least twice that depth.

    Examples
    --------
    >>> import streamsig as ss
    >>> expected = ss.expected_signature([[[0], [1]], [[0], [5]]], 2)
    >>> ss.algebra.covariance(expected, 1, 1)
    array([[4.]])
    """
    rows, depth = as_rows(expected, "expected"), as_integer(depth, "depth", 1)
    channels = as_integer(channels, "channels", 1)
    algebra_of(rows.shape[-1], "expected", channels)
    algebra, size = cached_algebra(channels, 2 * depth), cached_algebra(channels, depth).width(None)
    if rows.shape[-1] < algebra.width(None):
        raise InvalidValue(
            f"expected has {rows.shape[-1]} features, but a covariance at depth {depth} needs an "
            f"expected signature of depth {2 * depth}, which has {algebra.width(None)}"
        )
    needed = np.ascontiguousarray(rows[..., : algebra.width(None)])
    return _apply(algebra.covariance, needed, (size, size))


def _apply(operation: Callable[..., None], rows: Reals, shape: tuple[int, ...]) -> Reals:
    out = new_array((*rows.shape[:-1], *shape), rows.dtype)
    operation(rows, out=out)
    return out
