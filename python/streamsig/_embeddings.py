"""Embeddings: changes of a stream's points that the engine makes on the way to its signature."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar, TypeAlias

import numpy as np

from streamsig import _native
from streamsig._checks import as_integer

Names: TypeAlias = tuple[str, ...]
NativeChain: TypeAlias = tuple[tuple[str, Any], ...]


@dataclass(frozen=True)
class Embedding:
    """The base of all embeddings: small immutable values that compare, print and pickle."""

    shorthand: ClassVar[str]
    # The name of the channel that it puts in front, if it adds one.
    _adds: ClassVar[str | None] = None

    def _option(self, names: Names) -> Any:
        """Its setting as the extension takes it, for channels of these names."""
        return None

    def _rename(self, names: Names) -> Names:
        if self._adds is None:
            return names
        added = self._adds
        while added in names:
            added += "_"
        return (added, *names)


@dataclass(frozen=True)
class Time(Embedding):
    """A first channel of the stream's times since its first point, or else 0, 1, 2, ...

    Parameters
    ----------
    normalize : bool
        Scale it to run from 0 to 1. If no time passes, it stays 0.

    Examples
    --------
    >>> import streamsig as ss
    >>> ss.embed([5, 7, 6], ss.Time()).tolist()
    [[0.0, 5.0], [0.5, 7.0], [1.0, 6.0]]
    """

    normalize: bool = True
    shorthand = "time"
    _adds = "time"

    def __post_init__(self) -> None:
        if not isinstance(self.normalize, bool | np.bool_):
            raise TypeError(f"normalize must be True or False, not {self.normalize!r}")
        object.__setattr__(self, "normalize", bool(self.normalize))

    def _option(self, names: Names) -> bool:
        return self.normalize


@dataclass(frozen=True)
class LeadLag(Embedding):
    """All channels as leads, then lagged copies, in ``2n - 1`` points. The leads move first.

    The area between a channel's lead and its lag is half its quadratic variation.

    Parameters
    ----------
    lag : sequence of int or str, optional
        The channels to lag, by number or name as they stand after earlier embeddings.
        By default, all.

    Examples
    --------
    >>> import streamsig as ss
    >>> ss.embed([5, 7], ss.LeadLag()).tolist()
    [[5.0, 5.0], [7.0, 5.0], [7.0, 7.0]]
    """

    lag: Sequence[int | str] | None = None
    shorthand = "lead_lag"

    def __post_init__(self) -> None:
        if self.lag is None:
            return
        several = isinstance(self.lag, Iterable) and not isinstance(self.lag, str)
        items: Iterable[Any] = self.lag if several else [self.lag]
        lag = tuple(str(c) if isinstance(c, str) else as_integer(c, "lag", 0) for c in items)
        if not lag:
            raise ValueError("lag names no channel; pass None to lag all")
        object.__setattr__(self, "lag", lag)

    def _option(self, names: Names) -> tuple[int, ...] | None:
        if self.lag is None:
            return None
        for channel in self.lag:
            if isinstance(channel, str) and channel not in names:
                raise ValueError(f"lag names {channel!r}, but the channels are {list(names)}")
        return tuple(names.index(c) if isinstance(c, str) else c for c in self.lag)

    def _rename(self, names: Names) -> Names:
        lagged = self._option(names) or range(len(names))
        return (*(f"{name}_lead" for name in names), *(f"{names[c]}_lag" for c in lagged))


@dataclass(frozen=True)
class TimeJoined(Embedding):
    """Unscaled time first, moving in turn with the values, in ``2n`` points.

    Examples
    --------
    >>> import streamsig as ss
    >>> ss.embed([5, 7], ss.TimeJoined()).tolist()
    [[0.0, 0.0], [0.0, 5.0], [1.0, 5.0], [1.0, 7.0]]
    """

    shorthand = "time_joined"
    _adds = "time"


@dataclass(frozen=True)
class Axis(Embedding):
    """The axis path: each step moves one channel at a time, in channel order.

    Examples
    --------
    >>> import streamsig as ss
    >>> ss.embed([[0, 0], [2, 3]], ss.Axis()).tolist()
    [[0.0, 0.0], [2.0, 0.0], [2.0, 3.0]]
    """

    shorthand = "axis"


@dataclass(frozen=True)
class Basepoint(Embedding):
    """A zero point in front, which lets the signature see the stream's level.

    Examples
    --------
    >>> import streamsig as ss
    >>> ss.embed([5, 7], ss.Basepoint()).tolist()
    [[0.0], [5.0], [7.0]]
    """

    shorthand = "basepoint"


@dataclass(frozen=True)
class Visibility(Embedding):
    """The invisibility reset: a first channel of ones, then ``(0, last point)`` and the origin.

    Examples
    --------
    >>> import streamsig as ss
    >>> ss.embed([5, 7], ss.Visibility()).tolist()
    [[1.0, 5.0], [1.0, 7.0], [0.0, 7.0], [0.0, 0.0]]
    """

    shorthand = "visibility"
    _adds = "visibility"


@dataclass(frozen=True)
class CumSum(Embedding):
    """Running sums, which turn returns into a path.

    Examples
    --------
    >>> import streamsig as ss
    >>> ss.embed([5, 7], ss.CumSum()).tolist()
    [[5.0], [12.0]]
    """

    shorthand = "cumsum"


Embed: TypeAlias = Embedding | str | Sequence[Embedding | str] | None

_BY_SHORTHAND = {
    kind.shorthand: kind()
    for kind in (Time, LeadLag, TimeJoined, Axis, Basepoint, Visibility, CumSum)
}


def as_chain(embed: Embed) -> tuple[Embedding, ...]:
    """`embed` as a tuple of embeddings."""
    if embed is None:
        return ()
    # A tuple of types, since the compiler of PyTorch 2.6 cannot trace a union.
    return tuple(map(_as_embedding, embed if isinstance(embed, (list, tuple)) else [embed]))


def _as_embedding(item: Any) -> Embedding:
    if isinstance(item, Embedding) and type(item) is not Embedding:
        return item
    if not isinstance(item, str):
        hint = f"; call it, as in {item.__name__}()" if isinstance(item, type) else ""
        raise TypeError(f"embed takes embeddings or their names, not {item!r}{hint}")
    if item not in _BY_SHORTHAND:
        raise ValueError(f"embed has {item!r}, but the embeddings are {list(_BY_SHORTHAND)}")
    return _BY_SHORTHAND[item]


def default_names(channels: int) -> Names:
    return tuple(f"x{channel}" for channel in range(channels))


@lru_cache(maxsize=64)
def resolve(chain: tuple[Embedding, ...], channels: int | Names) -> tuple[NativeChain, Names]:
    """The chain as the extension takes it, and the names of the channels that it gives."""
    count = channels if isinstance(channels, int) else len(channels)
    native: NativeChain = ()
    # The extension refuses a bad or oversized chain before its names are spelled out.
    _native.Embedder(count, native)
    names = default_names(count) if isinstance(channels, int) else channels
    for embedding in chain:
        native += ((embedding.shorthand, embedding._option(names)),)
        _native.Embedder(count, native)
        names = embedding._rename(names)
    return native, names
