"""Streams of any lengths as one array of standardized points."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from streamsig._samples.features import Band, Scaler, chunks
from streamsig._stored.state import record
from streamsig._streams.container import Streams
from streamsig._utils.typing import Array, Floats

LEAST_POINTS = 8
# Durations within this ratio of each other count as the same.
_SAME_DURATION = 1.02
# Standardized values are held within this, so that no power of one overflows.
_LARGEST = 1e6


@record("grid")
@dataclass(frozen=True)
class Grid:
    """Each stream stretched to `points`, and after that, if durations vary, at its own pace.

    The second copy has `paced_points` at intervals of `step`, and is zero once the stream is over.
    """

    scaler: Scaler
    points: int
    paced_points: int = 0
    step: float = 0.0

    @classmethod
    def fit(cls, streams: Streams) -> Self:
        values = streams.values
        ends = np.stack([values.min(axis=0), values.max(axis=0)])
        band = Band.of(ends, 4 * np.finfo(values.dtype).eps * np.abs(ends))
        scaler = Scaler.of(values.mean(axis=0, dtype=float), values.std(axis=0, dtype=float), band)
        points = max(int(np.median(streams.lengths)), LEAST_POINTS)
        durations = _durations(streams)
        # A few very long streams are cut short, rather than make the grid long for all.
        longest = min(durations.max(), 1.1 * np.quantile(durations, 0.95))
        if longest <= _SAME_DURATION * durations.min():
            return cls(scaler, points)
        step = max(np.median(durations) / (points - 1), longest / (3 * points))
        return cls(scaler, points, max(round(longest / step) + 1, points), float(step))

    @property
    def size(self) -> int:
        """The number of values for each stream."""
        return (self.points + self.paced_points) * len(self.scaler.mean)

    def values(self, streams: Streams) -> Floats:
        """An array of shape (streams, points + paced_points, channels)."""
        values = np.empty((len(streams), self.points + self.paced_points, len(self.scaler.mean)))
        for rows in chunks(len(values), self.size):
            self._fill(values[rows], streams[rows])
        return values.clip(-_LARGEST, _LARGEST, out=values)

    def _fill(self, values: Floats, streams: Streams) -> None:
        stretched, paced = np.split(values, [self.points], axis=1)
        if streams.times is None and (streams.lengths == self.points).all():
            points: Array = streams.values.reshape(stretched.shape)
        else:
            points = _sampled(streams, np.linspace(0, 1, self.points))
        stretched[:] = self.scaler.transform(points)
        if self.paced_points:
            times = np.arange(self.paced_points) * self.step
            durations = _durations(streams)[:, None]
            shares = np.minimum(times, durations) / np.where(durations > 0, durations, 1)
            paced[:] = self.scaler.transform(_sampled(streams, shares))
            paced[times > durations + self.step / 2] = 0


def _durations(streams: Streams) -> Floats:
    times = streams.times
    return np.asarray(
        streams.lengths - 1 if times is None else times[streams.offsets[1:] - 1], float
    )


def _sampled(streams: Streams, shares: Floats) -> Floats:
    """Each path at these shares of its duration, or else of its points."""
    count, times = len(streams), streams.times
    owners = np.repeat(np.arange(count), streams.lengths)
    clock = np.arange(len(owners), dtype=float) - streams.offsets[owners]
    lasts = streams.offsets[1:] - 1
    if times is not None:
        clock = np.where(times[lasts][owners] > 0, times, clock)
    ends = clock[lasts]
    # All streams on one clock: stream i runs from 2i to 2i + 1, or stays at 2i.
    clock = 2 * owners + clock / np.where(ends > 0, ends, 1)[owners]
    wanted = 2 * np.arange(count)[:, None] + shares * (ends > 0)[:, None]
    return np.stack([np.interp(wanted, clock, channel) for channel in streams.values.T], axis=-1)
