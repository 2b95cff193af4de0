"""Differentiable signatures for PyTorch, on the CPU.

They are custom operators, so `torch.compile`, `torch.vmap` and `torch.func.grad` work.
Second derivatives are refused.
"""

import ast
import inspect
import operator
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from numpy.typing import ArrayLike

from streamsig._stored.state import Stored
from streamsig._time.durations import as_seconds
from streamsig._transforms.embeddings import EMBEDDINGS, Embed
from streamsig._transforms.padded import padded_gradient, padded_rows, rows_shape
from streamsig._transforms.settings import Settings, Words
from streamsig._utils.checks import checking, is_number
from streamsig._utils.extras import needs
from streamsig._utils.threads import as_jobs, thread_count
from streamsig._utils.typing import Reals
from streamsig._windows.rules import WINDOWS, Trailing, Window
from streamsig.errors import InvalidType, InvalidValue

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
    lengths: Tensor | ArrayLike | None = None,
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
    settings = Settings.of(depth, embed=embed, window=window, words=words)
    return _transform(x, lengths, _spell(settings, n_jobs))


def logsignature(
    x: Tensor,
    depth: int,
    *,
    basis: str = "lyndon",
    embed: Embed = (),
    window: Window | None = None,
    lengths: Tensor | ArrayLike | None = None,
    n_jobs: int | None = None,
) -> Tensor:
    """`streamsig.logsignature` of a tensor, with a gradient. See `signature`."""
    settings = Settings.of(depth, log=True, basis=basis, embed=embed, window=window)
    return _transform(x, lengths, _spell(settings, n_jobs))


class _Layer(Stored, torch.nn.Module):
    _stored_state = torch.nn.Module.__getstate__
    _restore_state = torch.nn.Module.__setstate__

    def __init__(self, depth: int, **options: Any) -> None:
        super().__init__()
        transform = logsignature if isinstance(self, LogSignature) else signature
        with checking("an option"):
            inspect.signature(transform).bind(None, depth, **options)
        self.depth, self.options = depth, options

    def extra_repr(self) -> str:
        return ", ".join(f"{k}={v!r}" for k, v in {"depth": self.depth, **self.options}.items())


class Signature(_Layer):
    """A layer that takes signatures: ``Signature(depth, **options)(x, lengths=None)``.

    The options are those of `signature`.
    """

    def forward(self, x: Tensor, lengths: Tensor | ArrayLike | None = None) -> Tensor:
        return signature(x, self.depth, lengths=lengths, **self.options)


class LogSignature(_Layer):
    """A layer that takes log-signatures, with the options of `logsignature`."""

    def forward(self, x: Tensor, lengths: Tensor | ArrayLike | None = None) -> Tensor:
        return logsignature(x, self.depth, lengths=lengths, **self.options)


def _transform(x: Tensor, lengths: Tensor | ArrayLike | None, settings: str) -> Tensor:
    if not isinstance(x, Tensor) or x.is_complex():
        raise InvalidType(
            "x must be one tensor of real numbers; pad unequal streams and pass lengths"
        )
    if x.device.type != "cpu":
        raise InvalidValue(
            f"x is on {x.device}, but streamsig runs on the CPU; pass x.cpu(), and move the "
            "result back with .to(x.device). Gradients flow through both"
        )
    if not x.ndim:
        raise InvalidValue("x is one number, but must have shape (..., points, channels)")
    x = x if x.dtype == torch.float32 else x.double()
    lengths = None if lengths is None else torch.as_tensor(lengths, device="cpu")
    x = x[:, None] if x.ndim == 1 else x
    rows: Tensor = _Rows.apply(x, lengths, settings)  # type: ignore[no-untyped-call]
    return rows


def _spell(settings: Settings, n_jobs: int | None) -> str:
    """The settings as a literal, since an operator takes only tensors and plain values."""
    window = settings.window
    if isinstance(window, Trailing):
        if window.at is not None or not (window.duration is None or is_number(window.duration)):
            raise InvalidValue("tensors have no times, so Trailing takes just a number of steps")
        window = Trailing(as_seconds(window.duration))
    parts: list[Any] = [*settings.embed, *([] if window is None else [window])]
    fields = [(part.kind, [getattr(part, name) for name in part.__match_args__]) for part in parts]
    # Under torch.compile an integer may be symbolic; `index` pins it to its value.
    depth = operator.index(settings.depth)
    return f"{(depth, settings.basis, fields, settings.words, as_jobs(n_jobs))}"


@lru_cache(maxsize=64)
def _parse(spelled: str) -> tuple[Settings, int | None]:
    depth, basis, fields, words, n_jobs = ast.literal_eval(spelled)
    parts: list[Any] = [(EMBEDDINGS | WINDOWS)[kind](*values) for kind, values in fields]
    window = parts.pop() if parts and isinstance(parts[-1], Window) else None
    return Settings(depth, basis, tuple(parts), window, words), n_jobs


def _run(compute: Callable[..., Reals], spelled: str, *tensors: Tensor | None) -> Tensor:
    settings, n_jobs = _parse(spelled)
    if n_jobs is None:
        n_jobs = min(torch.get_num_threads(), thread_count(None))
    arrays = (None if tensor is None else tensor.numpy(force=True) for tensor in tensors)
    return torch.from_numpy(compute(settings, n_jobs, *arrays))


@torch.library.custom_op("streamsig::rows", mutates_args=(), device_types="cpu")
def _rows(x: Tensor, lengths: Tensor | None, settings: str) -> Tensor:
    return _run(padded_rows, settings, x, lengths)


@torch.library.custom_op("streamsig::vjp", mutates_args=(), device_types="cpu")
def _vjp(x: Tensor, lengths: Tensor | None, cotangent: Tensor, settings: str) -> Tensor:
    return _run(padded_gradient, settings, x, lengths, cotangent)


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


_rows.register_fake(
    lambda x, lengths, settings: x.new_empty(rows_shape(_parse(settings)[0], x.shape))
)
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
