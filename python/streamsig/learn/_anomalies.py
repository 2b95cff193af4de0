"""Unusual streams, by the distance of their whitened signatures from those of normal ones."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from sklearn.base import OutlierMixin

from streamsig._samples.features import chunks, in_float64, signature_features
from streamsig._samples.inputs import as_generator, some_rows
from streamsig._streams.batch import StreamsLike
from streamsig._streams.container import Streams
from streamsig._transforms.embeddings import Embed
from streamsig._transforms.forward import compute_rows
from streamsig._transforms.settings import Settings
from streamsig._utils.checks import as_integer, is_number
from streamsig._utils.memory import check_memory
from streamsig._utils.typing import Floats, Ints, Seed
from streamsig.errors import InvalidValue
from streamsig.learn._base import StreamEstimator

# The least variance, among standardized columns, of a direction in which no normal stream varies.
_NARROW = 1e-8
# Directions with less are not kept: the references have no part in them.
_FLAT = 1e-12
# A column's scale is at least so many times its rounding, which then counts for little.
_OVER_ROUNDING = 1e8
# The scale of the columns of a channel that never moves, and the most deviations that count.
_LEAST_SCALE, _FARTHEST = 1e-50, 1e100
# A stream within this squared distance of a reference is that reference.
_SAME = 1e-8
# The threshold is a quantile of the scores of so many references.
_SCORED = 2000


class SignatureAnomalyDetector(OutlierMixin, StreamEstimator):  # type: ignore[misc]
    """Score each stream by how far its signature is from that of the nearest normal stream.

    Distances are Mahalanobis ones, so units do not matter. A direction in which normal streams
    never vary counts as very narrow. A training stream is scored as if it had been left out, so
    the detector can rank the streams that it was fitted on.

    Parameters
    ----------
    depth : int, default=3
        The length of the longest words.
    embed : embedding or sequence of them, default="time"
        Add ``"basepoint"`` if the level of a stream matters, and ``"lead_lag"`` for its roughness.
    contamination : float, default=0.05
        The share of streams like the training ones that `predict` calls outliers.
    references : int, default=10000
        The most training streams that are kept as neighbors. All count towards the covariance.
    random_state : int, RandomState or Generator, optional
        Chooses the references, if there is a choice.
    n_jobs : int, optional
        Threads for the signatures; all cores by default.

    Attributes
    ----------
    offset_ : float
        The score under which a stream is an outlier.

    Notes
    -----
    The method is that of the package ``signature-mahalanobis-knn``.

    Examples
    --------
    >>> import numpy as np
    >>> from streamsig.learn import SignatureAnomalyDetector
    >>> walks = np.random.default_rng(0).normal(size=(300, 30, 2)).cumsum(axis=1)
    >>> walks[17, 10:20] += 15
    >>> print(SignatureAnomalyDetector().fit(walks).score_samples(walks).argmin())
    17
    """

    def __init__(
        self,
        depth: int = 3,
        *,
        embed: Embed = "time",
        contamination: float = 0.05,
        references: int = 10_000,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.depth = depth
        self.embed = embed
        self.contamination = contamination
        self.references = references
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: StreamsLike, y: object = None) -> Self:
        """Learn from the streams `X`, most of them normal, in bounded memory."""
        if not (is_number(self.contamination) and 0 < self.contamination <= 0.5):
            raise InvalidValue(f"contamination must be in (0, 0.5], not {self.contamination!r}")
        most = as_integer(self.references, "references", 2)
        streams, generator = self._check_streams(X, reset=True), as_generator(self.random_state)
        if len(streams) < 2:
            raise InvalidValue("X has 1 sample, but what is normal needs 2 streams or more")
        self._count, width = len(streams), self._settings.plan(self._channels).width
        kept = max(min(most, self._count), min(width, self._count))
        check_memory(32 * kept * width, f"whitening {width:,} features")

        references = streams[some_rows(self._count, most, generator)]
        features = signature_features(self._settings, references, self.n_jobs)
        few = features[some_rows(len(features), 64, np.random.default_rng(0))]
        least = _OVER_ROUNDING * np.median(few.rounding(np.arange(width)), axis=0)
        rows = features.values
        parts = iter([rows]) if len(rows) == self._count else self._parts(streams, width)
        self._fit_axes(parts, rows, np.maximum(least, _LEAST_SCALE))
        self._references = np.vstack([self._whiten(rows[part])[0] for part in chunks(*rows.shape)])
        scores = self._scores(rows[some_rows(len(rows), _SCORED, np.random.default_rng(0))])
        self.offset_ = float(np.quantile(scores, float(self.contamination)))
        return self

    def score_samples(self, X: StreamsLike) -> Floats:
        """Minus the distance of each stream from the nearest normal one: higher is more normal."""
        streams = self._check_streams(X, reset=False)
        return np.concatenate([[], *map(self._scores, self._parts(streams, len(self._mean)))])

    def decision_function(self, X: StreamsLike) -> Floats:
        """`score_samples` less `offset_`, which is negative for outliers."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: StreamsLike) -> Ints:
        """1 for each normal stream, and -1 for each outlier."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    @property
    def _settings(self) -> Settings:
        return Settings.of(self.depth, embed=self.embed)

    def _parts(self, streams: Streams, width: int) -> Iterator[Floats]:
        size = len(streams.values) // max(len(streams), 1) * self.n_channels_in_
        for chunk in chunks(len(streams), 2 * (width + size)):
            yield np.asarray(compute_rows(self._settings, in_float64(streams[chunk]), self.n_jobs))

    @np.errstate(over="ignore", invalid="ignore")
    def _fit_axes(self, parts: Iterator[Floats], sample: Floats, least: Floats) -> None:
        """The mean, scales and principal axes of all rows, of which `sample` holds some."""
        count, width = self._count, sample.shape[1]
        if is_wide := count <= width:
            rows = np.vstack(list(parts))
            self._mean, deviation = rows.mean(axis=0), rows.std(axis=0)
        else:
            # Sums about a center that is near the mean lose no digits.
            center, total, scatter = sample.mean(axis=0), np.zeros(width), np.zeros((width, width))
            for part in parts:
                centered = part - center
                total += centered.sum(axis=0)
                scatter += centered.T @ centered
            covariance = scatter / count - np.outer(total / count, total / count)
            self._mean, deviation = center + total / count, np.sqrt(np.diag(covariance).clip(0))
        if not np.isfinite(deviation).all():
            raise InvalidValue("the features overflow float64; rescale the streams or lower depth")
        self._scale = np.maximum(deviation, least)
        if is_wide:
            axes, sizes, _ = np.linalg.svd(((rows - self._mean) / self._scale).T, False)
            variances = sizes**2 / count
        else:
            variances, axes = np.linalg.eigh(covariance / np.outer(self._scale, self._scale))
        # Chance alone makes the least variance of a small sample about this small.
        chance, varies = max(count**-2.0, _NARROW), variances > _FLAT
        # A direction is flat by nature only if there were streams to spare for it.
        self._narrow = _NARROW if count > 2 * varies.sum() else chance
        self._axes, self._widths = axes[:, varies], np.sqrt(variances[varies] + chance)

    def _whiten(self, rows: Floats) -> tuple[Floats, Floats]:
        """The whitened coordinates along the axes, and the squared distance across them."""
        with np.errstate(over="ignore"):
            standardized = ((rows - self._mean) / self._scale).clip(-_FARTHEST, _FARTHEST)
        along = standardized @ self._axes
        standardized -= along @ self._axes.T
        return along / self._widths, _squares(standardized) / self._narrow

    def _scores(self, rows: Floats) -> Floats:
        references, scores = self._references, np.empty(len(rows))
        halves = _squares(references) / 2
        for chunk in chunks(len(rows), 8 * max(len(references), rows.shape[1]), least=64):
            points, across = self._whiten(rows[chunk])
            nearness = points @ references.T
            nearness -= halves
            nearest = nearness.argmax(axis=1)
            is_own = _squares(points - references[nearest]) < _SAME
            if is_own.any():
                nearness[is_own, nearest[is_own]] = -np.inf
                nearest = nearness.argmax(axis=1)
            gaps = points - references[nearest]
            # What a reference's distance gains once it is left out of the covariance too.
            own, rest = points[is_own], self._count - 1 - _squares(points[is_own])
            across[is_own] += (own * gaps[is_own]).sum(axis=1) ** 2 / rest.clip(_FLAT)
            # A copy is at no distance, or its rounding would decide where all are copies.
            squares = _squares(gaps) + across
            scores[chunk] = -np.sqrt(squares * (squares >= _SAME))
        return scores


def _squares(rows: Floats) -> Floats:
    squares: Floats = np.einsum("ij,ij->i", rows, rows)
    return squares
