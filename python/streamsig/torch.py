"""Differentiable signatures for PyTorch, on the CPU.

They are custom operators, so `torch.compile`, `torch.vmap` and `torch.func.grad` work.
Second derivatives are refused.
"""

import ast
import inspect
import operator
from functools import lru_cache
from typing import Any

from streamsig._checks import as_basis, as_integer, as_seconds, is_number
from streamsig._embeddings import Embed, Embedding, as_chain
from streamsig._extras import needs
from streamsig._padded import PaddedTransform
from streamsig._plans import Words, as_words
from streamsig._threads import as_jobs, thread_count
from streamsig._windows import Trailing, Window, as_window

with needs("torch"):
    import torch
    from torch import Tensor

__all__ = ["LogSignature", "Signature", "logsignature", "signature"]


def signature(
    x: Tensor,
    depth: int,
    *,
    embed: Embed = (),
    window: Window | None = None,
    words: Words = None,
    lengths: Any = None,
    n_jobs: int | None = None,
) -> Tensor:
    """`streamsig.signature` of a tensor ``(..., points, channels)``, with a gradient.

    Parameters
    ----------
    x, depth, embed, window, words
        As for `streamsig.signature`.
    lengths : integer tensor of shape (...), optional
        How many points of each stream are real. Padding is never read and gets a zero gradient,
        and a window that reaches into it gets a row of zeros.
    n_jobs : int, optional
        By default, at most ``torch.get_num_threads()``.

    Examples
    --------
    >>> import torch, streamsig.torch
    >>> x = torch.tensor([1.0, 9.0, 4.0], requires_grad=True)
    >>> streamsig.torch.signature(x, 2)[1].backward()
    >>> x.grad
    tensor([-3.,  0.,  3.])
    """
    return _transform(x, lengths, _spell(depth, embed, window, words, None, n_jobs))


def logsignature(
    x: Tensor,
    depth: int,
    *,
    basis: str = "lyndon",
    embed: Embed = (),
    window: Window | None = None,
    lengths: Any = None,
    n_jobs: int | None = None,
) -> Tensor:
    """`streamsig.logsignature` of a tensor, with a gradient. See `signature`."""
    return _transform(x, lengths, _spell(depth, embed, window, None, as_basis(basis), n_jobs))


class _Layer(torch.nn.Module):
    def __init__(self, depth: int, **options: Any) -> None:
        super().__init__()
        transform = logsignature if isinstance(self, LogSignature) else signature
        inspect.signature(transform).bind(None, depth, **options)  # refuses unknown options
        self.depth, self.options = depth, options

    def extra_repr(self) -> str:
        return ", ".join(f"{k}={v!r}" for k, v in {"depth": self.depth, **self.options}.items())


class Signature(_Layer):
    """A layer that takes signatures: ``Signature(depth, **options)(x, lengths=None)``.

    The options are those of `signature`.
    """

    def forward(self, x: Tensor, lengths: Any = None) -> Tensor:
        return signature(x, self.depth, lengths=lengths, **self.options)


class LogSignature(_Layer):
    """A layer that takes log-signatures, with the options of `logsignature`."""

    def forward(self, x: Tensor, lengths: Any = None) -> Tensor:
        return logsignature(x, self.depth, lengths=lengths, **self.options)


def _transform(x: Tensor, lengths: Any, settings: str) -> Tensor:
    if not isinstance(x, Tensor) or x.is_complex():
        raise TypeError(
            "x must be one tensor of real numbers; pad unequal streams and pass lengths"
        )
    if x.device.type != "cpu":
        raise ValueError(
            f"x is on {x.device}, but streamsig runs on the CPU; pass x.cpu(), and move the "
            "result back with .to(x.device). Gradients flow through both"
        )
    if not x.ndim:
        raise ValueError("x is one number, but must have shape (..., points, channels)")
    x = x if x.dtype == torch.float32 else x.double()
    lengths = None if lengths is None else torch.as_tensor(lengths, device="cpu")
    x = x[:, None] if x.ndim == 1 else x
    rows: Tensor = _Rows.apply(x, lengths, settings)  # type: ignore[no-untyped-call]
    return rows


