"""The one value that says which features to compute, and the engine's plan for it."""

import itertools
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np

from streamsig import _native
from streamsig._streams.batch import Batch
from streamsig._streams.channels import channel_count
from streamsig._streams.tally import Tally
from streamsig._transforms.embeddings import Embed, Embedding, as_chain, resolve
from streamsig._utils.checks import as_flag, as_integer, as_integer_tuple, check_choice, is_several
from streamsig._utils.typing import Channels, Names
from streamsig._windows.rules import Window, as_window
from streamsig.errors import InvalidType, InvalidValue, TooLarge

Word: TypeAlias = tuple[int, ...]
Words: TypeAlias = Sequence[Sequence[int]] | None

# Empty tuples are one object, so the common case is told by identity, which is quick.
NO_EMBEDDING: Embed = ()

cached_plan = lru_cache(maxsize=32)(_native.Transform)


class Settings(NamedTuple):
    """A signature or, with a `basis`, a log-signature. Build it with `of`, which checks it."""

    depth: int
    basis: str | None
    embed: tuple[Embedding, ...]
    window: Window | None
    words: tuple[Word, ...] | None

    @staticmethod
    def of(
        depth: int,
        *,
        log: bool = False,
        basis: str = "lyndon",
        embed: Embed = (),
        window: Window | None = None,
        words: Words = None,
    ) -> "Settings":
        check_basis(basis)
        if not as_flag(log, "log") and basis != "lyndon":
            raise InvalidValue(f"`basis={basis!r}` is one of log-signatures; ask for `log` too")
        return Settings(
            as_integer(depth, "depth", 1),
            basis if log else None,
            () if embed is NO_EMBEDDING else as_chain(embed),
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
        chain = resolve(self.embed, channels)[0] if self.embed else ()
        return cached_plan(channel_count(channels), self.depth, chain, self.basis, self.words)

    def plan_for(self, batch: Batch, whole: bool = False) -> _native.Transform:
        if whole and batch.has_single_points():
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


def check_basis(basis: object) -> None:
    check_choice(basis, "basis", ("lyndon", "words", "tensor"))


def _as_words(words: object) -> tuple[Word, ...]:
    if not is_several(words):
        raise InvalidType(f"words must be a list of words, such as [(0, 1)], not {words!r}")
    chosen = tuple(words)
    # Models pass their words on every call, so words that are already right are told in bulk.
    if set(map(type, chosen)) == {tuple}:
        letters = list(itertools.chain.from_iterable(chosen))
        if set(map(type, letters)) == {int} and min(letters) >= 0 and max(letters) < 2**31:
            return chosen
    return tuple(as_integer_tuple(word, "a word") for word in chosen)
