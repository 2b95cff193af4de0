"""Cutting times into buckets of one length."""

from collections.abc import Callable
from datetime import tzinfo
from typing import Any

import numpy as np

from streamsig._time.durations import as_amount, as_length
from streamsig._time.stamps import Stamps, as_numbers, is_dated, kind_of
from streamsig._time.wall_clock import WallClock
from streamsig._utils.checks import is_number
from streamsig._utils.typing import Floats
from streamsig.errors import InvalidType, InvalidValue


def buckets(
    stamps: Stamps, every: Any, zone: tzinfo | None
) -> tuple[Stamps, Callable[[Stamps], Stamps]]:
    """The start of each stamp's bucket, and a function from stamps to their buckets' ends."""
    if is_dated(stamps) == is_number(every):
        wanted = (
            "a length of time such as '30m'" if is_dated(stamps) else "a number in the same unit"
        )
        remedy = "" if is_dated(stamps) else ". Or say what they count with `time_unit`"
        raise InvalidType(
            f"the time column holds {kind_of(stamps)}, so `every` must be {wanted}, not "
            f"{every!r}{remedy}"
        )
    if is_dated(stamps):
        length, instants = as_length(every, "every"), as_numbers(stamps)
        clock = WallClock(zone, instants, length)
        return (
            clock.bucket_starts(instants, length).view(stamps.dtype),
            lambda some: clock.bucket_ends(some.view(np.int64), length).view(stamps.dtype),
        )
    step = as_amount(every, "every")
    if step >= 2**63:
        raise InvalidValue(f"every must be positive and finite, not {every!r}")
    if stamps.dtype.kind == "i" and every == (whole := int(every)):
        return stamps // whole * whole, lambda some: (some // whole + 1) * whole

    def number(some: Stamps) -> Floats:
        # The quotient is rounded, so check it against the edges as they will be reported.
        guess = np.floor(some / step)
        return np.asarray(guess - (guess * step > some) + ((guess + 1) * step <= some))

    return number(stamps) * step, lambda some: (number(some) + 1) * step
