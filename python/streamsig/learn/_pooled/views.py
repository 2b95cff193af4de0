"""The classifier's features: pooled signatures of windows, in random views of the streams."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from streamsig import _native
from streamsig._samples.features import Band, Scaler
from streamsig._stored.state import record
from streamsig._streams.container import Streams
from streamsig._utils.threads import as_jobs
from streamsig._utils.typing import Array, Floats, Indices, Ints

Singles = NDArray[np.float32]

# For each of 120 words: the greatest, the least, the mean, and early windows less late ones.
POOLS = 4
VIEW_WIDTH = 120 * POOLS
_LEAST_POINTS = 8
_MOST_STEPS = 12
# Standardized values are held within this, so that no power of one overflows.
_LARGEST = 1e6


@record("views")
@dataclass(frozen=True)
class Views:
    """Random views of streams that are resampled to one length and standardized."""

    points: int
    scaler: Scaler
    weights: Floats  # (views, 2, channels): two mixtures of the channels
    shapes: Ints  # (views, 4): delay, block, differences, steps, as in the engine

    @classmethod
    def draw(cls, streams: Streams, count: int, generator: np.random.Generator) -> Self:
        values = streams.values
        ends = np.stack([values.min(axis=0), values.max(axis=0)])
        band = Band.of(ends, 4 * np.finfo(values.dtype).eps * np.abs(ends))
        scaler = Scaler.of(values.mean(axis=0, dtype=float), values.std(axis=0, dtype=float), band)
        points = max(int(np.median(streams.lengths)), _LEAST_POINTS)

        # Widths are log-uniform, one from each slice of their range, so that no scale is missed.
        shares = (np.arange(count) + generator.random(count)) / count
        widths = np.rint(3 * (points / 7.5) ** shares).astype(np.int64)
        delays = generator.integers(1, widths // 2, endpoint=True)
        blocks = -(-widths // _MOST_STEPS)
        # Every other view walks running sums; of the rest, a third walks changes.
        differences = np.arange(count) % 2 * (1 + (generator.random(count) < 1 / 3))
        shapes = np.column_stack([delays, blocks, differences, np.rint(widths / blocks)])

        # Half of the views mix only some channels, in case the others are noise.
        varying = np.flatnonzero(~scaler.constant)
        mixed = (len(varying) + 1) ** generator.random((count, 2, 1)) // 1
        mixed[generator.random(count) < 0.5] = len(varying)
        ranks = generator.random((count, 2, len(varying))).argsort(axis=2)
        weights = np.zeros((count, 2, values.shape[1]))
        weights[:, :, varying] = generator.normal(size=ranks.shape) * (ranks < mixed)
        return cls(points, scaler, weights, shapes.astype(np.int64))

    def __getitem__(self, chosen: Indices) -> Self:
        return replace(self, weights=self.weights[chosen], shapes=self.shapes[chosen])

    @property
    def width(self) -> int:
        return len(self.shapes) * VIEW_WIDTH

    def features(self, streams: Streams, n_jobs: int | None) -> Singles:
        """A row for each stream, by view, then word, then pool."""
        values = self.scaler.transform(_resampled(streams, self.points)).clip(-_LARGEST, _LARGEST)
        rows = np.empty((len(streams), self.width), dtype=np.float32)
        _native.pool_views(
            values, weights=self.weights, shapes=self.shapes, out=rows, n_jobs=as_jobs(n_jobs)
        )
        return rows


def _resampled(streams: Streams, points: int) -> Array:
    """Each path at evenly spaced times, or else evenly spaced along its points."""
    count, lengths, times = len(streams), streams.lengths, streams.times
    if times is None and (lengths == points).all():
        return streams.values.reshape(count, points, streams.values.shape[1])
    owners = np.repeat(np.arange(count), lengths)
    clock = np.arange(len(owners), dtype=float) - streams.offsets[owners]
    lasts = streams.offsets[1:] - 1
    if times is not None:
        clock = np.where(times[lasts][owners] > 0, times, clock)
    ends = clock[lasts]
    # All streams on one clock: stream i runs from 2i to 2i + 1, or stays at 2i.
    clock = 2 * owners + clock / np.where(ends > 0, ends, 1)[owners]
    wanted = 2 * np.arange(count)[:, None] + np.linspace(0, ends > 0, points, axis=1)
    return np.stack([np.interp(wanted, clock, channel) for channel in streams.values.T], axis=-1)
