"""The one value that says which kernel to compute."""

import sys
from functools import lru_cache
from typing import NamedTuple

from streamsig import _native
from streamsig._streams.channels import channel_count
from streamsig._transforms.embeddings import Embed, Embedding, as_chain, resolve
from streamsig._utils.checks import as_flag, as_integer, is_number
from streamsig._utils.typing import Channels
from streamsig.errors import InvalidType, InvalidValue

TOLERANCE = 1e-6

_cached_kernel = lru_cache(maxsize=8)(_native.Kernel)


class KernelSettings(NamedTuple):
    """Build it with `of`, which checks the types. The extension checks the ranges."""

    embed: tuple[Embedding, ...]
    bandwidth: float | None
    depth: int | None
    normalize: bool
    tolerance: float

    @staticmethod
    def of(
        embed: Embed = (),
        bandwidth: float | None = None,
        depth: int | None = None,
        normalize: bool = False,
        tolerance: float = TOLERANCE,
    ) -> "KernelSettings":
        return KernelSettings(
            as_chain(embed),
            None if bandwidth is None else _as_number(bandwidth, "bandwidth"),
            None if depth is None else as_integer(depth, "depth", 1),
            as_flag(normalize, "normalize"),
            _as_number(tolerance, "tolerance"),
        )

    def plan(self, channels: Channels) -> _native.Kernel:
        """The extension's kernel of streams with these channels. It is built once."""
        chain = resolve(self.embed, channels)[0]
        return _cached_kernel(channel_count(channels), chain, *self[1:])


def _as_number(value: float, name: str) -> float:
    if not is_number(value):
        raise InvalidType(f"{name} must be a number, not {value!r}")
    if not -sys.float_info.max <= value <= sys.float_info.max:
        raise InvalidValue(f"{name} must be finite, not {value}")
    return float(value)
