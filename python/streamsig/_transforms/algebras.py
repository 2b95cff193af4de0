"""Rows of features, and the algebra to which those of some width belong."""

from functools import lru_cache
from itertools import count

from numpy.typing import ArrayLike

from streamsig import _native
from streamsig._utils.arrays import as_floats
from streamsig._utils.checks import as_integer
from streamsig._utils.typing import Reals
from streamsig.errors import InvalidValue

cached_algebra = lru_cache(maxsize=16)(_native.Algebra)


def as_rows(values: ArrayLike, name: str) -> Reals:
    rows = as_floats(values, name)
    if not rows.ndim:
        raise InvalidValue(f"{name} is one number, but must have shape (..., features)")
    return rows


def algebra_of(
    width: int, name: str, channels: int, basis: str | None = None, depth: int | None = None
) -> _native.Algebra:
    """The algebra whose signatures or, with a basis, log-signatures are as wide as `name`."""
    channels = as_integer(channels, "channels", 1)
    depths = count(1) if depth is None else [as_integer(depth, "depth", 1)]
    widths: list[int] = []
    for tried in depths:
        algebra = cached_algebra(channels, tried)
        widths.append(algebra.width(basis))
        if widths[-1] == width:
            return algebra
        if widths[-1] > width or widths[-2:] == [1, 1]:
            break
    kind = "signatures" if basis is None else f"log-signatures in the {basis} basis"
    raise InvalidValue(
        f"{name} has {width} features, but with {channels} channels, {kind} have "
        f"{', '.join(map(str, widths))}, ... (level 0 is left out)"
    )
