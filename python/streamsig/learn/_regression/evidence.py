"""What a regression keeps of the streams that it has seen, and the model that follows from it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np

from streamsig._samples.features import Band, Features, chunks, signature_features
from streamsig._stored.state import record
from streamsig._streams.container import Streams
from streamsig._utils.typing import Floats
from streamsig.learn._least_squares.blas import blas_threads_for
from streamsig.learn._least_squares.covariance import SIZE_LIMIT, CovarianceModel, products
from streamsig.learn._least_squares.linear import LinearModel, solve
from streamsig.learn._least_squares.summary import Folds, Summary
from streamsig.learn._regression.bounds import Bounds
from streamsig.learn._regression.problem import Problem, Targets


@record("regression_method")
@dataclass(frozen=True)
class Method:
    """The parameters of the latest fit, which a later `set_params` does not reach."""

    penalty: str | None
    alpha: float | None
    extrapolate: bool

    def solve(self, summary: Summary) -> LinearModel:
        return solve(summary, self.penalty, self.alpha, shared=True)


@record("regression_solution")
@dataclass(frozen=True)
class Solution:
    linear: LinearModel
    covariance: CovarianceModel | None
    bounds: Bounds | None

    def predict(self, values: Floats) -> Floats:
        return (
            self.bounds.predict(self.linear, values) if self.bounds else self.linear.predict(values)
        )


@dataclass(frozen=True)
class Sample:
    """Some streams, with all that goes with each."""

    streams: Streams
    targets: Targets
    weights: Floats
    folds: Folds


@record("regression_evidence")
@dataclass(frozen=True)
class Evidence:
    summary: Summary
    products: Summary | None  # of residuals, for the covariance
    extent: Floats | None  # the least and the greatest of each feature and target, if known

    @classmethod
    def gather(
        cls,
        earlier: "Evidence | None",
        sample: Sample,
        problem: Problem,
        method: Method,
        n_jobs: int | None,
    ) -> "Evidence":
        """The `earlier` evidence and that of the sample, which is read a chunk at a time."""
        width = signature_features(problem.settings, sample.streams[:1]).values.shape[1]
        outputs = problem.target_rows(sample.targets[:1], n_jobs)[0].size
        pairs = outputs * (outputs + 1) // 2
        with_covariance = problem.target_depth is not None and width * pairs <= SIZE_LIMIT
        extents = []

        @lru_cache(maxsize=1)
        def chunk(start: int, stop: int) -> tuple[Features, Floats, Band]:
            features = signature_features(problem.settings, sample.streams[start:stop], n_jobs)
            truth, band = problem.target_rows(sample.targets[start:stop], n_jobs)
            extents.append(np.hstack([_extent(features.values), _extent(truth)]))
            return features, truth, band

        def summarize(convert: Callable[[Floats, Floats, Band], tuple[Floats, Band]]) -> Summary:
            def one(rows: slice) -> Summary:
                features, truth, band = chunk(rows.start, rows.stop)
                truth, band = convert(features.values, truth, band)
                band = Band.join([features.band(), band])
                weights, folds = sample.weights[rows], sample.folds[rows]
                return Summary.of(features.values, truth, band, weights, folds)

            # Folding in a chunk costs as much as `width` more rows for each fold.
            size = width + outputs + pairs * with_covariance
            return Summary.total(map(one, chunks(len(sample.streams), size, least=10 * width)))

        with blas_threads_for(min(width, len(sample.streams)) // 2):
            new = cls(summarize(lambda _, *same: same), None, _extent(np.vstack(extents)))
            total = earlier.then(new) if earlier else new
            # This refuses overflow now, and not when solving.
            total.summary.scaler()
            if not with_covariance:
                return total
            linear = method.solve(total.summary)
            varying, band = ~linear.targets.constant, Band.empty(pairs)
            spread = summarize(lambda x, y, _: (products(linear.errors(x, y) * varying), band))
            if earlier and earlier.products:
                spread = earlier.products.then(spread)
        return cls(total.summary, spread, total.extent)

    def then(self, later: "Evidence") -> Self:
        extent = None
        if self.extent is not None and later.extent is not None:
            extent = _extent(np.vstack([self.extent, later.extent]))
        with blas_threads_for(self._size):
            spread = self.products and later.products and self.products.then(later.products)
            return type(self)(self.summary.then(later.summary), spread, extent)

    def solve(self, method: Method) -> Solution:
        with blas_threads_for(self._size):
            linear, bounds = method.solve(self.summary), None
            if self.extent is not None and not method.extrapolate:
                bounds = Bounds.fit(self.summary, self.extent, linear)
            covariance = CovarianceModel.fit(self.products) if self.products else None
        return Solution(linear, covariance, bounds)

    @property
    def _size(self) -> int:
        # Half the work of a ridge path is on vectors, which gains from threads only when large.
        return min(self.summary.width, self.summary.rows) // 2


def _extent(rows: Floats) -> Floats:
    return np.array([rows.min(axis=0), rows.max(axis=0)])
