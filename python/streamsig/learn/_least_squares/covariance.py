"""The conditional covariance of several targets, from a regression of products of residuals.

The shuffle identity gives the same covariance from an expected signature of twice the depth, but
as a small difference of large estimates, which often comes out negative.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from streamsig._samples.features import Band
from streamsig._stored.state import record
from streamsig._utils.typing import Floats
from streamsig.learn._least_squares.linear import LinearModel, solve
from streamsig.learn._least_squares.summary import Moments, Summary

# Features times pairs of targets. A summary holds this many numbers for each fold.
SIZE_LIMIT = 1 << 23
# Directions with a smaller share of the variance are exact identities between the targets.
_NEGLIGIBLE = 1e-10


def products(residuals: Floats) -> Floats:
    """The upper triangle of each row's outer product."""
    first, second = np.triu_indices(residuals.shape[1])
    return residuals[:, first] * residuals[:, second]


@record("covariance_model")
@dataclass(frozen=True)
class CovarianceModel:
    """A linear model of the covariance, in coordinates where its average is the identity."""

    linear: LinearModel
    coloring: Floats  # (targets, directions): back from those coordinates
    jitter: Floats
    floor: float

    @classmethod
    def fit(cls, summary: Summary) -> Self:
        """From a summary whose targets are `products`."""
        width = summary.width
        average = _symmetric(Moments.pool(summary.parts).mean[width:])
        variances = average.diagonal()
        deviations = np.sqrt(np.where(variances > 0, variances, 1.0))
        spectrum, basis = np.linalg.eigh(average / np.outer(deviations, deviations))
        kept = spectrum > _NEGLIGIBLE
        whitening = basis[:, kept] / np.sqrt(spectrum[kept]) / deviations[:, None]
        coloring = basis[:, kept] * np.sqrt(spectrum[kept]) * np.sqrt(variances)[:, None]
        upper = np.triu_indices(kept.sum())

        def whitened(rows: Floats) -> Floats:
            matrices = whitening.T @ _symmetric(rows[..., width:]) @ whitening
            return np.concatenate([rows[..., :width], matrices[..., *upper]], axis=-1)

        parts = tuple(
            Moments(p.weight, whitened(p.mean), whitened(p.factor)) for p in summary.parts
        )
        band = Band.join([summary.band[:width], Band.empty(len(upper[0]))])
        linear = solve(replace(summary, parts=parts, band=band))
        # No variance is known more finely than the standard error of its regression.
        floor = min(
            np.sqrt(2 * (linear.freedom.sum() / max(len(upper[0]), 1) + 1) / summary.rows), 1.0
        )
        still = min(variances.max(), 1.0) or 1.0
        return cls(linear, coloring, _NEGLIGIBLE * np.where(variances > 0, variances, still), floor)

    def predict(self, values: Floats) -> Floats:
        spectrum, basis = np.linalg.eigh(_symmetric(self.linear.predict(values)))
        # A negative variance shows the model to be wrong by at least that much.
        roots = self.coloring @ basis * np.sqrt(np.maximum(np.abs(spectrum), self.floor))[:, None]
        covariance: Floats = roots @ roots.mT + np.diag(self.jitter)
        return covariance


def _symmetric(triangles: Floats) -> Floats:
    size = int(np.sqrt(2 * triangles.shape[-1]))
    first, second = np.triu_indices(size)
    matrices = np.empty((*triangles.shape[:-1], size, size))
    matrices[..., first, second] = matrices[..., second, first] = triangles
    return matrices
