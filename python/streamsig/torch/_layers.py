"""The transforms as layers."""

import inspect
from typing import Any

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from streamsig._stored.state import Stored
from streamsig._transforms.settings import Settings
from streamsig._utils.checks import as_integer, checking
from streamsig.errors import InvalidValue
from streamsig.torch._functions import logsignature, signature


class _Layer(Stored, torch.nn.Module):
    _stored_state = torch.nn.Module.__getstate__
    _restore_state = torch.nn.Module.__setstate__

    channels: int | None = None
    out_features: int | None = None

    def __init__(self, depth: int, *, channels: int | None = None, **options: Any) -> None:
        super().__init__()
        is_log = isinstance(self, LogSignature)
        with checking("an option"):
            inspect.signature(logsignature if is_log else signature).bind(None, depth, **options)
        if per_call := sorted(options.keys() & {"lengths", "initial"}):
            raise InvalidValue(f"{per_call[0]} belongs to a batch, so pass it with x in each call")
        self.depth, self.options = depth, options
        chosen = {name: value for name, value in options.items() if name != "n_jobs"}
        settings = Settings.of(depth, log=is_log, **chosen)
        if channels is not None:
            self.channels = as_integer(channels, "channels", 1)
            self.out_features = settings.plan(self.channels).width

    def extra_repr(self) -> str:
        given = {} if self.channels is None else {"channels": self.channels}
        shown = {"depth": self.depth, **given, **self.options}
        return ", ".join(f"{name}={value!r}" for name, value in shown.items())

    def _check_channels(self, x: Tensor) -> None:
        if self.channels is None or not isinstance(x, Tensor):
            return
        if (x.shape[-1] if x.ndim > 1 else 1) != self.channels:
            raise InvalidValue(
                f"x has shape {tuple(x.shape)}, but this layer takes (..., points, {self.channels})"
            )


class Signature(_Layer):
    """A layer: ``Signature(depth, channels=None, **options)(x, lengths=None, initial=None)``.

    The options are those of `signature`. Given the `channels` of `x`, the layer checks them, and
    `out_features` is the width of a row.

    Examples
    --------
    >>> import streamsig.torch
    >>> streamsig.torch.Signature(3, channels=2, embed="time").out_features
    39
    """

    def forward(
        self, x: Tensor, lengths: Tensor | ArrayLike | None = None, initial: Tensor | None = None
    ) -> Tensor:
        self._check_channels(x)
        return signature(x, self.depth, lengths=lengths, initial=initial, **self.options)


class LogSignature(_Layer):
    """A layer like `Signature`, with the options of `logsignature`."""

    def forward(
        self, x: Tensor, lengths: Tensor | ArrayLike | None = None, initial: Tensor | None = None
    ) -> Tensor:
        self._check_channels(x)
        return logsignature(x, self.depth, lengths=lengths, initial=initial, **self.options)
