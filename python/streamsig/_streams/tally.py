"""What was read of an input, which only the whole of it can show to be a mistake."""

from collections import Counter
from dataclasses import dataclass, field

from streamsig.errors import InvalidValue


@dataclass
class Tally:
    """Counts that add up over the parts of an input."""

    streams: int = 0
    points: int = 0
    dropped: int = 0
    # For each channel, the number of dropped streams in which it has no value at all.
    lacking: Counter[str] = field(default_factory=Counter)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def refuse_losses(self) -> None:
        if self.dropped <= self.streams:
            return
        faults = ", ".join(f"{name!r} in {n:,}" for name, n in self.lacking.most_common(8))
        cause = f"a channel never has a value: {faults}" if faults else "no row is complete"
        raise InvalidValue(
            f"{self.dropped:,} of {self.dropped + self.streams:,} streams would be lost, since "
            f"{cause}. Leave such channels out of `columns`, or pass `missing='ffill'` and give "
            "them a first value with `initial`"
        )
