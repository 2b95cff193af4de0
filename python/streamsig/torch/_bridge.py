"""Tensors of any device and dtype, on their way to the operators and back."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual

from streamsig._operators.framework import Framework
from streamsig.errors import InvalidType
from streamsig.torch._dispatch import FIRST_DERIVATIVES_ONLY
from streamsig.torch._library import OVERLOADS


class _Torch(Framework[Tensor]):
    def take(self, inputs: dict[str, object]) -> list[Tensor]:
        _first(inputs)
        dtype = torch.float64 if _dtype_of(inputs) == torch.float64 else torch.float32
        return [_take(name, value, dtype) for name, value in inputs.items()]

    def give(self, result: Tensor, inputs: dict[str, object]) -> Tensor:
        dtype, first = _dtype_of(inputs), _first(inputs)
        if dtype != result.dtype and not _autocasts(first.device.type):
            result = result.to(dtype)
        return result if first.is_cpu else result.to(first.device)

    def take_lengths(self, lengths: object) -> Tensor:
        return _on_host(_as_tensor("lengths", lengths, None))

    def broadcast(self, a: Tensor, b: Tensor) -> Sequence[Tensor]:
        if a.shape == b.shape:
            return a, b
        both: Sequence[Tensor] = torch.broadcast_tensors(a, b)  # type: ignore[no-untyped-call]
        return both

    def run(self, kind: str, spelled: str, arguments: Sequence[Tensor | None]) -> Tensor:
        result: Tensor = OVERLOADS[kind](*arguments, spelled)
        return result


TORCH = _Torch()


def _first(inputs: dict[str, object]) -> Tensor:
    name, first = next(iter(inputs.items()))
    if not isinstance(first, Tensor):
        advice = "; pad unequal streams and pass lengths" if isinstance(first, list) else ""
        raise InvalidType(f"{name} must be one tensor, not {type(first).__name__}{advice}")
    return first


def _dtype_of(inputs: dict[str, object]) -> torch.dtype:
    """That of the floating-point tensors together, and float64 if there are none."""
    dtype = None
    for value in inputs.values():
        if isinstance(value, Tensor) and value.is_floating_point():
            dtype = value.dtype if dtype is None else torch.promote_types(dtype, value.dtype)
    return torch.float64 if dtype is None else dtype


def _take(name: str, value: object, dtype: torch.dtype) -> Tensor:
    value = _as_tensor(name, value, dtype)
    if value.is_complex():
        raise InvalidType(f"{name} must hold real numbers; pass each part as a channel of its own")
    # PyTorch would drop the tangent in silence.
    if unpack_dual(value).tangent is not None:  # type: ignore[no-untyped-call]
        raise NotImplementedError(FIRST_DERIVATIVES_ONLY)
    # Moved before it is widened, since some devices have no float64.
    tensor = _on_host(value)
    return tensor if tensor.dtype == dtype else tensor.to(dtype)


def _as_tensor(name: str, value: object, dtype: torch.dtype | None) -> Tensor:
    """`dtype` is for plain numbers, which have none of their own."""
    if not isinstance(value, Tensor):
        # PyTorch would index a pandas object by its labels.
        value = value.to_numpy() if hasattr(value, "to_numpy") else value
        try:
            return torch.tensor(
                value, dtype=None if hasattr(value, "shape") else dtype, device="cpu"
            )
        except (TypeError, ValueError, RuntimeError, OverflowError, LookupError) as error:
            raise InvalidType(f"{name} cannot be read as a tensor: {error}") from error
    if value.is_nested or value.layout != torch.strided:
        raise InvalidType(f"{name} must be a dense tensor; pad unequal streams and pass lengths")
    return value


def _on_host(tensor: Tensor) -> Tensor:
    return tensor if tensor.is_cpu or tensor.is_meta else tensor.cpu()


def _autocasts(device: str) -> bool:
    return torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device)
