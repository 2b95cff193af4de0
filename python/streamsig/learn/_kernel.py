"""The signature kernel as features, with its scales chosen from the training streams."""

from typing import Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import TransformerMixin

from streamsig._kernels.calls import KernelCall
from streamsig._kernels.settings import KernelSettings
from streamsig._samples.features import chunks, in_float64
from streamsig._samples.inputs import as_generator, some_rows
from streamsig._samples.labels import refuse_other_order
from streamsig._streams.batch import StreamsLike
from streamsig._streams.container import Streams
from streamsig._transforms.forward import embed
from streamsig._utils.checks import as_integer, is_number
from streamsig._utils.memory import check_memory
from streamsig._utils.runs import offsets_of, ranges
from streamsig._utils.typing import Floats, Seed
from streamsig.errors import InvalidValue
from streamsig.learn._base import StreamEstimator

# A stream lasts so many bandwidths, so that only points at about the same time are alike.
_DURATION = 4.0
# The bandwidth is that at which half the pairs of a few streams are more alike than this.
_SIMILARITY = 0.08
_TRIED_STREAMS = 24
# Bounds on it, in standard deviations for each coordinate, and how often the range is halved.
_BANDWIDTHS, _HALVINGS = (0.05, 50.0), 9
# Added to the landmarks' Gram matrix, so that near copies do not inflate its errors.
_RIDGE = 1e-6
# A channel whose deviation is under this share of its size is constant but for rounding.
_ROUNDING = 1e-13


