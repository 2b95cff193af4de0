"""The same streams in every form that the cases need."""

from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
from rivals import walks

import streamsig as ss

CHANNELS, DEPTH = 4, 3
NAMES = list("abcd")
LAYOUT = {"by": "id", "time": "t"}
# Streams and points, which nothing was tuned to.
SIZES = {"tiny": (2, 13), "usual": (1_700, 57), "ten times that": (17_000, 57)}


class Sample:
    def __init__(self, streams, points):
        self.count, self.points = streams, points
        self.x = walks(streams, points, CHANNELS)
        self.rows = ss.signature(self.x, DEPTH)
        self.logs = ss.logsignature(self.x, DEPTH, basis="tensor")
        # A pair for every ten streams, since the peer keeps every cell of every pair.
        side = max(2, round((streams / 10) ** 0.5))
        self.left, self.right = self.x[:side] / 2, self.x[-side:, ::-1] / 2
        self.long = walks(streams * points, CHANNELS)

    @cached_property
    def frame(self):
        """A long table in the order of time, as ticks are recorded."""
        seconds = np.arange(self.points).repeat(self.count)
        frame = pd.DataFrame(self.x.swapaxes(0, 1).reshape(-1, CHANNELS), columns=NAMES)
        keys = np.tile(np.arange(self.count), self.points)
        return frame.assign(id=keys, t=np.datetime64("2024-01-02", "ns") + seconds * 10**9)

    @cached_property
    def table(self):
        return pa.Table.from_pandas(self.frame)

    @cached_property
    def streams(self):
        return ss.Streams.from_frame(self.table, **LAYOUT)

    @cached_property
    def labeled(self):
        """Streams, a number and a class for each: a fifth as many, but enough to learn from."""
        x = walks(max(self.count // 5, 24), self.points, CHANNELS)
        y = ss.logsignature(x, 2)[:, CHANNELS] + np.random.default_rng(1).normal(size=len(x)) / 9
        return x, y, (y > np.median(y)).astype(int)
