"""Signature features for estimators, standardized so that rounding never becomes a signal.

A column such as the increment of a closed loop is constant in theory and noisy in its last bits.
Dividing it by its standard deviation would turn that noise into a feature like any other.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from typing import Self

import numpy as np

from streamsig._stored.state import record
from streamsig._streams.container import Streams, channels_of, replaced
from streamsig._transforms.forward import compute_rows, embed
from streamsig._transforms.names import column_words
from streamsig._transforms.settings import Settings
from streamsig._utils.memory import check_memory
from streamsig._utils.typing import Array, Channels, Floats, Indices, Mask
from streamsig.errors import InvalidValue

# The engine's rounding errors stay under this share of the size of a word's anagrams.
_ROUNDING = 1e-12
# Most columns are seen to vary within this many rows, which spares them the full test.
_PROBE_ROWS = 16
_CHUNK_VALUES = 1 << 23
# As an index, it picks a column that is added after those of the letters.
_BLANK = -1
# Standardizing holds about so many copies of the features at once.
_COPIES = 4


@dataclass(frozen=True)
class Features:
    """Rows of signature coordinates, with what it takes to bound their rounding errors."""

    values: Array
    ranges: Floats  # (rows, channels): max minus min of each embedded channel
    settings: Settings
    channels: Channels = 0  # of the streams before embedding, where that matters

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice | Indices) -> Self:
        return replace(self, values=self.values[rows], ranges=self.ranges[rows])

    def rounding(self, columns: Indices) -> Floats:
        """How far rounding may have moved each value in these columns."""
        spellings, classes = _anagrams(self.settings, self.ranges.shape[1])
        wanted, position = np.unique(classes[columns], return_inverse=True)
        members = np.flatnonzero(np.isin(classes, wanted))
        members = members[np.argsort(classes[members], kind="stable")]
        largest = np.maximum.reduceat(
            np.abs(self.values[:, members]), np.searchsorted(classes[members], wanted), axis=1
        )
        # The product of ranges, one for each letter. A still channel underflows to zero.
        logs = np.pad(np.log(np.maximum(self.ranges, np.finfo(float).tiny)), ((0, 0), (0, 1)))
        reach = np.exp(sum(logs[:, letters] for letters in spellings[wanted].T))
        if self.settings.basis is None:
            reach /= _repeats(spellings[wanted])
        bound: Floats = _ROUNDING * np.maximum(largest, reach)[:, position]
        return bound

    def band(self) -> "Band":
        """For each column, the numbers that all its rows equal up to rounding."""
        band = Band.empty(self.values.shape[1])
        columns = np.arange(self.values.shape[1])
        for rows in (self[:_PROBE_ROWS], self):
            part = Band.of(rows.values[:, columns], rows.rounding(columns))
            band.low[columns], band.high[columns] = part.low, part.high
            band.rounding[columns] = part.rounding
            columns = np.flatnonzero(band.constant)
            if not len(columns):
                break
        return band


@record("band")
@dataclass(frozen=True)
class Band:
    """An interval for each column, which is empty unless the column is constant."""

    low: Floats
    high: Floats
    rounding: Floats  # the largest in any row, where the column is constant

    @property
    def constant(self) -> Mask:
        return self.low <= self.high

    @classmethod
    def of(cls, values: Floats, rounding: Floats | float = 0.0) -> "Band":
        """The band of values that rounding may have moved by so much."""
        return cls(
            (values - rounding).max(axis=0),
            (values + rounding).min(axis=0),
            np.broadcast_to(rounding, values.shape).max(axis=0),
        )

    @classmethod
    def empty(cls, columns: int) -> "Band":
        """The band of columns that are taken to vary."""
        return cls(np.full(columns, np.inf), np.full(columns, -np.inf), np.zeros(columns))

    @classmethod
    def join(cls, bands: Iterable["Band"]) -> "Band":
        """The band of several sets of columns, side by side."""
        return cls(*np.hstack([(band.low, band.high, band.rounding) for band in bands]))

    def __getitem__(self, columns: slice) -> "Band":
        return Band(self.low[columns], self.high[columns], self.rounding[columns])

    def merge(self, other: "Band") -> "Band":
        """The band of two sets of rows."""
        return Band(
            np.maximum(self.low, other.low),
            np.minimum(self.high, other.high),
            np.maximum(self.rounding, other.rounding),
        )


@record("scaler")
@dataclass(frozen=True)
class Scaler:
    """Centers and scales columns. Constant ones have an infinite scale, and so become zero."""

    mean: Floats
    scale: Floats

    @classmethod
    def fit(cls, features: Features) -> Self:
        values = features.values
        return cls.of(values.mean(axis=0), values.std(axis=0), features.band())

    @classmethod
    def of(cls, mean: Floats, deviation: Floats, band: Band) -> Self:
        if not np.isfinite(deviation).all():
            raise InvalidValue("the features overflow float64; rescale the streams or lower depth")
        return cls(mean, np.where(band.constant | (deviation == 0), np.inf, deviation))

    @property
    def constant(self) -> Mask:
        return np.isinf(self.scale)

    def __getitem__(self, columns: slice | Indices) -> Self:
        return type(self)(self.mean[columns], self.scale[columns])

    def transform(self, values: Floats) -> Floats:
        standardized = values - self.mean
        standardized /= self.scale
        return standardized


def signature_features(settings: Settings, streams: Streams, n_jobs: int | None = None) -> Features:
    """The signatures of some streams, in float64."""
    streams = in_float64(streams)
    width = settings.plan(channels_of(streams)).width
    check_memory(8 * _COPIES * len(streams) * width, f"scaling {len(streams):,} rows of {width:,}")
    values = compute_rows(settings, streams, n_jobs)
    return Features(values, channel_ranges(settings, streams), settings, channels_of(streams))


def column_levels(settings: Settings, letters: int) -> Indices:
    """The length of each column's word."""
    spellings, classes = _anagrams(settings, letters)
    levels: Indices = (spellings != _BLANK).sum(axis=1)[classes]
    return levels