class SignatureKernel(TransformerMixin, StreamEstimator):  # type: ignore[misc]
    """Turn streams into rows whose inner products are their normalized signature kernels.

    So any linear model after it is a kernel model. The kernel is the Gaussian one, on standardized
    channels, their recent past and time. With more training streams than `landmarks`, the rows
    approximate it through so many random ones (the Nystroem method).

    Parameters
    ----------
    landmarks : int, default=500
        The most training streams that others are compared with. Each gives a column.
    bandwidth : float, optional
        In standard deviations. By default, that at which the median kernel is about 0.08.
    points : int, default=48
        Longer streams are averaged down to so many points. The work grows as its square.
    lags : int, default=2
        Each point is joined by so many earlier ones, so that local shapes are compared.
    random_state : int, RandomState or Generator, optional
        Chooses the landmarks, if there is a choice.
    n_jobs : int, optional
        Threads to use; all cores by default.

    Attributes
    ----------
    scale_ : array of shape (channels,)
        What each channel is divided by. It is infinite for one that never varies.
    bandwidth_ : float
    landmark_indices_ : array of int
        The training stream of each column.

    See Also
    --------
    streamsig.kernels.gram : The kernel of streams as they are.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.svm import LinearSVC
    >>> from streamsig.learn import SignatureKernel
    >>> turns = np.arange(20) % 2
    >>> angles = np.linspace(0, 6, 15) * (2 * turns[:, None] - 1) + np.arange(20)[:, None] / 20
    >>> X = np.stack([np.cos(angles), np.sin(angles)], axis=-1)
    >>> make_pipeline(SignatureKernel(), LinearSVC()).fit(X[:10], turns[:10]).score(X, turns)
    1.0
    """

    def __init__(
        self,
        landmarks: int = 500,
        *,
        bandwidth: float | None = None,
        points: int = 48,
        lags: int = 2,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.landmarks = landmarks
        self.bandwidth = bandwidth
        self.points = points
        self.lags = lags
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: StreamsLike, y: object = None) -> Self:
        """Choose the scales, the bandwidth and the landmarks from the streams `X`."""
        refuse_other_order(X, y)
        self._fit(self._check_streams(X, reset=True))
        return self

    def fit_transform(self, X: StreamsLike, y: object = None) -> Floats:
        """`fit`, then `transform`, comparing the landmarks once."""
        refuse_other_order(X, y)
        streams = self._check_streams(X, reset=True)
        gram = self._fit(streams)
        return gram @ self._whitening if len(gram) == len(streams) else self._rows(streams)

    def transform(self, X: StreamsLike) -> Floats:
        """The features of the streams `X`, of shape (streams, landmarks)."""
        return self._rows(self._check_streams(X, reset=False))

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        """Names such as ``landmark7``, after the training stream."""
        self._check_input_features(input_features)
        return np.array([f"landmark{index}" for index in self.landmark_indices_], dtype=object)

    def _fit(self, streams: Streams) -> Floats:
        """Returns the Gram matrix of the landmarks."""
        count = as_integer(self.landmarks, "landmarks", 1)
        self._points = as_integer(self.points, "points", 2)
        self._lags = as_integer(self.lags, "lags", 0)
        if self._lags >= self._points:
            raise InvalidValue(f"lags must be under points, {self._points}, not {self._lags}")
        given = self.bandwidth
        if given is not None and not (is_number(given) and 1e-100 < given < 1e100):
            raise InvalidValue(f"bandwidth must be a positive number or None, not {given!r}")
        if len(streams) == len(streams.values) > 1:
            raise InvalidValue(
                f"every stream of X has one point, of {self.n_channels_in_} feature(s), so every "
                "kernel would be 1. Pass an array (streams, points, channels) with more points"
            )
        self.landmark_indices_ = some_rows(len(streams), count, as_generator(self.random_state))
        check_memory(40 * len(self.landmark_indices_) ** 2, "comparing the landmarks")

        values = _shortened(streams, self._points).values[:, 1:]
        with np.errstate(over="ignore", invalid="ignore"):
            self._mean, deviation = values.mean(axis=0), values.std(axis=0)
        if not np.isfinite(deviation).all():
            raise InvalidValue("the variance of X overflows float64; scale the values down")
        self.scale_ = np.where(deviation > _ROUNDING * np.abs(self._mean), deviation, np.inf)
        landmarks = streams[self.landmark_indices_]
        self.bandwidth_ = self._search(landmarks) if given is None else float(given)
        self._landmarks = self._paths(landmarks, self.bandwidth_)
        gram = self._gram(self._landmarks)
        variances, axes = np.linalg.eigh(gram)
        self._whitening = axes / np.sqrt(np.maximum(variances, 0) + _RIDGE) @ axes.T
        return gram

    def _search(self, streams: Streams) -> float:
        if len(streams) < 2:
            return 1.0
        few = streams[some_rows(len(streams), _TRIED_STREAMS, np.random.default_rng(0))]

        def similarity(bandwidth: float) -> float:
            gram = self._gram(self._paths(few, bandwidth))
            return float(np.median(gram[np.triu_indices(len(few), 1)]))

        narrow, wide = _BANDWIDTHS
        # Level 0 keeps short streams somewhat alike at any bandwidth.
        least = similarity(narrow)
        for _ in range(_HALVINGS):
            middle = (narrow * wide) ** 0.5
            is_narrow = similarity(middle) < least + (1 - least) * _SIMILARITY
            narrow, wide = (middle, wide) if is_narrow else (narrow, middle)
        return wide

    def _paths(self, streams: Streams, bandwidth: float) -> Streams:
        """Time, and the standardized channels with their lags, in bandwidths."""
        short = _shortened(streams, self._points)
        coordinates = max(np.isfinite(self.scale_).sum(), 1) * (1 + self._lags)
        with np.errstate(over="ignore"):
            values = (short.values[:, 1:] - self._mean) / self.scale_ / bandwidth
        # Points this far out are like no others, and any further their distances would overflow.
        values = values.clip(-1e100, 1e100) / np.sqrt(coordinates)
        rows, starts = np.arange(len(values)), np.repeat(short.offsets[:-1], short.lengths)
        lagged = [values[np.maximum(rows - lag, starts)] for lag in range(1 + self._lags)]
        return Streams(np.hstack([_DURATION * short.values[:, :1], *lagged]), short.offsets)

    def _gram(self, x: Streams, y: Streams | None = None) -> Floats:
        settings = KernelSettings.of(bandwidth=1.0, normalize=True, tolerance=1e-4)
        gram = KernelCall("gram", settings, x, y, self.n_jobs, whole=False).values()
        return np.asarray(gram, np.float64)

    def _rows(self, streams: Streams) -> Floats:
        rows = self._gram(self._paths(streams, self.bandwidth_), self._landmarks)
        for chunk in chunks(*rows.shape):
            rows[chunk] = rows[chunk] @ self._whitening
        return rows


def _shortened(streams: Streams, points: int) -> Streams:
    """Time from 0 to 1 and then the channels, averaged over at most so many runs of points."""
    timed = embed(in_float64(streams), "time")
    if streams.lengths.max(initial=0) <= points:
        return Streams(timed.values, timed.offsets)
    counts = np.minimum(streams.lengths, points)
    runs, owners = ranges(np.zeros_like(counts), counts), np.repeat(np.arange(len(counts)), counts)
    starts = timed.offsets[owners] + runs * streams.lengths[owners] // counts[owners]
    sizes = np.diff(starts, append=len(timed.values))[:, None]
    shares = timed.values / np.repeat(sizes, sizes[:, 0], axis=0)
    return Streams(np.add.reduceat(shares, starts), offsets_of(counts))
