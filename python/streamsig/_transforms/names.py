"""The words and names of the columns."""

from collections.abc import Iterable, Sequence
from itertools import product
from typing import Any

from streamsig import _native
from streamsig._streams.channels import as_channels
from streamsig._transforms.embeddings import Embed
from streamsig._transforms.settings import Settings, Word, Words
from streamsig._utils.checks import as_integer
from streamsig._utils.memory import check_memory
from streamsig._utils.typing import Channels


def words(channels: int, depth: int) -> list[Word]:
    """The word of each column of a signature: by length, then alphabetically.

    Examples
    --------
    >>> import streamsig as ss
    >>> ss.words(2, 2)
    [(0,), (1,), (0, 0), (0, 1), (1, 0), (1, 1)]
    """
    channels, depth = as_integer(channels, "channels", 1), as_integer(depth, "depth", 1)
    _check_listing(_native.Algebra(channels, depth).width(None), depth, channels)
    return _native.words(channels, depth)


def lyndon_words(channels: int, depth: int) -> list[Word]:
    """The Lyndon word of each column of a log-signature: by length, then alphabetically.

    Examples
    --------
    >>> import streamsig as ss
    >>> ss.lyndon_words(2, 3)
    [(0,), (1,), (0, 1), (0, 0, 1), (0, 1, 1)]
    """
    channels, depth = as_integer(channels, "channels", 1), as_integer(depth, "depth", 1)
    _check_listing(
        _native.Algebra(channels, depth).width(None) // depth + channels, depth, channels
    )
    return _native.lyndon_words(channels, depth)


def _check_listing(count: int, depth: int, channels: int) -> None:
    """The extension cannot fail cleanly once Python has no memory for a tuple."""
    # Python shares the integers up to 256.
    letter = 8 if channels <= 256 else 40
    check_memory(count * (96 + letter * depth), f"listing {count:,} words", "lower the depth")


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
    options: dict[str, Any] = {} if basis is None else {"log": True, "basis": basis}
    settings = Settings.of(depth, embed=embed, words=words, **options)
    return names_for(settings, as_channels(channels))


def column_words(settings: Settings, letters: int) -> Sequence[Word]:
    """The word of each column, for so many embedded channels."""
    every_word = words if settings.basis in (None, "tensor") else lyndon_words
    return settings.chosen_words(letters) or every_word(letters, settings.depth)


def names_for(settings: Settings, channels: Channels) -> list[str]:
    """See `feature_names`."""
    names, depth, basis = settings.letters(channels), settings.depth, settings.basis
    if settings.words is not None:
        settings.plan(channels)  # refuses what `signature` would
        chosen = settings.chosen_words(channels)
        return [f"S({','.join(names[letter] for letter in word)})" for word in chosen]
    count = _native.Algebra(len(names), depth).width(basis)
    letter = 1 + sum(map(len, names)) / len(names)
    check_memory(count * (72 + depth * letter), f"naming {count:,} columns", "lower the depth")
    if basis in (None, "tensor"):
        kind, lengths = "S" if basis is None else "L", range(1, depth + 1)
        return [f"{kind}({','.join(word)})" for n in lengths for word in product(names, repeat=n)]
    spelled: dict[Word, str] = {}
    form = "[{},{}]" if basis == "lyndon" else "{},{}"
    for word in lyndon_words(len(names), depth):
        cut = _native.standard_cut(word)
        spelled[word] = (
            form.format(spelled[word[:cut]], spelled[word[cut:]]) if cut else names[word[0]]
        )
    return [f"L({name})" for name in spelled.values()]
