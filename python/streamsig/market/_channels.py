"""The five normalized channels, for many streams at once."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from streamsig._utils.runs import bisect, fill_forward, offsets_of, ranges
from streamsig._utils.typing import Array, Floats, Ints, Mask, Reals
from streamsig.market._blocks import in_blocks
from streamsig.market._quotes import Book
from streamsig.market._spans import Points

CHANNELS = ("time", "price", "spread", "imbalance", "volume")
_WHOLE = 2.0**62  # a stream's volume in fixed point


@dataclass(frozen=True)
class Trades:
    """A tape's volumes and instants, and the part `firsts:stops` that each stream owns."""

    volumes: Floats
    instants: Ints
    firsts: Ints
    stops: Ints
    # Whether a point takes in the trades at its own instant ("right") or not ("left"). None if
    # the points are rows of this very tape, and so take in exactly the rows up to their own.
    side: Literal["left", "right"] | None


class _Runs:
    """Sums, extremes and the like within each stream, none of which is empty."""

    def __init__(self, offsets: Ints) -> None:
        self.offsets = offsets
        self.firsts, self.lasts, self.lengths = offsets[:-1], offsets[1:] - 1, np.diff(offsets)

    def each(self, per_stream: Array) -> Array:
        return per_stream.repeat(self.lengths)

    def sum(self, x: Floats) -> Floats:
        return np.add.reduceat(x, self.firsts)

    def range(self, x: Floats) -> Floats:
        return np.maximum.reduceat(x, self.firsts) - np.minimum.reduceat(x, self.firsts)


def normalize(
    book: Book, points: Points, trades: Trades, n_jobs: int | None
) -> tuple[Floats, dict[str, Floats]]:
    """The channels at each point, and each stream's levels, which the channels do not show."""
    values = np.empty((len(points.rows), len(CHANNELS)))
    volatility, spread = np.empty((2, len(points.offsets) - 1))
    prices, sizes_known = book.columns[:2], book.columns[2:]

    def fill(streams: slice) -> None:
        first, stop = streams.start, streams.stop
        block = slice(points.offsets[first], points.offsets[stop])
        runs = _Runs(points.offsets[first : stop + 1] - block.start)
        rows, instants, out = points.rows[block], points.instants[block], values[block]
        quoted = book.rows.take(rows)
        bid, ask, *sizes = (
            column.take(quoted).astype(np.float64, copy=False) for column in book.columns
        )
        since = instants - runs.each(instants[runs.firsts])
        out[:, 0] = since / runs.each(np.maximum(since[runs.lasts], 1))
        out[:, 1], volatility[streams] = _price(bid + ask, runs, _rounding(prices))
        out[:, 2] = _spread(bid, ask, runs, _rounding(prices))
        spread[streams] = 2 * runs.sum(ask - bid) / runs.sum(ask + bid)
        out[:, 3] = _imbalance(sizes[0], sizes[1], runs, _rounding(sizes_known)) if sizes else 0
        out[:, 4] = _volume(trades, streams, rows, instants, runs)

    in_blocks(fill, np.diff(points.offsets) + trades.stops - trades.firsts, n_jobs)
    return values, {"realized_volatility": volatility, "mean_spread": spread}


def _rounding(columns: list[Reals]) -> float:
    """The relative change in these columns that rounding alone can make."""
    single = any(column.dtype == np.float32 for column in columns)
    return 2 * float(np.finfo(np.float32).eps) if single else 1e-13


def _ratio(top: float, bottom: Floats, real: Mask) -> Floats:
    ratio: Floats = np.divide(top, bottom, out=np.zeros(len(bottom)), where=real)
    return ratio


def _price(twice_mid: Floats, runs: _Runs, rounding: float) -> tuple[Array, Array]:
    """The channel, and the root of each stream's summed squared log returns."""
    logs = np.log(twice_mid / runs.each(twice_mid[runs.firsts]))
    steps = np.maximum(runs.lengths - 1, 1)
    surprises = np.diff(logs, prepend=0.0) - runs.each(logs[runs.lasts] / steps)
    surprises[runs.firsts] = 0
    deviation = np.sqrt(runs.sum(surprises * surprises) / steps)
    scale = _ratio(1, deviation, runs.range(surprises) > 2 * rounding)
    return logs * runs.each(scale), np.sqrt(steps * deviation**2 + logs[runs.lasts] ** 2 / steps)


def _spread(bid: Floats, ask: Floats, runs: _Runs, rounding: float) -> Array:
    spread = ask - bid
    centered = spread - runs.each(runs.sum(spread) / runs.lengths)
    deviation = np.sqrt(runs.sum(centered * centered) / runs.lengths)
    moves = runs.range(spread) > rounding * np.maximum.reduceat(ask, runs.firsts)
    return spread * runs.each(_ratio(1, deviation, moves & (deviation > 0)))


def _imbalance(bid_size: Floats, ask_size: Floats, runs: _Runs, rounding: float) -> Floats:
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        imbalance = (ask_size - bid_size) / (ask_size + bid_size)
    known = np.isfinite(imbalance) & (bid_size >= 0) & (ask_size >= 0)
    if not known.all():
        # Where it is not defined it holds the stream's last value, or else its first.
        imbalance[~known] = np.nan
        fill_forward(imbalance, runs.offsets)
        fill_forward(imbalance[::-1], len(known) - runs.offsets[::-1])
        imbalance[np.isnan(imbalance)] = 0
    still = runs.range(imbalance) <= rounding
    if still.any():
        imbalance = np.where(runs.each(still), runs.each(imbalance[runs.firsts]), imbalance)
    return imbalance


def totals(volumes: Floats, firsts: Ints, stops: Ints) -> Floats:
    """The sum of each `volumes[first:stop]`."""
    sums = np.zeros(len(firsts))
    some = np.flatnonzero(stops > firsts)
    # reduceat also sums what lies between the parts, so they must come in order.
    some = some[np.argsort(firsts[some], kind="stable")]
    if some.size:
        lasts = stops[some] - 1
        bodies = np.add.reduceat(volumes, np.column_stack([firsts[some], lasts]).ravel())[::2]
        sums[some] = np.where(lasts > firsts[some], bodies, 0) + volumes[lasts]
    return sums


def _volume(trades: Trades, streams: slice, rows: Ints, instants: Ints, runs: _Runs) -> Array:
    firsts, stops = trades.firsts[streams], trades.stops[streams]
    counts = stops - firsts
    offsets = offsets_of(counts)
    volumes = trades.volumes.take(ranges(firsts, counts))
    total = totals(volumes, offsets[:-1], offsets[1:])
    # In fixed point one running sum serves all streams, and none feels its neighbors' rounding.
    running = np.zeros(len(volumes) + 1, np.uint64)
    shares = volumes / np.where(total > 0, total, 1).repeat(counts) * _WHOLE
    np.cumsum(shares.astype(np.int64).view(np.uint64), out=running[1:])

    if trades.side is None:
        seen = rows + 1
    else:
        seen = bisect(trades.instants, runs.each(firsts), runs.each(stops), instants, trades.side)
    seen[runs.lasts] = stops
    seen += runs.each(offsets[:-1] - firsts)
    so_far = (running.take(seen) - runs.each(running[offsets[:-1]])).view(np.int64)
    return so_far / runs.each(np.maximum(so_far[runs.lasts], 1))
