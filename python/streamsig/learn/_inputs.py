"""What estimators accept as `X`, and how they remember its channels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from streamsig._arrays import _refuse_masked, run_of
from streamsig._inputs import as_streams
from streamsig._streams import Streams

Names = tuple[str, ...] | None
_DTYPES = (np.float64, np.float32)


class StreamEstimator(BaseEstimator):  # type: ignore[misc]
    """An estimator whose samples are streams."""

    n_channels_in_: int
    channels_in_: Names

    def _check_streams(self, X: Any, *, reset: bool) -> Streams:
        """`X` as streams. With `reset`, note their channels; without, hold them to those noted."""
        if reset:
            for name in ("n_features_in_", "feature_names_in_"):
                self.__dict__.pop(name, None)
        else:
            check_is_fitted(self)
        if _is_flat(X):
            if not reset and self.n_channels_in_ != 1:
                raise ValueError(
                    f"X is not 3-D, so each row would be a single-channel stream, but the model "
                    f"was fitted on {self.n_channels_in_} channels. For one stream, pass [X]"
                )
            _refuse_masked(X, "X")
            X = validate_data(self, X, reset=reset, dtype=_DTYPES)[:, :, None]
        streams = read_streams(X, "X")
        if not reset:
            return match_channels(streams, self._channels, "X", "the model was fitted on")
        if not len(streams):
            raise ValueError("X has no streams to fit on")
        self.n_channels_in_, self.channels_in_ = streams.values.shape[1], streams.channels
        return streams

    @property
    def _channels(self) -> int | tuple[str, ...]:
        return self.channels_in_ or self.n_channels_in_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


def read_streams(x: Any, name: str) -> Streams:
    """A set of finite streams, in which a 2-D array or a list of 1-D ones is single-channel."""
    streams = x if isinstance(x, Streams) else _as_set(x, name)
    # The engine checks too, but it would number the streams within a chunk.
    finite = np.isfinite(streams.values)
    if not finite.all():
        row, channel = np.unravel_index(finite.argmin(), finite.shape)
        stream = run_of(streams.offsets, int(row))
        raise ValueError(
            f"{name} is {streams.values[row, channel]} at stream {stream}, point "
            f"{row - streams.offsets[stream]}, channel {channel}; fill or drop NaN and infinity"
        )
    return streams


def _as_set(x: Any, name: str) -> Streams:
    if _is_flat(x):
        _refuse_masked(x, name)
        return as_streams(check_array(x, dtype=_DTYPES, input_name=name)[:, :, None])
    if not _is_list(x):
        if np.ndim(x) != 3:
            raise ValueError(
                f"{name} must have shape (streams, points, channels), not {np.shape(x)}"
            )
        return as_streams(x)
    items = list(x)
    if not items:
        return Streams(np.empty(0), [0])
    names = column_names(items[0])
    if names is not None:
        items = [
            _by_name(item, names, f"{name}[{i}]", f"{name}[0] has") for i, item in enumerate(items)
        ]
    elif np.ndim(items[0]) == 1:
        items = [np.asanyarray(item)[..., None] for item in items]
    streams = as_streams(items)
    return streams if names is None else with_values(streams, streams.values, names)


def match_channels(
    streams: Streams, known: int | tuple[str, ...], name: str, other: str
) -> Streams:
    """The streams with the `known` channels: by name if both sides have names, else in order."""
    count, names = (known, None) if isinstance(known, int) else (len(known), known)
    if not len(streams):
        return Streams(np.empty((0, count), streams.values.dtype), [0], channels=names)
    values = reordered(streams.values, streams.channels, known, name, other)
    return with_values(streams, values, names)


def _by_name(table: Any, known: int | tuple[str, ...], name: str, other: str) -> NDArray[Any]:
    """The points of one stream, which may be a data frame, with the `known` channels."""
    points = np.asanyarray(table)
    points = points[:, None] if points.ndim == 1 else points
    if points.ndim != 2:
        raise ValueError(f"{name} must have shape (points, channels), not {points.shape}")
    return reordered(points, column_names(table), known, name, other)


def column_names(table: Any) -> Names:
    """The names of a data frame's columns, if it is one and they are all strings."""
    names = tuple(getattr(table, "column_names", getattr(table, "columns", ())))
    return names if names and all(isinstance(name, str) for name in names) else None


def with_values(streams: Streams, values: NDArray[Any], channels: Names) -> Streams:
    """The same streams, times and keys with other channels."""
    return Streams._trusted(
        values, streams.offsets, channels, streams._stamps, streams.keys, None, streams._source
    )


def as_generator(random_state: Any) -> np.random.Generator:
    """A generator from a `random_state` of scikit-learn's kinds, or the generator given."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    return np.random.default_rng(check_random_state(random_state).randint(2**31, dtype=np.int64))


def reordered(
    values: NDArray[Any], names: Names, known: int | tuple[str, ...], name: str, other: str
) -> NDArray[Any]:
    count = known if isinstance(known, int) else len(known)
    if names is None or isinstance(known, int) or names == known:
        if values.shape[1] != count:
            raise ValueError(f"{name} has {values.shape[1]} channels, but {other} {count}")
        return values
    if sorted(names) != sorted(known):
        raise ValueError(f"{name} has the channels {list(names)}, but {other} {list(known)}")
    return values.take([names.index(channel) for channel in known], axis=1)


def _is_list(x: Any) -> bool:
    """Whether `x` holds one object for each stream, as a list or a column of arrays does."""
    if isinstance(x, list | tuple):
        return True
    return getattr(x, "ndim", None) == 1 and np.asarray(x).dtype == object


def _is_flat(x: Any) -> bool:
    """Whether `x` is what scikit-learn usually takes, or no set of streams of any other kind."""
    if isinstance(x, Streams):
        return False
    if not _is_list(x):
        return issparse(x) or np.asarray(x).ndim < 3
    first = next(iter(x), None)
    if first is None or np.ndim(first) > 1:
        return False
    # Nested lists may be a table; a list of arrays is streams, even if their lengths agree.
    return np.ndim(first) == 0 or (
        isinstance(first, list | tuple)
        and isinstance(x, list | tuple)
        and all(np.size(item) == len(first) for item in x)
    )
