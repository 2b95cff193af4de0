"""Each operator and its gradient, registered with PyTorch's dispatcher."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NoReturn

import torch
from torch import Tensor

from streamsig._operators.base import STREAMS, Operator
from streamsig._operators.catalog import OPERATORS
from streamsig._operators.host import job_for
from streamsig._operators.spelling import parse
from streamsig._utils.threads import thread_count

FIRST_DERIVATIVES_ONLY = "streamsig has first derivatives only, in reverse mode"

_LIBRARY = torch.library.Library("streamsig", "DEF")  # type: ignore[no-untyped-call]
_default_threads = cache(partial(thread_count, None))


def _register(
    schema: str,
    kernel: Callable[..., object],
    fake: Callable[..., object],
    backward: Callable[..., object],
) -> Any:
    """An operator whose arguments are tensors or None, with shared leading axes, and then text."""
    name = _LIBRARY.define(schema)  # type: ignore[no-untyped-call]
    overload = getattr(torch.ops.streamsig, name).default
    _LIBRARY.impl(name, kernel, "CPU")  # type: ignore[no-untyped-call]
    torch.library.register_fake(overload, fake, lib=_LIBRARY)
    torch.library.register_autograd(overload, backward, setup_context=_save, lib=_LIBRARY)

    def vmap(info: Any, axes: Sequence[int | None], *arguments: object) -> tuple[object, int]:
        return overload(*map(partial(_leading, info.batch_size), arguments, axes)), 0

    # torch.func cannot use a registered gradient, and torch.export drops that of a Function.
    # So the operator has the one, and turns into the other under a transform.
    methods: dict[str, Callable[..., object]] = {
        "forward": lambda *arguments: overload(*arguments),
        "setup_context": _save,
        "backward": backward,
        "jvp": _refuse,
        "vmap": vmap,
    }
    members = {key: staticmethod(method) for key, method in methods.items()}
    function: Any = type(name, (torch.autograd.Function,), members)
    _LIBRARY.impl(name, function.apply, "FuncTorchDynamicLayerFrontMode")  # type: ignore[no-untyped-call]
    return overload


def _save(ctx: Any, inputs: tuple[Any, ...], output: object) -> None:
    *tensors, ctx.spelled = inputs
    ctx.save_for_backward(*tensors)


def _leading(size: int, value: object, axis: int | None) -> object:
    if not isinstance(value, Tensor):
        return value
    return value.expand(size, *value.shape) if axis is None else value.movedim(axis, 0)


def _refuse(*_: object) -> NoReturn:
    raise NotImplementedError(FIRST_DERIVATIVES_ONLY)


def _second_derivative(ctx: Any, *cotangents: Tensor) -> tuple[Tensor | None, ...]:
    """Refuses only when it is run, and needed: a compiler traces it for any graph's gradient."""
    zero = sum(_zero_or_refuse(cotangent, "").sum() for cotangent in cotangents)
    needed = zip(ctx.saved_tensors, ctx.needs_input_grad, strict=False)
    return *(torch.zeros_like(saved) + zero if need else None for saved, need in needed), None


_zero_or_refuse = _register(
    "second_derivative(Tensor cotangent, str settings) -> Tensor",
    lambda cotangent, _: _refuse() if cotangent.any() else cotangent.new_zeros(cotangent.shape),
    lambda cotangent, _: cotangent.new_empty(cotangent.shape),
    _second_derivative,
)


def _run(tensors: Sequence[Tensor | None], cotangent: Tensor | None, spelled: str) -> list[Tensor]:
    arrays = [None if tensor is None else tensor.numpy(force=True) for tensor in tensors]
    job = job_for(spelled, tuple([None if array is None else array.shape for array in arrays]))
    seeds = None if cotangent is None else cotangent.numpy(force=True)
    results = job.run(arrays, seeds, min(torch.get_num_threads(), _default_threads()))
    return list(map(torch.from_numpy, results))


def _define(cls: type[Operator]) -> Any:
    first, *others = names = list(cls.inputs)
    others += [f"{name}_lengths" for name, item in cls.inputs.items() if item == STREAMS]
    declared = ", ".join([f"Tensor {first}", *(f"Tensor? {name}" for name in others)])
    count, no_gradients = len(names), (None,) * (len(others) + 2 - len(names))

    def one_each(arguments: Sequence[Any], gradients: list[Tensor]) -> object:
        """An input that is None gets an empty gradient, with the leading axes that vmap needs."""
        if count == 1:
            return gradients[0]
        found, x = iter(gradients), arguments[0]
        return tuple(
            x.new_empty((*x.shape, 0)) if value is None else next(found)
            for value in arguments[:count]
        )

    def fake(*arguments: Any) -> Any:
        shapes = [None if tensor is None else tuple(tensor.shape) for tensor in arguments[:-1]]
        return arguments[0].new_empty(parse(arguments[-1])[0].shape(shapes))

    def backward(ctx: Any, cotangent: Tensor) -> tuple[Tensor | None, ...]:
        saved = ctx.saved_tensors
        found = vjp(*saved, cotangent, ctx.spelled)
        if count == 1:
            return found, *no_gradients
        pairs = zip(saved, found, strict=False)
        return *(None if value is None else gradient for value, gradient in pairs), *no_gradients

    vjp = _register(
        f"{cls.kind}_vjp({declared}, Tensor cotangent, str settings) -> "
        f"({', '.join(['Tensor'] * count)})",
        lambda *given: one_each(given, _run(given[:-2], given[-2], given[-1])),
        lambda *given: one_each(
            given, [value.new_empty(value.shape) for value in given[:count] if value is not None]
        ),
        _second_derivative,
    )
    return _register(
        f"{cls.kind}({declared}, str settings) -> Tensor",
        lambda *given: _run(given[:-1], None, given[-1])[0],
        fake,
        backward,
    )


OVERLOADS = {kind: _define(cls) for kind, cls in OPERATORS.items()}
