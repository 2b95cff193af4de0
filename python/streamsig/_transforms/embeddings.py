"""Embeddings: changes of a stream's points that the engine makes on the way to its signature."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar, TypeAlias

from streamsig import _native
from streamsig._stored.state import Stored
from streamsig._streams.batch import Batch
from streamsig._streams.channels import channel_count, channel_names
from streamsig._time.stamps import Clock, check_clocks
from streamsig._utils.checks import as_flag, as_integer, is_several
from streamsig._utils.memory import check_memory
from streamsig._utils.typing import Channels, Names
from streamsig.errors import InvalidType, InvalidValue, TooLarge

_LONGEST_CHAIN = 64
_BYTES_PER_CHANNEL = 400


@dataclass(frozen=True)
class Embedding(Stored):
    """The base of all embeddings: small immutable values that compare, print and pickle."""

    # Its name in `embed`, on command lines and in files, which never changes.
    kind: ClassVar[str]
    # The name of the channel that it puts in front, if it adds one.
    _adds: ClassVar[str | None] = None

    def _as_native(self, names: Names) -> _native.Embedding:
        """Itself as the extension takes it, after channels of these names."""
        native: _native.Embedding = getattr(_native.Embedding, self.kind)(**vars(self))
        return native

    def _rename(self, names: Names) -> Names:
        if self._adds is None:
            return names
        added = self._adds
        while added in names:
            added += "_"
        return (added, *names)


def _as_chosen(chosen: Any, argument: str) -> tuple[int | str, ...] | None:
    """Some channels, by number or name. None stands for all."""
    if chosen is None:
        return None
    items: Iterable[Any] = chosen if is_several(chosen) else [chosen]
    listed = tuple(str(c) if isinstance(c, str) else as_integer(c, argument, 0) for c in items)
    if not listed:
        raise InvalidValue(f"{argument} names no channel; pass None for all")
    return listed


def _positions(
    chosen: Sequence[int | str] | None, names: Names, argument: str
) -> tuple[int, ...] | None:
    if chosen is None:
        return None
    for channel in chosen:
        if isinstance(channel, str) and channel not in names:
            raise InvalidValue(f"{argument} names {channel!r}, but the channels are {list(names)}")
    return tuple(names.index(c) if isinstance(c, str) else c for c in chosen)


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
    kind = "time"
    _adds = "time"

    def __post_init__(self) -> None:
        object.__setattr__(self, "normalize", as_flag(self.normalize, "normalize"))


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
    kind = "lead_lag"

    def __post_init__(self) -> None:
        object.__setattr__(self, "lag", _as_chosen(self.lag, "lag"))

    def _as_native(self, names: Names) -> _native.Embedding:
        return _native.Embedding.lead_lag(lag=_positions(self.lag, names, "lag"))

    def _rename(self, names: Names) -> Names:
        lagged = _positions(self.lag, names, "lag") or range(len(names))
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

    kind = "time_joined"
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

    kind = "axis"


@dataclass(frozen=True)
class Basepoint(Embedding):
    """A zero point in front, which lets the signature see the stream's level.

    Examples
    --------
    >>> import streamsig as ss
    >>> ss.embed([5, 7], ss.Basepoint()).tolist()
    [[0.0], [5.0], [7.0]]
    """

    kind = "basepoint"


@dataclass(frozen=True)
class Visibility(Embedding):
    """The invisibility reset: a first channel of ones, then ``(0, last point)`` and the origin.

    Examples
    --------
    >>> import streamsig as ss
    >>> ss.embed([5, 7], ss.Visibility()).tolist()
    [[1.0, 5.0], [1.0, 7.0], [0.0, 7.0], [0.0, 0.0]]
    """

    kind = "visibility"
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

    kind = "cumsum"


@dataclass(frozen=True)
class Log(Embedding):
    """Natural logarithms, which turn the steps of a price into returns. It must come first.

    A value that is not positive is an error. Channels keep their names.

    Parameters
    ----------
    channels : sequence of int or str, optional
        The channels to take them of, by number or name. By default, all.

    Examples
    --------
    >>> import streamsig as ss
    >>> ss.signature([[100, 5], [101, 7]], 1, embed=ss.Log([0])).round(5).tolist()
    [0.00995, 2.0]
    """

    channels: Sequence[int | str] | None = None
    kind = "log"

    def __post_init__(self) -> None:
        object.__setattr__(self, "channels", _as_chosen(self.channels, "channels"))

    def _as_native(self, names: Names) -> _native.Embedding:
        return _native.Embedding.log(channels=_positions(self.channels, names, "Log"))


@dataclass(frozen=True)
class Scale(Embedding):
    """Each channel but time, over the root of its summed squared steps in that stream or window.

    Features then describe shape alone, whatever the units and the volatility. A channel that never
    moves is left as it is.

    Examples
    --------
    >>> import streamsig as ss
    >>> ss.embed([0, 30, 70], ss.Scale()).round(9).tolist()
    [[0.0], [0.6], [1.4]]
    """

    kind = "scale"


Embed: TypeAlias = Embedding | str | Sequence[Embedding | str] | None

EMBEDDINGS: dict[str, type[Embedding]] = {cls.kind: cls for cls in Embedding.__subclasses__()}
_DEFAULTS = {kind: cls() for kind, cls in EMBEDDINGS.items()}


def uses_times(embed: Embed) -> bool:
    return any(isinstance(embedding, Time | TimeJoined) for embedding in as_chain(embed))


def uses_time_unit(embed: Embed) -> bool:
    """Whether it matters what the times count, and not just how they are spaced."""
    return uses_times([embedding for embedding in as_chain(embed) if embedding != Time()])


def refuse_other_clocks(embed: Embed, x: Batch, y: Batch) -> None:
    """Two sets of streams that are compared must count time in the same way."""
    if uses_time_unit(embed):
        remedy = ". The embedding uses unscaled time, so give both the same kind, or use Time()"
        check_clocks(Clock("x", x.kind_of_times()), Clock("y", y.kind_of_times()), remedy)


def can_run(chain: tuple[Embedding, ...]) -> bool:
    """Whether a running signature can follow it: `CumSum` follows nothing but `Log`."""
    return CumSum() not in [each for each in chain if not isinstance(each, Log)][1:]


def as_chain(embed: Embed) -> tuple[Embedding, ...]:
    """`embed` as a tuple of embeddings."""
    if embed is None:
        return ()
    if isinstance(embed, str):
        return (_as_embedding(embed),)
    # A tuple of types, since the compiler of PyTorch 2.6 cannot trace a union.
    return tuple(map(_as_embedding, embed if isinstance(embed, (list, tuple)) else [embed]))


def _as_embedding(item: object) -> Embedding:
    if isinstance(item, Embedding) and type(item) is not Embedding:
        return item
    if not isinstance(item, str):
        hint = f"; call it, as in {item.__name__}()" if isinstance(item, type) else ""
        raise InvalidType(f"embed takes embeddings or their names, not {item!r}{hint}")
    if item not in _DEFAULTS:
        raise InvalidValue(f"embed has {item!r}, but the embeddings are {list(_DEFAULTS)}")
    return _DEFAULTS[item]


def check_channels(count: int) -> None:
    """The extension describes each channel apart, and cannot fail cleanly while it does."""
    check_memory(_BYTES_PER_CHANNEL * count, f"a plan for {count:,} channels", "use fewer")


@lru_cache(maxsize=64)
def resolve(
    chain: tuple[Embedding, ...], channels: Channels
) -> tuple[tuple[_native.Embedding, ...], Names]:
    """The chain as the extension takes it, and the names of the channels that it gives."""
    count = channel_count(channels)
    check_channels(count)
    if len(chain) > _LONGEST_CHAIN:
        raise TooLarge(f"embed has {len(chain):,} embeddings, past the limit of {_LONGEST_CHAIN}")
    native: tuple[_native.Embedding, ...] = ()
    # The extension refuses a bad or oversized chain before its names are spelled out.
    _native.Embedder(count, native)
    names = channel_names(channels)
    for embedding in chain:
        native += (embedding._as_native(names),)
        _native.Embedder(count, native)
        names = embedding._rename(names)
    return native, names