@lru_cache(maxsize=8)
def _anagrams(settings: Settings, letters: int) -> tuple[Indices, Indices]:
    """The sorted letters of each class of anagrams, padded with blanks, and each column's class."""
    numbers: dict[tuple[int, ...], int] = {}
    words = column_words(settings, letters)
    classes = [numbers.setdefault(tuple(sorted(word)), len(numbers)) for word in words]
    spellings = [word + (_BLANK,) * (settings.depth - len(word)) for word in numbers]
    return np.array(spellings), np.array(classes)


def _repeats(spellings: Indices) -> Floats:
    """For each row of sorted letters, the product of the factorials of their counts."""
    run = product = np.ones(len(spellings))
    for before, letters in pairwise(spellings.T):
        run = np.where((letters == before) & (letters != _BLANK), run + 1, 1)
        product = product * run
    return product


def channel_ranges(settings: Settings, streams: Streams) -> Floats:
    """Max minus min of each channel of each embedded stream."""
    embedded = embed(streams, settings.embed)
    values, starts = embedded.values, embedded.offsets[:-1]
    ranges: Floats = np.maximum.reduceat(values, starts) - np.minimum.reduceat(values, starts)
    return ranges


def in_float64(streams: Streams) -> Streams:
    """Collinear features need more digits than float32 keeps."""
    if streams.values.dtype == np.float64:
        return streams
    return replaced(streams, values=streams.values.astype(np.float64))


def chunks(rows: int, width: int, least: int = 1) -> Iterator[slice]:
    """Runs of `least` rows or more whose `width` features fit in a fixed amount of memory."""
    size = max(_CHUNK_VALUES // max(width, 1), least)
    return (slice(start, min(start + size, rows)) for start in range(0, rows, size))
