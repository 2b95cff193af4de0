"""Picking two times of day out of order-book streams, so that nothing else tells them apart."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamsig._streams.container import Streams
from streamsig._utils.typing import Array
from streamsig.errors import InvalidValue

# One date to test on, and two to cross-validate on.
_FEWEST_DATES = 3


@dataclass(frozen=True)
class Pairs:
    streams: Streams
    labels: Array
    dates: Array
    notes: list[str]


def paired_buckets(streams: Streams, by: list[str], first: str, second: str) -> Pairs:
    """The streams of two buckets, named as ``HH:MM``, wherever an instrument has both on a date.

    If an instrument or a period appeared in one bucket only, a model could learn to spot that
    instrument or period, and pass it off as a difference between the times of day.
    """
    labels, dates = _on_the_clock(streams.keys)
    dropped = np.isin(_on_the_clock(streams.dropped)[0], [first, second])
    for bucket in (first, second):
        if bucket not in labels:
            others = f" (some do at {', '.join(np.unique(labels))})" if len(labels) else ""
            raise InvalidValue(
                f"no usable stream starts at {bucket}{others}. "
                "Check --buckets, --every, --tz and --min-points"
            )
    codes = [pc.rank(streams.keys[name], tiebreaker="dense").to_numpy() for name in by]
    codes.append(np.unique(dates, return_inverse=True)[1])
    session = np.unique(np.column_stack(codes), axis=0, return_inverse=True)[1]
    wanted = np.isin(labels, [first, second])
    kept = wanted & np.isin(session, session[labels == first])
    kept &= np.isin(session, session[labels == second])
    if (count := len(np.unique(dates[kept]))) < _FEWEST_DATES:
        raise InvalidValue(
            f"testing on unseen dates needs both {first} and {second} on {_FEWEST_DATES} dates or "
            f"more, and 8 to be of use, but the input has them on {count}"
        )
    left_out = {
        "too short or unclear to use": int(dropped.sum()),
        "whose instrument lacks the other bucket on that date": int((wanted & ~kept).sum()),
    }
    notes = [f"Left out {n:,} stream{'s' * (n > 1)} {why}." for why, n in left_out.items() if n]
    if skipped := int(streams.keys["skipped_quotes"].to_numpy()[kept].sum()):
        notes.append(
            f"Skipped {skipped:,} quote{'s' * (skipped > 1)}: missing, crossed or of size 0."
        )
    return Pairs(streams[kept], labels[kept], dates[kept], notes)


def _on_the_clock(keys: pa.Table) -> tuple[Array, Array]:
    """Each bucket's time of day and date, on the exchange's clock."""
    starts = pc.local_timestamp(keys["start"])
    times, dates = (pc.strftime(starts, form).to_numpy().astype(str) for form in ("%H:%M", "%F"))
    whole_minute = pc.equal(pc.floor_temporal(starts, unit="minute"), starts).to_numpy()
    return np.where(whole_minute, times, "within a minute"), dates
