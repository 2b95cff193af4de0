"""Each operator and its gradient, registered with PyTorch's dispatcher."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor

from streamsig._operators.base import STREAMS, Operator
from streamsig._operators.catalog import OPERATORS
from streamsig._operators.host import job_for
from streamsig._operators.spelling import parse
from streamsig._utils.threads import thread_count
from streamsig.torch._dispatch import register, second_derivative

_default_threads = cache(partial(thread_count, None))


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

    vjp = register(
        f"{cls.kind}_vjp({declared}, Tensor cotangent, str settings) -> "
        f"({', '.join(['Tensor'] * count)})",
        lambda *given: one_each(given, _run(given[:-2], given[-2], given[-1])),
        lambda *given: one_each(
            given, [value.new_empty(value.shape) for value in given[:count] if value is not None]
        ),
        second_derivative,
    )
    return register(
        f"{cls.kind}({declared}, str settings) -> Tensor",
        lambda *given: _run(given[:-1], None, given[-1])[0],
        fake,
        backward,
    )


OVERLOADS = {kind: _define(cls) for kind, cls in OPERATORS.items()}
