"""Which stretch of which key each stream covers, and which quotes are its points."""

from dataclasses import dataclass, fields

import numpy as np

from streamsig._utils.memory import check_memory
from streamsig._utils.runs import bisect, offsets_of, ranges, run_offsets
from streamsig._utils.sorting import in_order, sort_order
from streamsig._utils.typing import Ints, Mask
from streamsig.errors import TooLarge
from streamsig.market._blocks import in_blocks
from streamsig.market._calendar import SILENCE, Calendar
from streamsig.market._tapes import Tape

_MAX_POINTS = 10**8  # that sampling or overlapping intervals may make from a smaller table
_BYTES_PER_POINT = 80


@dataclass(frozen=True)
class Spans:
    """For each stream, its key's number and its time `[start, end)`."""

    keys: Ints
    starts: Ints
    ends: Ints

    def __getitem__(self, chosen: Mask | Ints | slice) -> "Spans":
        return Spans(*(getattr(self, field.name)[chosen] for field in fields(self)))


@dataclass(frozen=True)
class Points:
    """Streams' points: the `Tape.rows` of their quotes, and their instants."""

    rows: Ints
    instants: Ints
    offsets: Ints

    def of_streams(self, keep: Mask) -> "Points":
        lengths = np.diff(self.offsets)
        kept = np.repeat(keep, lengths) if lengths[~keep].any() else slice(None)
        return Points(self.rows[kept], self.instants[kept], offsets_of(lengths[keep]))


def bucket_spans(tapes: list[Tape], every: int, calendar: Calendar) -> Spans:
    """The buckets that hold a row of any tape, cut to the trading hours."""
    found = [_buckets_of(tape, every, calendar) for tape in tapes]
    keys, starts, ends = map(np.concatenate, zip(*found, strict=True))
    order = sort_order([keys, starts, ends])
    spans = Spans(*(in_order(column, order) for column in (keys, starts, ends)))
    spans = spans[run_offsets([spans.keys, spans.starts], np.array([0, len(keys)]))[1:] - 1]
    # Sessions overlap if one closes and the next opens in an hour that comes twice.
    followed = np.flatnonzero(spans.keys[1:] == spans.keys[:-1])
    spans.ends[followed] = np.minimum(spans.ends[followed], spans.starts[followed + 1])
    return spans


def _buckets_of(tape: Tape, every: int, calendar: Calendar) -> tuple[Ints, Ints, Ints]:
    """Keys, starts and ends, in which a bucket may come more than once."""
    clock = calendar.clock(tape.instants, every)
    starts = clock.bucket_starts(tape.instants, every)
    labels = [starts]
    if calendar.hours is not None:
        labels.append(calendar.session_numbers(tape.instants))
    firsts = run_offsets(labels, tape.offsets)[:-1]
    keys = np.searchsorted(tape.offsets, firsts, "right") - 1
    instants = tape.instants[firsts]
    starts, ends = starts[firsts], clock.bucket_ends(instants, every)
    if calendar.hours is not None:
        opened, closed = calendar.sessions(instants)
        starts, ends = np.maximum(starts, opened), np.minimum(ends, closed)
    return keys, starts, ends


def quoted_points(quotes: Tape, spans: Spans) -> Points:
    """Every quote in each span."""
    firsts = quotes.before(spans.keys, spans.starts)
    lengths = quotes.before(spans.keys, spans.ends) - firsts
    _refuse_too_many(lengths, quotes, "Use fewer or shorter intervals, or pass `sample`")
    offsets = offsets_of(lengths)
    if offsets[-1] == len(quotes.rows) and np.array_equal(firsts, offsets[:-1]):
        return Points(quotes.rows, quotes.instants, offsets)
    chosen = ranges(firsts, lengths)
    return Points(quotes.rows[chosen], quotes.instants[chosen], offsets)


def sampled_points(
    quotes: Tape, spans: Spans, sample: int, calendar: Calendar, n_jobs: int | None
) -> Points:
    """The quote in force at each step through each span that has a quote of its own."""
    firsts = quotes.before(spans.keys, spans.starts)
    quoted = quotes.before(spans.keys, spans.ends) > firsts
    lengths = np.where(quoted, -((spans.starts - spans.ends) // sample) + 1, 0)
    _refuse_too_many(lengths, quotes, "Use a longer sample")

    def sample_block(block: slice) -> tuple[Ints, Ints, Ints]:
        return _sample(quotes, spans[block], firsts[block], lengths[block], sample, calendar)

    rows, grid, counts = map(
        np.concatenate, zip(*in_blocks(sample_block, lengths, n_jobs), strict=True)
    )
    return Points(rows, grid, offsets_of(counts))


def _sample(
    quotes: Tape, spans: Spans, firsts: Ints, lengths: Ints, sample: int, calendar: Calendar
) -> tuple[Ints, Ints, Ints]:
    """The rows and instants of those steps that have a quote in force, and each span's count."""
    steps = ranges(np.zeros_like(lengths), lengths)
    ends = spans.ends.repeat(lengths)
    grid = np.minimum(spans.starts.repeat(lengths) + steps * sample, ends)

    low = np.maximum(firsts - 1, quotes.offsets[spans.keys]).repeat(lengths)
    high = quotes.before(spans.keys, spans.ends + 1).repeat(lengths)
    latest = bisect(quotes.instants, low, high, grid, "right") - 1
    made = quotes.instants[latest]
    if calendar.hours is None:
        # Nothing after the span's end is looked at, so later rows cannot change a stream.
        replaced = np.where(latest + 1 < high, quotes.instants.take(latest + 1, mode="clip"), ends)
        still_open = (replaced - made <= max(SILENCE, sample)) | (grid - made < sample)
    else:
        still_open = grid <= calendar.sessions(made)[1]
    in_force = (latest >= low) & still_open
    kept = np.flatnonzero(in_force)
    counts = np.diff(np.searchsorted(kept, offsets_of(lengths)))
    return quotes.rows[latest[kept]], grid[kept], counts


def _refuse_too_many(lengths: Ints, quotes: Tape, remedy: str) -> None:
    total, limit = lengths.sum(dtype=np.float64), max(_MAX_POINTS, len(quotes.rows))
    if total > limit:
        raise TooLarge(
            f"these streams would have {total:,.0f} points; the limit is {limit:,}. {remedy}"
        )
    check_memory(_BYTES_PER_POINT * total, f"making {total:,.0f} points", remedy.lower())
