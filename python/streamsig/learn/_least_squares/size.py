"""How deep a regression on signatures goes by default, and how deep it may go."""

from streamsig._utils.checks import as_integer
from streamsig._utils.memory import check_memory
from streamsig.errors import TooLarge

_DEEPEST_DEFAULT = 4
# Features times the rows that a fit keeps of them, which are no more than the features.
_MOST_VALUES = 1 << 27
# A fit holds about so many copies of a chunk of features at once.
_COPIES = 5


def resolve_depth(depth: int | None, letters: int, rows: int, default_width: int) -> int:
    """`depth` or, for None, the most that gives up to `default_width` features."""
    if depth is None:
        fitting = [d for d in range(1, _DEEPEST_DEFAULT + 1) if _width(letters, d) <= default_width]
        depth = max(fitting, default=1)
    depth = as_integer(depth, "depth", 1)
    width = _width(letters, depth)
    request = f"`depth={depth}` on {letters} embedded channels"
    if width * min(rows, width) > _MOST_VALUES:
        count = f"{width:,}" if width < 2**64 else "too many"
        raise TooLarge(
            f"{request} makes {count} features, too large a regression for {rows:,} samples; "
            "lower `depth`, or leave it out"
        )
    check_memory(8 * _COPIES * width * min(rows, 10 * width), f"a fit with {request}")
    return depth


def _width(letters: int, depth: int) -> int:
    """The number of words, unless that is past 2**64."""
    return depth if letters == 1 else (letters ** (min(depth, 64) + 1) - letters) // (letters - 1)
