"""Making a function of tensors into an operator that every part of PyTorch knows."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn, TypeAlias

import torch
from torch import DispatchKey, DispatchKeySet, Tensor

Method: TypeAlias = Callable[..., object]

FIRST_DERIVATIVES_ONLY = "streamsig has first derivatives only, in reverse mode"

_LIBRARY: Any = torch.library.Library("streamsig", "DEF")  # type: ignore[no-untyped-call]


def register(schema: str, kernel: Method, fake: Method, backward: Method) -> Any:
    """An operator whose arguments are tensors or None, with shared leading axes, and then text."""
    name = _LIBRARY.define(schema)
    overload = getattr(torch.ops.streamsig, name).default
    _LIBRARY.impl(name, kernel, "CPU")
    torch.library.register_fake(overload, fake, lib=_LIBRARY)
    torch.library.register_autograd(overload, backward, setup_context=_save, lib=_LIBRARY)
    _add_transforms(name, overload, backward)
    # From PyTorch 2.9 on.
    if hasattr(torch.library, "get_kernel"):
        _add_shortcut(name, overload, kernel, backward)
    return overload


def _add_transforms(name: str, overload: Method, backward: Method) -> None:
    """`torch.func` cannot use a registered gradient, and `torch.export` drops that of a Function.

    So the operator has the one, and turns into the other under a transform.
    """

    def vmap(info: Any, axes: Sequence[int | None], *arguments: object) -> tuple[object, int]:
        return overload(*map(partial(_leading, info.batch_size), arguments, axes)), 0

    def forward(*arguments: object) -> object:
        return overload(*arguments)

    apply = _function(
        name, forward=forward, setup_context=_save, backward=backward, jvp=_refuse, vmap=vmap
    )
    _LIBRARY.impl(name, apply, "FuncTorchDynamicLayerFrontMode")


def _add_shortcut(name: str, overload: Any, kernel: Method, backward: Method) -> None:
    """Ordinary tensors skip a second pass through the dispatcher, a fifth of a small call."""
    general = torch.library.get_kernel(overload, "AutogradCPU")
    ordinary = DispatchKeySet(DispatchKey.CPU).add(DispatchKey.AutogradCPU).raw_repr()

    def forward(ctx: Any, *arguments: object) -> object:
        _save(ctx, arguments, None)
        return kernel(*arguments)

    apply = _function(name, forward=forward, backward=backward, jvp=_refuse)

    def autograd(keys: DispatchKeySet, *arguments: object) -> object:
        if keys.raw_repr() != ordinary:
            return general.call_boxed(keys, *arguments)
        return apply(*arguments) if torch.is_grad_enabled() else kernel(*arguments)

    _LIBRARY.impl(name, autograd, "AutogradCPU", with_keyset=True)


def _function(name: str, **methods: Method) -> Method:
    members = {key: staticmethod(method) for key, method in methods.items()}
    function: Any = type(name, (torch.autograd.Function,), members)
    apply: Method = function.apply
    return apply


def _save(ctx: Any, inputs: tuple[Any, ...], output: object) -> None:
    *tensors, ctx.spelled = inputs
    ctx.save_for_backward(*tensors)


def _leading(size: int, value: object, axis: int | None) -> object:
    if not isinstance(value, Tensor):
        return value
    return value.expand(size, *value.shape) if axis is None else value.movedim(axis, 0)


def _refuse(*_: object) -> NoReturn:
    raise NotImplementedError(FIRST_DERIVATIVES_ONLY)


def second_derivative(ctx: Any, *cotangents: Tensor) -> tuple[Tensor | None, ...]:
    """Refuses only when it is run, and needed: a compiler traces it for any graph's gradient."""
    zero = sum(_zero_or_refuse(cotangent, "").sum() for cotangent in cotangents)
    needed = zip(ctx.saved_tensors, ctx.needs_input_grad, strict=False)
    return *(torch.zeros_like(saved) + zero if need else None for saved, need in needed), None


_zero_or_refuse = register(
    "second_derivative(Tensor cotangent, str settings) -> Tensor",
    lambda cotangent, _: _refuse() if cotangent.any() else cotangent.new_zeros(cotangent.shape),
    lambda cotangent, _: cotangent.new_empty(cotangent.shape),
    second_derivative,
)
