"""Signatures as a step of a scikit-learn pipeline."""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import factorial
from sklearn.base import TransformerMixin
from sklearn.utils import Tags

from streamsig._samples.clocks import ModelClock
from streamsig._samples.features import Band, Features, channel_ranges, chunks, column_levels
from streamsig._samples.labels import refuse_other_order
from streamsig._streams.batch import StreamsLike
from streamsig._streams.container import Streams
from streamsig._transforms.embeddings import Embed, Scale
from streamsig._transforms.forward import compute_rows
from streamsig._transforms.names import names_for
from streamsig._transforms.settings import Settings, check_basis
from streamsig._utils.checks import as_flag
from streamsig._utils.typing import Array, Reals, StrPath
from streamsig._windows.rules import Window, window_bounds
from streamsig.errors import InvalidValue
from streamsig.learn._base import StreamEstimator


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
        embed: Embed = ("time", "basepoint"),
        window: Window | None = None,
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
    def from_metadata(cls, path: StrPath) -> Self:
        """A transformer, ready for use, whose rows are those of a Parquet feature file.

        It takes streams that are cut as `streamsig.files.read_settings` tells. A file whose rows
        it cannot give, such as those of windows, is refused: `streamsig.FeatureSet.load` takes it.
        """
        from streamsig.files import read_settings

        settings = read_settings(path)
        others = {
            "windows or labels": settings["window"] or settings.get("windows"),
            "chosen words": settings.get("words"),
            "scales": Scale() in settings["embed"],
        }
        for name in (name for name, has in others.items() if has):
            raise InvalidValue(
                f"{path} has {name}, so a transformer would not give its rows. Use "
                f"streamsig.FeatureSet.load({str(path)!r})"
            )
        if settings["expected"]:
            raise InvalidValue(
                f"{path} holds means of signatures, which no transformer or FeatureSet gives. Read "
                "its settings with streamsig.files.read_settings"
            )
        transformer = cls(**{name: settings[name] for name in ("depth", "log", "basis", "embed")})
        channels, times = settings["columns"], [0] if settings["time"] else None
        transformer._start(
            Streams(np.ones((1, len(channels))), [0, 1], channels=channels, times=times)
        )
        if times and transformer._clock:
            unit = settings.get("time_unit")
            transformer._clock = ModelClock(True, None, settings["time"], unit)
        transformer._constant = np.zeros(0, np.intp)
        transformer._levels = transformer._slack = np.zeros(0)
        return transformer

    def fit(self, X: StreamsLike, y: object = None) -> Self:
        """Note the channels of the streams `X`, and which columns are constant."""
        streams = self._start(X, y)
        first = self._rows(streams[:1])
        parts = (streams[rows] for rows in chunks(len(streams), first.shape[1]))
        self._note_constants(first[0], (self._band(part, self._rows(part)) for part in parts))
        return self

    def fit_transform(self, X: StreamsLike, y: object = None) -> Reals:
        """`fit`, then `transform`, computing the features once."""
        streams = self._start(X, y)
        rows = self._rows(streams)
        self._note_constants(rows[0], [self._band(streams, rows)])
        return self._finish(rows)

    def transform(self, X: StreamsLike) -> Reals:
        """The features of the streams `X`, of shape (streams, features)."""
        return self._finish(self._rows(self._check_streams(X, reset=False)))

    def get_feature_names_out(
        self, input_features: Sequence[str] | None = None
    ) -> NDArray[np.object_]:
        """Names such as ``S(time,price)``; with windows, ``w0:S(time,price)``."""
        self._check_input_features(input_features)
        names = names_for(self._settings, self._channels)
        if self.window is not None:
            names = [f"w{window}:{name}" for window in range(self.n_windows_) for name in names]
        return np.array(names, dtype=object)

    def _start(self, X: StreamsLike, y: object = None) -> Streams:
        refuse_other_order(X, y)
        as_flag(self.rescale, "rescale")
        streams = self._check_streams(X, reset=True)
        self._letters = len(self._settings.letters(self._channels))
        self.n_windows_ = 1
        if self.window is not None:
            self.n_windows_ = len(window_bounds(streams[:1], self.window)[0])
            if not self.n_windows_:
                raise InvalidValue(f"stream 0 of X is too short for {self.window!r}")
            self._check_windows(streams, self.window)
        return streams

    def _check_windows(self, streams: Streams, window: Window) -> None:
        owners = window_bounds(streams, window)[0]
        counts = np.bincount(owners, minlength=len(streams))
        if (counts != self.n_windows_).any():
            odd = (counts != self.n_windows_).argmax()
            raise InvalidValue(
                f"stream {odd} of X has {counts[odd]} windows, but each row is made of "
                f"{self.n_windows_}. Use Dyadic, or ss.signature for one row per window"
            )
        if (np.diff(owners) < 0).any():
            raise InvalidValue("window must list its queries stream by stream")

    def _rows(self, streams: Streams) -> Reals:
        if self.window is not None:
            self._check_windows(streams, self.window)
        rows = compute_rows(self._settings, streams, self.n_jobs)
        return rows.reshape(len(streams), self.n_windows_ * rows.shape[-1])

    @property
    def _settings(self) -> Settings:
        # A search over parameters may vary `log` alone, so an unused basis is no mistake here.
        check_basis(self.basis)
        basis = self.basis if as_flag(self.log, "log") else "lyndon"
        return Settings.of(
            self.depth, log=self.log, basis=basis, embed=self.embed, window=self.window
        )

    def _band(self, streams: Streams, rows: Reals) -> Band:
        ranges = channel_ranges(self._settings, streams)
        if self.window is None:
            return Features(rows, ranges, self._settings).band()
        # A window's ranges are taken as its share of the stream's, which errs on the small side.
        _, starts, stops = window_bounds(streams, self.window)
        steps = np.maximum(stops - starts - 1, 0).reshape(len(streams), -1)
        shares = steps / np.maximum(streams.lengths - 1, 1)[:, None]
        return Band.join(
            Features(values, ranges * share[:, None], self._settings).band()
            for values, share in zip(np.hsplit(rows, self.n_windows_), shares.T, strict=True)
        )

    def _note_constants(self, row: Array, bands: Iterable[Band]) -> None:
        band = reduce(Band.merge, bands)
        self._constant = np.flatnonzero(band.constant)
        self._levels = np.where((band.low <= 0) & (band.high >= 0), 0, row)[self._constant]
        self._slack = 2 * band.rounding[self._constant]

    def _finish(self, rows: Reals) -> Reals:
        values = rows[:, self._constant]
        close = np.abs(values - self._levels) <= self._slack
        rows[:, self._constant] = np.where(close, self._levels, values)
        if self.rescale:
            levels = column_levels(self._settings, self._letters)
            rows *= np.tile(factorial(levels), self.n_windows_)
        return rows

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
