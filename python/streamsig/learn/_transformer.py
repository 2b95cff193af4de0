"""Signatures as a step of a scikit-learn pipeline."""

from collections.abc import Iterable
from functools import reduce
from os import PathLike
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import factorial
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import _check_feature_names_in, check_is_fitted

import streamsig as ss
from streamsig._streams import Streams
from streamsig._windows import window_bounds
from streamsig.learn._features import Band, Features, channel_ranges, chunks, column_levels
from streamsig.learn._inputs import StreamEstimator


class SignatureTransformer(TransformerMixin, StreamEstimator):  # type: ignore[misc]
    """Turn each stream into one row of signature or log-signature features.

    A column that is constant up to rounding on the training streams comes out exactly constant,
    so that a scaler further down a pipeline cannot inflate its last bits into a feature.

    Parameters
    ----------
    depth : int, default=3
        The length of the longest words.
    log : bool, default=False
        Give log-signatures.
    basis : {"lyndon", "words", "tensor"}, default="lyndon"
        The coordinates of log-signatures.
    embed : embedding or sequence of them, default=("time", "basepoint")
        Applied left to right. The default lets features see speed and level.
    window : window, optional
        Join the features of each window into the row. All streams must have equally many windows.
    rescale : bool, default=False
        Multiply level ``k`` by ``k!``, which undoes the decay of the higher levels.
    n_jobs : int, optional
        Threads to use; all cores by default.

    Attributes
    ----------
    n_channels_in_ : int
    channels_in_ : tuple of str or None
        The channel names seen in `fit`. Later streams are matched to them by name.
    n_windows_ : int

    Examples
    --------
    >>> from streamsig.learn import SignatureTransformer
    >>> X = [[[1, 1], [3, 4], [5, 2], [8, 6]], [[0, 0], [1, 0], [1, 1]]]
    >>> transformer = SignatureTransformer(2, log=True, embed=())
    >>> transformer.fit_transform(X)
    array([[7. , 5. , 1.5],
           [1. , 1. , 0.5]])
    >>> transformer.get_feature_names_out().tolist()
    ['L(x0)', 'L(x1)', 'L([x0,x1])']
    """

    def __init__(
        self,
        depth: int = 3,
        *,
        log: bool = False,
        basis: str = "lyndon",
        embed: Any = ("time", "basepoint"),
        window: Any = None,
        rescale: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.depth = depth
        self.log = log
        self.basis = basis
        self.embed = embed
        self.window = window
        self.rescale = rescale
        self.n_jobs = n_jobs

    @classmethod
    def from_metadata(cls, path: str | PathLike[str]) -> Self:
        """A transformer, ready for use, that computes the features of a Parquet feature file.

        It takes streams that are cut as `streamsig.files.read_settings` tells. It joins a
        stream's windows into one row, so with a window, `fit` it first to set their number.
        """
        from streamsig.files import read_settings

        settings = read_settings(path)
        names = ("depth", "log", "basis", "embed", "window")
        transformer = cls(**{name: settings[name] for name in names})
        if transformer.window is None:
            channels = settings["columns"]
            transformer._start(Streams(np.zeros((1, len(channels))), [0, 1], channels=channels))
            transformer._constant = np.zeros(0, np.intp)
            transformer._levels = transformer._slack = np.zeros(0)
        return transformer

    def fit(self, X: Any, y: Any = None) -> Self:
        """Note the channels of the streams `X`, and which columns are constant."""
        streams = self._start(X)
        first = self._rows(streams[:1])
        parts = (streams[rows] for rows in chunks(len(streams), first.shape[1]))
        self._note_constants(first[0], (self._band(part, self._rows(part)) for part in parts))
        return self

    def fit_transform(self, X: Any, y: Any = None) -> NDArray[Any]:
        """`fit`, then `transform`, computing the features once."""
        streams = self._start(X)
        rows = self._rows(streams)
        self._note_constants(rows[0], [self._band(streams, rows)])
        return self._finish(rows)

    def transform(self, X: Any) -> NDArray[Any]:
        """The features of the streams `X`, of shape (streams, features)."""
        return self._finish(self._rows(self._check_streams(X, reset=False)))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Names such as ``S(time,price)``; with windows, ``w0:S(time,price)``."""
        check_is_fitted(self)
        if hasattr(self, "n_features_in_"):
            _check_feature_names_in(self, input_features)
        names = ss.feature_names(self._channels, self.depth, embed=self.embed, basis=self._basis)
        if self.window is not None:
            names = [f"w{window}:{name}" for window in range(self.n_windows_) for name in names]
        return np.array(names, dtype=object)

    def _start(self, X: Any) -> Streams:
        for name in ("log", "rescale"):
            if not isinstance(getattr(self, name), bool | np.bool_):
                raise TypeError(f"{name} must be True or False, not {getattr(self, name)!r}")
        streams = self._check_streams(X, reset=True)
        self._letters = channel_ranges(streams[:1], self.embed).shape[1]
        self.n_windows_ = 1
        if self.window is not None:
            self.n_windows_ = len(window_bounds(streams[:1], self.window)[0])
            if not self.n_windows_:
                raise ValueError(f"stream 0 of X is too short for {self.window!r}")
            self._check_windows(streams)
        return streams

    def _check_windows(self, streams: Streams) -> None:
        owners = window_bounds(streams, self.window)[0]
        counts = np.bincount(owners, minlength=len(streams))
        if (counts != self.n_windows_).any():
            odd = (counts != self.n_windows_).argmax()
            raise ValueError(
                f"stream {odd} of X has {counts[odd]} windows, but each row is made of "
                f"{self.n_windows_}. Use Dyadic, or ss.signature for one row per window"
            )
        if (np.diff(owners) < 0).any():
            raise ValueError("window must list its queries stream by stream")

    def _rows(self, streams: Streams) -> NDArray[Any]:
        if self.window is not None:
            self._check_windows(streams)
        options = {"embed": self.embed, "window": self.window, "n_jobs": self.n_jobs}
        if self.log:
            rows = ss.logsignature(streams, self.depth, basis=self.basis, **options)
        else:
            rows = ss.signature(streams, self.depth, **options)
        return rows.reshape(len(streams), self.n_windows_ * rows.shape[-1])

    @property
    def _basis(self) -> str | None:
        return self.basis if self.log else None

    def _band(self, streams: Streams, rows: NDArray[Any]) -> Band:
        ranges = channel_ranges(streams, self.embed)
        if self.window is None:
            return Features(rows, ranges, self.depth, self._basis).band()
        # A window's ranges are taken as its share of the stream's, which errs on the small side.
        _, starts, stops = window_bounds(streams, self.window)
        steps = np.maximum(stops - starts - 1, 0).reshape(len(streams), -1)
        shares = steps / np.maximum(streams.lengths - 1, 1)[:, None]
        return Band.join(
            Features(values, ranges * share[:, None], self.depth, self._basis).band()
            for values, share in zip(np.hsplit(rows, self.n_windows_), shares.T, strict=True)
        )

    def _note_constants(self, row: NDArray[Any], bands: Iterable[Band]) -> None:
        band = reduce(Band.merge, bands)
        self._constant = np.flatnonzero(band.constant)
        self._levels = np.where((band.low <= 0) & (band.high >= 0), 0, row)[self._constant]
        self._slack = 2 * band.rounding[self._constant]

    def _finish(self, rows: NDArray[Any]) -> NDArray[Any]:
        values = rows[:, self._constant]
        close = np.abs(values - self._levels) <= self._slack
        rows[:, self._constant] = np.where(close, self._levels, values)
        if self.rescale:
            levels = column_levels(self._letters, self.depth, self._basis)
            rows *= np.tile(factorial(levels), self.n_windows_)
        return rows

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