def _spell(depth: int, embed: Embed, window: Any, words: Words, basis: Any, n_jobs: Any) -> str:
    """The settings as a literal, since an operator takes only tensors and plain values."""
    if isinstance(window, Trailing):
        if window.at is not None or not (window.duration is None or is_number(window.duration)):
            raise ValueError("tensors have no times, so Trailing takes just a number of steps")
        window = Trailing(as_seconds(window.duration))
    parts: list[Any] = [*as_chain(embed), *([] if window is None else [as_window(window)])]
    fields = [(type(p).__name__, [getattr(p, name) for name in p.__match_args__]) for p in parts]
    chosen = None if words is None else as_words(words)
    # Under torch.compile an integer may be symbolic; `index` pins it to its value.
    depth = operator.index(as_integer(depth, "depth", 1))
    return f"{(depth, fields, chosen, basis, as_jobs(n_jobs))}"


@lru_cache(maxsize=64)
def _parse(settings: str) -> PaddedTransform:
    depth, fields, words, basis, n_jobs = ast.literal_eval(settings)
    kinds = {kind.__name__: kind for kind in Embedding.__subclasses__() + Window.__subclasses__()}
    parts: list[Any] = [kinds[name](*values) for name, values in fields]
    window = parts.pop() if parts and isinstance(parts[-1], Window) else None
    return PaddedTransform(depth, tuple(parts), window, words, basis, n_jobs)


def _run(method: Any, settings: str, *tensors: Tensor | None) -> Tensor:
    transform = _parse(settings)
    if transform.n_jobs is None:
        transform = transform._replace(n_jobs=min(torch.get_num_threads(), thread_count(None)))
    arrays = (None if tensor is None else tensor.numpy(force=True) for tensor in tensors)
    return torch.from_numpy(method(transform, *arrays))


@torch.library.custom_op("streamsig::rows", mutates_args=(), device_types="cpu")
def _rows(x: Tensor, lengths: Tensor | None, settings: str) -> Tensor:
    return _run(PaddedTransform.forward, settings, x, lengths)


@torch.library.custom_op("streamsig::vjp", mutates_args=(), device_types="cpu")
def _vjp(x: Tensor, lengths: Tensor | None, cotangent: Tensor, settings: str) -> Tensor:
    return _run(PaddedTransform.backward, settings, x, lengths, cotangent)


def _over_leading_axis(operator: Any) -> Any:
    def rule(info: Any, axes: tuple[int | None, ...], *arguments: Any) -> tuple[Tensor, int]:
        def lead(value: Any, axis: int | None) -> Any:
            if not isinstance(value, Tensor):
                return value
            return (
                value.expand(info.batch_size, *value.shape)
                if axis is None
                else value.movedim(axis, 0)
            )

        return operator(*map(lead, arguments, axes)), 0

    return rule


_rows.register_fake(lambda x, lengths, settings: x.new_empty(_parse(settings).shape(x.shape)))
_vjp.register_fake(lambda x, lengths, cotangent, settings: x.new_empty(x.shape))
_rows.register_vmap(_over_leading_axis(_rows))
_vjp.register_vmap(_over_leading_axis(_vjp))


class _Rows(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(x: Tensor, lengths: Tensor | None, settings: str) -> Any:
        return _rows(x, lengths, settings)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.save_for_backward(*inputs[:2])
        ctx.settings = inputs[2]

    @staticmethod
    def backward(ctx: Any, cotangent: Tensor) -> Any:
        inputs = (*ctx.saved_tensors, cotangent, ctx.settings)
        if not torch.is_grad_enabled():
            return _vjp(*inputs), None, None
        return _Gradient.apply(*inputs), None, None  # type: ignore[no-untyped-call]


class _Gradient(torch.autograd.Function):
    """Keeps the gradient in the graph, so that a second derivative raises and is never just 0."""

    generate_vmap_rule = True

    @staticmethod
    def forward(x: Tensor, lengths: Tensor | None, cotangent: Tensor, settings: str) -> Any:
        return _vjp(x, lengths, cotangent, settings)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        pass

    @staticmethod
    def backward(ctx: Any, cotangent: Tensor) -> Any:
        raise NotImplementedError("streamsig has first derivatives only, not second ones")
