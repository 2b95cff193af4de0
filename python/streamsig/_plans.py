"""From a call's arguments to the extension's transform, which is built once and cached."""

import itertools
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

from streamsig import _native
from streamsig._checks import as_integer, as_integer_tuple
from streamsig._embeddings import Embed, NativeChain, as_chain, resolve
from streamsig._inputs import Batch

Words: TypeAlias = Sequence[Sequence[int]] | None

# Empty tuples are one object, so the common case is told by identity, which is quick.
NO_EMBEDDING: Embed = ()

cached_transform = lru_cache(maxsize=32)(_native.Transform)


def native_chain(batch: Batch, embed: Embed) -> NativeChain:
    if embed is NO_EMBEDDING:
        return ()
    return resolve(as_chain(embed), batch.names or batch.channels)[0]


def transform_for(
    batch: Batch, depth: int, embed: Embed, basis: str | None = None, words: Words = None
) -> _native.Transform:
    """The transform that these settings ask for, on streams like those of `batch`."""
    depth, chain = as_integer(depth, "depth", 1), native_chain(batch, embed)
    chosen = None if words is None else as_words(words)
    try:
        return cached_transform(batch.channels, depth, chain, basis, chosen)
    except MemoryError as error:
        values, channels, lengths, _ = batch.native
        points = batch.points or (len(values[0]) if lengths is None else channels)
        if points >= channels:
            raise
        raise MemoryError(
            f"{error}. x has {points} points and {channels} channels: if those are swapped, "
            "transpose each stream to (points, channels)"
        ) from None


def as_words(words: Any) -> tuple[tuple[int, ...], ...]:
    if isinstance(words, str) or not isinstance(words, Iterable):
        raise TypeError(f"words must be a list of words, such as [(0, 1)], not {words!r}")
    chosen = tuple(words)
    # Models pass their words on every call, so words that are already right are told in bulk.
    if set(map(type, chosen)) == {tuple}:
        letters = list(itertools.chain.from_iterable(chosen))
        if set(map(type, letters)) == {int} and min(letters) >= 0 and max(letters) < 2**31:
            return chosen
    return tuple(as_integer_tuple(word, "a word") for word in chosen)
