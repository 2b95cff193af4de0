"""The columns of a recipe, from whole streams or from a bank of running ones."""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from streamsig import _native
from streamsig._streams.batch import as_batch
from streamsig._streams.channels import channel_count
from streamsig._streams.container import Streams, parts_of
from streamsig._time.stamps import Stamps
from streamsig._transforms.embeddings import Scale
from streamsig._transforms.recipe import Recipe
from streamsig._utils.memory import new_array
from streamsig._utils.threads import as_jobs
from streamsig._utils.typing import Array, Channels, Ints
from streamsig._windows.keys import last_times
from streamsig._windows.queries import Queries, locate
from streamsig._windows.rules import ClockWindow, on_clock, plan_rows


class Columns(NamedTuple):
    """All but the keys of some rows."""

    features: Array  # (rows, features), in either order in memory
    points: Ints  # (rows, windows)
    last_times: Stamps | None  # which mean nothing in a row without points

    @staticmethod
    def zeros(rows: int, like: "Columns") -> "Columns":
        features = new_array((like.features.shape[1], rows), like.features.dtype).T
        features.fill(0)
        times = None if like.last_times is None else np.zeros(rows, like.last_times.dtype)
        return Columns(features, np.zeros((rows, like.points.shape[1]), np.int64), times)

    def masked_times(self) -> Array:
        """The `last_times`, masked in rows without points if there are any."""
        assert self.last_times is not None
        if np.count_nonzero(points := self.points[:, 0]) == len(points):
            return self.last_times
        return np.ma.masked_array(self.last_times, points == 0)

    def put(self, rows: Ints, part: "Columns") -> None:
        for own, values in zip(self, part, strict=True):
            if own is not None and values is not None:
                own[rows] = values


def window_width(recipe: Recipe, plan: _native.Transform, channels: int) -> int:
    return plan.width + channels * (Scale() in recipe.settings.embed)


def compute_columns(
    recipe: Recipe, streams: Streams, queries: Queries | None = None, n_jobs: int | None = None
) -> Columns:
    """The rows of the streams or their windows or, for a recipe that is `asked`, of `queries`."""
    batch, stamps = as_batch(streams), parts_of(streams).stamps
    plan = recipe.settings.plan_for(batch)
    planned = [plan_rows(streams, batch, each.window) for each in recipe.horizons()]
    windows, (count,) = [window for window, _ in planned], planned[0][1]
    if queries is not None:
        owners, times = locate(streams, queries)
        windows = [window and window.at(streams=owners, times=times) for window in windows]
        count = len(owners)
    width = window_width(recipe, plan, batch.channels)
    features = new_array((len(windows), width, count), batch.dtype)
    points = np.empty((len(windows), count), np.int64) if recipe.windows else None
    stops = None if queries is None else np.empty(count, np.int64)
    for index, window in enumerate(windows):
        own = None if points is None else points[index]
        plan.write_columns(
            batch,
            window=window,
            out=features[index],
            points=own,
            stops=stops,
            n_jobs=as_jobs(n_jobs),
        )
    latest = stamps if recipe.keyed_by_ticks else None
    if queries is not None and stops is not None:
        latest = np.asarray(last_times(streams, queries.streams, stops))
    counts = streams.lengths[None] if points is None else points
    return Columns(features.reshape(len(windows) * width, count).T, counts.T, latest)


def new_bank(recipe: Recipe, channels: Channels, dated: bool) -> tuple[_native.Bank, int]:
    """A bank for a recipe that goes by the clock, and the length of its rows."""
    plan = recipe.settings.plan(channels)
    windows = [on_clock(each, dated) for each in recipe.windows if isinstance(each, ClockWindow)]
    width = window_width(recipe, plan, channel_count(channels))
    return _native.Bank(plan, windows), len(windows) * width


def bank_columns(rows: int, width: int, windows: int, times: DTypeLike) -> Columns:
    """Where a bank writes its rows."""
    features = new_array((rows, width), np.float64)
    return Columns(features, np.empty((rows, windows), np.int64), np.empty(rows, times))
