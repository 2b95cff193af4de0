"""The words and names of the columns."""

from collections.abc import Iterable
from itertools import product

import numpy as np

from streamsig import _native
from streamsig._checks import as_basis, as_integer
from streamsig._embeddings import Embed, Names, as_chain, resolve
from streamsig._plans import Words, as_words
from streamsig._streams import as_channel_names


def words(channels: int, depth: int) -> list[tuple[int, ...]]:
    """The word of each column of a signature: by length, then alphabetically.

    Examples
    --------
    >>> import streamsig as ss
    >>> ss.words(2, 2)
    [(0,), (1,), (0, 0), (0, 1), (1, 0), (1, 1)]
    """
    return _native.words(as_integer(channels, "channels", 1), as_integer(depth, "depth", 1))


def lyndon_words(channels: int, depth: int) -> list[tuple[int, ...]]:
    """The Lyndon word of each column of a log-signature: by length, then alphabetically.

    Examples
    --------
    >>> import streamsig as ss
    >>> ss.lyndon_words(2, 3)
    [(0,), (1,), (0, 1), (0, 0, 1), (0, 1, 1)]
    """
    return _native.lyndon_words(as_integer(channels, "channels", 1), as_integer(depth, "depth", 1))


def as_channels(channels: int | Iterable[str]) -> int | Names:
    """A number of channels, or their names."""
    if not np.iterable(channels):
        return as_integer(channels, "channels", 1)
    names = (channels,) if isinstance(channels, str) else tuple(channels)
    return as_channel_names(names, len(names)) or ()


def feature_names(
    channels: int | Iterable[str],
    depth: int,
    *,
    embed: Embed = (),
    basis: str | None = None,
    words: Words = None,
) -> list[str]:
    """The name of each column of a signature or, with a `basis`, of a log-signature.

    Parameters
    ----------
    channels : int or sequence of str
        The channels before embedding. Unnamed ones are ``x0``, ``x1``, ...
    depth, embed, words
        As for `signature`.
    basis : {"lyndon", "words", "tensor"}, optional
        Lyndon coordinates read ``L([a,[a,b]])``, and the other two ``L(a,a,b)``.

    Examples
    --------
    >>> import streamsig as ss
    >>> ss.feature_names(["price"], 2, embed="lead_lag")[:4]
    ['S(price_lead)', 'S(price_lag)', 'S(price_lead,price_lead)', 'S(price_lead,price_lag)']
    >>> ss.feature_names(["price"], 3, embed="time", basis="lyndon")[2:]
    ['L([time,price])', 'L([time,[time,price]])', 'L([[time,price],price])']
    """
    depth, names = as_integer(depth, "depth", 1), resolve(as_chain(embed), as_channels(channels))[1]
    if words is not None:
        chosen = as_words(words)
        _native.Transform(len(names), depth, (), basis, chosen)  # refuses what `signature` would
        return [f"S({','.join(names[letter] for letter in word)})" for word in chosen]
    # This refuses an unknown basis, or too many columns, before any is spelled out.
    _native.Algebra(len(names), depth).width(None if basis is None else as_basis(basis))
    if basis in (None, "tensor"):
        kind, lengths = "S" if basis is None else "L", range(1, depth + 1)
        return [f"{kind}({','.join(word)})" for n in lengths for word in product(names, repeat=n)]
    spelled: dict[tuple[int, ...], str] = {}
    form = "[{},{}]" if basis == "lyndon" else "{},{}"
    for word in lyndon_words(len(names), depth):
        cut = _native.standard_cut(word)
        spelled[word] = (
            form.format(spelled[word[:cut]], spelled[word[cut:]]) if cut else names[word[0]]
        )
    return [f"L({name})" for name in spelled.values()]
