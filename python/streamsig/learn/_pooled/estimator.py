"""What the estimators on pooled signatures share."""

from dataclasses import replace

import numpy as np

from streamsig._samples.inputs import as_generator
from streamsig._streams.batch import StreamsLike
from streamsig._streams.container import Streams, parts_of
from streamsig._time.stamps import is_dated
from streamsig._utils.checks import as_integer
from streamsig._utils.typing import Floats, Mask, Seed
from streamsig.errors import InvalidValue
from streamsig.learn._base import StreamEstimator
from streamsig.learn._least_squares.blas import blas_threads_for
from streamsig.learn._pooled.fit import Fit, fit_pooled
from streamsig.learn._pooled.grid import Grid
from streamsig.learn._pooled.model import PooledModel
from streamsig.learn._pooled.targets import Targets

DEFAULT_VIEWS = 192
_MOST_VIEWS = 10_000


class PooledEstimator(StreamEstimator):
    """An estimator that draws random views of its streams."""

    _model: PooledModel

    def __init__(
        self, views: int = DEFAULT_VIEWS, *, random_state: Seed = None, n_jobs: int | None = None
    ) -> None:
        self.views = views
        self.random_state = random_state
        self.n_jobs = n_jobs

    @property
    def _view_count(self) -> int:
        count = as_integer(self.views, "views", 1)
        if count > _MOST_VIEWS:
            raise InvalidValue(f"views must be at most {_MOST_VIEWS:,}, not {count:,}")
        return count

    def _fit_grid(self, streams: Streams) -> Grid:
        grid, stamps = Grid.fit(streams), parts_of(streams).stamps
        if grid.paced_points and stamps is not None and self._clock:
            # Durations have a unit, so later times must be of the same kind.
            self._clock = replace(self._clock, dated=is_dated(stamps))
        return grid

    def _fit_model(self, streams: Streams, targets: Targets) -> Fit:
        """Streams of no weight play no part."""
        count, generator = self._view_count, as_generator(self.random_state)
        used: Mask = targets.weights > 0
        if not used.all():
            streams, targets = streams[np.flatnonzero(used)], targets[np.flatnonzero(used)]
        targets = replace(targets, weights=targets.weights / targets.weights.mean())
        grid = self._fit_grid(streams)
        with blas_threads_for(len(streams)):
            fit = fit_pooled(grid, grid.values(streams), targets, count, generator, self.n_jobs)
        self.channel_importances_ = fit.channel_importances
        return fit

    def _scores(self, X: StreamsLike) -> Floats:
        streams = self._check_streams(X, reset=False)
        return self._model.scores(streams, self.n_jobs)
