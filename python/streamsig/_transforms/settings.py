"""The one value that says which features to compute, and the engine's plan for it."""

import itertools
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from streamsig import _native
from streamsig._streams.batch import Batch
from streamsig._streams.channels import channel_count
from streamsig._streams.tally import Tally
from streamsig._transforms.embeddings import Embed, Embedding, as_chain, check_channels, resolve
from streamsig._utils.checks import as_flag, as_integer, as_integer_tuple, check_choice, is_several
from streamsig._utils.typing import Channels, Names
from streamsig._windows.rules import Window, as_window
from streamsig.errors import InvalidType, InvalidValue, TooLarge

Word: TypeAlias = tuple[int, ...]
Words: TypeAlias = Sequence[Sequence[int] | str] | None

# Empty tuples are one object, so the common case is told by identity, which is quick.
NO_EMBEDDING: Embed = ()
_DEFAULT_BASIS = "lyndon"


@lru_cache(maxsize=32)
def cached_plan(
    channels: int,
    depth: int,
    chain: tuple[_native.Embedding, ...],
    basis: str | None,
    words: tuple[Word, ...] | None,
) -> _native.Transform:
    check_channels(channels)
    return _native.Transform(channels, depth, chain, basis, words)


class Settings(NamedTuple):
    """A signature or, with a `basis`, a log-signature. Build it with `of`, which checks it."""

    depth: int
    basis: str | None
    embed: tuple[Embedding, ...]
    window: Window | None
    words: tuple[Word | str, ...] | None

    @staticmethod
    def of(
        depth: int,
        *,
        log: bool = False,
        basis: str = _DEFAULT_BASIS,
        embed: Embed = (),
        window: Window | None = None,
        words: Words = None,
    ) -> "Settings":
        if log is not False or basis is not _DEFAULT_BASIS:
            check_basis(basis)
            if not as_flag(log, "log") and basis != _DEFAULT_BASIS:
                raise InvalidValue(f"`basis={basis!r}` is one of log-signatures; ask for `log` too")
        return Settings(
            as_integer(depth, "depth", 1),
            basis if log else None,
            () if type(embed) is tuple and not embed else as_chain(embed),
            None if window is None else as_window(window),
            None if words is None else _as_words(words),
        )

    def letters(self, channels: Channels) -> Names:
        """The names of these channels once they are embedded."""
        return resolve(self.embed, channels)[1]

    def refuse_single_points(self, channels: Channels, name: str) -> None:
        """Refuse a whole input whose streams all have one point, if all features are zero."""
        embedder = _native.Embedder(channel_count(channels), resolve(self.embed, channels)[0])
        if embedder.points(1) == 1 and not hasattr(self.window, "at"):
            raise InvalidValue(
                f"every stream of {name} has one point, so every feature would be zero. If its "
                "channels are really points, give each a row of its own: transpose an array to "
                "(streams, points, channels), or melt a wide table"
            )

    def judge(self, tally: Tally, channels: Channels) -> None:
        """Refuse what only the whole of an input that was read in parts shows to be a mistake."""
        tally.refuse_losses()
        if tally.points == tally.streams > 1:
            self.refuse_single_points(channels, "the input")

    def plan(self, channels: Channels) -> _native.Transform:
        """The engine's transform of streams with these channels. It is built once."""
        return _plan(self.depth, self.basis, self.embed, self.words, channels)

    def chosen_words(self, channels: Channels) -> tuple[Word, ...]:
        """The `words`, with those that are names spelled in these channels."""
        words: tuple[Any, ...] = self.words or ()
        if str not in map(type, words):
            return words
        letters = self.letters(channels)
        return tuple(_spelled(word, letters) if isinstance(word, str) else word for word in words)

    def plan_for(self, batch: Batch, whole: bool = False) -> _native.Transform:
        if whole and batch.points in (1, None) and batch.has_single_points():
            self.refuse_single_points(batch.names or batch.channels, "x")
        try:
            return self.plan(batch.names or batch.channels)
        except TooLarge as error:
            lengths = np.diff(batch.stream_offsets()[:2])
            if not len(lengths) or lengths[0] >= batch.channels:
                raise
            raise TooLarge(
                f"{error}. x has {lengths[0]} points and {batch.channels} channels: if those are "
                "swapped, transpose each stream to (points, channels)"
            ) from None


@lru_cache(maxsize=8)
def _plan(
    depth: int, basis: str | None, embed: tuple[Embedding, ...], words: Any, channels: Channels
) -> _native.Transform:
    """Spares small calls their lookups. Channels of other names still share a `cached_plan`."""
    words = words and Settings(depth, basis, embed, None, words).chosen_words(channels)
    chain = resolve(embed, channels)[0] if embed else ()
    return cached_plan(channel_count(channels), depth, chain, basis, words)


def check_basis(basis: object) -> None:
    check_choice(basis, "basis", ("lyndon", "words", "tensor"))


def _spelled(name: str, letters: Names) -> Word:
    """The word of a name such as ``S(price,size)``."""

    def readings(text: str) -> Iterator[Word]:
        # A channel's own name may hold commas.
        for letter, channel in enumerate(letters):
            if text == channel:
                yield (letter,)
            elif text.startswith(f"{channel},"):
                rest = text[len(channel) + 1 :]
                for later in readings(rest if rest.startswith(letters) else rest.lstrip()):
                    yield (letter, *later)

    inner = name[2:-1] if name.startswith("S(") and name.endswith(")") else ""
    found = list(itertools.islice(readings(inner), 2)) if inner.count(",") < 256 else []
    if len(found) > 1:
        raise InvalidValue(f"`words` has {name!r}, which reads in two ways; give its numbers")
    if not found:
        example = ",".join(letters[:2])
        raise InvalidValue(
            f"`words` has {name!r}, which is not a name like 'S({example})' in the embedded "
            f"channels {list(letters)}"
        )
    return found[0]


def _as_words(words: object) -> tuple[Word | str, ...]:
    if not is_several(words):
        raise InvalidType(f"words must be a list of words, such as [(0, 1)], not {words!r}")
    chosen = tuple(words)
    # Models pass their words on every call, so words that are already right are told in bulk.
    if set(map(type, chosen)) == {tuple}:
        letters = list(itertools.chain.from_iterable(chosen))
        if set(map(type, letters)) == {int} and min(letters) >= 0 and max(letters) < 2**31:
            return chosen
    return tuple(str(w) if isinstance(w, str) else as_integer_tuple(w, "a word") for w in chosen)
