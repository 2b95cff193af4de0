"""The operators as JAX functions: dtypes, the reverse rule, and the call from XLA."""

import atexit
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from streamsig import _native
from streamsig._operators.framework import Framework
from streamsig._operators.host import job_for
from streamsig._operators.spelling import parse
from streamsig._utils.checks import checking
from streamsig._utils.typing import Array, Reals
from streamsig.errors import InvalidType

Arguments: TypeAlias = tuple[jax.Array | None, ...]

_TARGET = "streamsig"
jax.ffi.register_ffi_target(_TARGET, jax.ffi.pycapsule(_native.xla_handler()), platform="cpu")  # type: ignore[no-untyped-call]
atexit.register(_native.xla_close)


class _Jax(Framework[jax.Array]):
    def take(self, inputs: dict[str, object]) -> list[jax.Array]:
        arrays = _as_arrays(inputs)
        dtype = jnp.promote_types(_dtype_of(arrays), np.float32)
        return [array.astype(dtype) for array in arrays]

    def give(self, result: jax.Array, inputs: dict[str, object]) -> jax.Array:
        return result.astype(_dtype_of(_as_arrays(inputs)))

    def take_lengths(self, lengths: object) -> jax.Array:
        [counts] = _as_arrays({"lengths": lengths})
        if counts.size and not jnp.issubdtype(counts.dtype, np.integer):
            raise InvalidType(f"lengths must hold integers, but holds {counts.dtype}")
        return counts.astype(int)

    def broadcast(self, a: jax.Array, b: jax.Array) -> Sequence[jax.Array]:
        return jnp.broadcast_arrays(a, b)

    def run(self, kind: str, spelled: str, arguments: Sequence[jax.Array | None]) -> jax.Array:
        given = [array for array in arguments if array is not None]
        if _are_at_hand(given):
            return _evaluate(spelled, tuple(arguments), None)[0]
        alike = (None if array is None else _varying_as(array, given) for array in arguments)
        result: jax.Array = _value(spelled, tuple(alike))
        return result


JAX = _Jax()


def _as_arrays(inputs: dict[str, object]) -> list[jax.Array]:
    arrays = []
    for name, value in inputs.items():
        with checking(name):
            arrays.append(value if isinstance(value, jax.Array) else jnp.asarray(value))
        if jnp.iscomplexobj(arrays[-1]):
            raise InvalidType(f"{name} must hold real numbers; pass each part as its own channel")
    return arrays


def _dtype_of(arrays: Sequence[jax.Array]) -> np.dtype[Any]:
    dtype: np.dtype[Any] = jnp.result_type(*arrays, float)
    return dtype


def _are_at_hand(arrays: Sequence[jax.Array]) -> bool:
    return not any(isinstance(x, jax.core.Tracer) or len(x.devices()) > 1 for x in arrays)


def _varying_as(array: jax.Array, others: Sequence[jax.Array]) -> jax.Array:
    """Under `shard_map`, marks an array as differing between the same devices as the others."""
    for other in others:
        if other is not array:
            array += jnp.zeros_like(other, array.dtype, shape=())
    return array


@dataclass(frozen=True)
class _OnHost:
    """Takes the arguments that are not None, and then any cotangent, with any leading axes."""

    spelled: str
    given: tuple[bool, ...]

    def __call__(self, arrays: Sequence[Array | jax.Array]) -> list[Reals]:
        rest = map(np.asarray, arrays)
        arguments = [next(rest) if is_given else None for is_given in self.given]
        shapes = tuple(None if array is None else array.shape for array in arguments)
        return job_for(self.spelled, shapes).run(arguments, next(rest, None), None)


def _evaluate(spelled: str, arguments: Arguments, cotangent: jax.Array | None) -> list[jax.Array]:
    """The result or, for a cotangent, the gradient of each input that is not None."""
    on_host = _OnHost(spelled, tuple(array is not None for array in arguments))
    arrays = [array for array in (*arguments, cotangent) if array is not None]
    if _are_at_hand(arrays):
        # Called directly, nothing is compiled and errors keep their type.
        device = arrays[0].device if arrays[0].committed else None
        return [jax.device_put(result, device, may_alias=True) for result in on_host(arrays)]

    job = job_for(spelled, tuple(None if x is None else x.shape for x in arguments))
    inputs = [array for array in job.operator.split(arguments)[0] if array is not None]
    shapes = [job.shape] if cotangent is None else [array.shape for array in inputs]
    results = [jax.ShapeDtypeStruct(shape, inputs[0].dtype) for shape in shapes]  # type: ignore[no-untyped-call]
    backward = cotangent is not None
    # The native operator is built for the width of the last axis.
    key = f"{spelled} {inputs[0].shape[-1]} {on_host.given} {backward}"
    _native.xla_register(
        key, native=job.native, backward=backward, n_jobs=job.n_jobs, callback=on_host
    )
    found = jax.lax.platform_dependent(
        *arrays,
        cpu=partial(jax.ffi.ffi_call(_TARGET, results, vmap_method="broadcast_all"), key=key),
        default=partial(_from_another_device, on_host, results),
    )
    if not backward:
        return [_varying_as(found[0], arrays[:1])]
    # A gradient must be sharded as its input is. XLA drops the sum.
    return [result + jnp.zeros_like(own) for result, own in zip(found, inputs, strict=True)]


def _from_another_device(
    on_host: _OnHost, results: list[jax.ShapeDtypeStruct], *arrays: jax.Array
) -> list[jax.Array]:
    found: list[jax.Array] = jax.pure_callback(
        on_host, results, arrays, vmap_method="broadcast_all"
    )
    return found


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _value(spelled: str, arguments: Arguments) -> jax.Array:
    return _evaluate(spelled, arguments, None)[0]


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _gradients(spelled: str, arguments: Arguments, cotangent: jax.Array) -> list[jax.Array]:
    return _evaluate(spelled, arguments, cotangent)


@_gradients.defjvp
def _refuse(*_: object) -> NoReturn:
    raise NotImplementedError("streamsig has first derivatives only, in reverse mode")


def _backward(spelled: str, arguments: Arguments, cotangent: jax.Array) -> tuple[Arguments]:
    found = iter(_gradients(spelled, arguments, cotangent))
    values = parse(spelled)[0].split(arguments)[0]
    gradients = [None if value is None else next(found) for value in values]
    return ((*gradients, *[None] * (len(arguments) - len(values))),)


_value.defvjp(lambda spelled, arguments: (_value(spelled, arguments), arguments), _backward)
