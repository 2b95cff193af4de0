"""What estimators accept as `X`, and as `random_state`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_array

from streamsig._streams.batch import as_streams, has_levels, refuse_levels
from streamsig._streams.container import Streams, parts_of
from streamsig._streams.parts import refuse_values
from streamsig._utils.arrays import refuse_masked
from streamsig._utils.checks import checking
from streamsig._utils.typing import Indices, Reals, Seed
from streamsig.errors import InvalidValue

_MOST_PLAIN_CHANNELS = 16


def read_streams(
    x: Any, name: str, check_flat: Callable[..., Reals] = check_array, *, expected: bool = False
) -> Streams:
    """A set of finite streams, in which a 2-D array or a list of 1-D ones is single-channel.

    `check_flat` is scikit-learn's check of such an array. `expected` says that the caller knows
    which channels to expect, and so needs no guard against swapped axes.
    """
    if has_levels(x) or getattr(getattr(x, "columns", None), "nlevels", 1) > 1:
        refuse_levels(x, name)
    with checking(name):
        if is_flat(x):
            refuse_masked(x, name)
            x = check_flat(x, dtype=(np.float64, np.float32))[:, :, None]
        elif _is_list(x):
            x = [_as_points(item) for item in x] or Streams(np.empty(0), [0])
        elif not isinstance(x, Streams) and np.ndim(x) != 3:
            raise InvalidValue(
                f"{name} must have shape (streams, points, channels), not {np.shape(x)}"
            )
    streams = as_streams(x, name)
    if not expected:
        _refuse_transposed(x, streams, name)
    # The engine checks too, but it would number the streams within a chunk.
    if not (finite := np.isfinite(streams.values)).all():
        refuse_values(parts_of(streams), ~finite, name, "Fill or drop NaN and infinity")
    return streams


def _refuse_transposed(x: object, streams: Streams, name: str) -> None:
    """Refuse bare arrays that are far likelier to be ``(streams, channels, points)``."""
    channels, points = streams.values.shape[1], streams.lengths.max(initial=0)
    bare = not isinstance(x, Streams) and streams.channels is None
    if bare and channels > max(_MOST_PLAIN_CHANNELS, 2 * points):
        raise InvalidValue(
            f"{name} would be read as streams of {points} points and {channels} channels. If it is "
            f"(streams, channels, points), as in aeon and sktime, pass Streams.from_padded({name}, "
            f"channel_axis=1). If it does have that many channels, pass Streams.from_padded({name})"
        )


def _as_points(item: Any) -> Any:
    return np.asanyarray(item)[:, None] if np.ndim(item) == 1 else item


def take_samples(x: Any, rows: Indices) -> Any:
    """Some samples of whatever an estimator takes."""
    if isinstance(x, list | tuple):
        return [x[row] for row in rows]
    return x.iloc[rows] if hasattr(x, "iloc") else x[rows]


def as_generator(random_state: Seed) -> np.random.Generator:
    """A generator from a `random_state` of scikit-learn's kinds, or the generator given."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    with checking("random_state"):
        return np.random.default_rng(
            check_random_state(random_state).randint(2**31, dtype=np.int64)
        )


def some_rows(count: int, most: int, generator: np.random.Generator) -> Indices:
    """All of so many rows, or else `most` random ones, in order."""
    if count <= most:
        return np.arange(count)
    return np.sort(generator.choice(count, most, replace=False))


def _is_list(x: Any) -> bool:
    """Whether `x` holds one object for each stream, as a list or a column of arrays does."""
    if isinstance(x, list | tuple):
        return True
    return getattr(x, "ndim", None) == 1 and np.asarray(x).dtype == object


def is_flat(x: Any) -> bool:
    """Whether `x` is what scikit-learn usually takes, or no set of streams of any other kind."""
    if isinstance(x, Streams) or (type(x) is np.ndarray and x.ndim >= 3):
        return False
    with checking("X"):
        if not _is_list(x):
            return issparse(x) or np.asarray(x).ndim < 3
        first = next(iter(x), None)
        if first is None or np.ndim(first) > 1:
            return False
        # Nested lists may be a table; a list of arrays is streams, even if their lengths agree.
        nested = isinstance(first, list | tuple) and isinstance(x, list | tuple)
        return np.ndim(first) == 0 or (nested and all(np.size(item) == len(first) for item in x))


def as_random_state(random_state: Seed) -> np.random.RandomState:
    """What scikit-learn's splitters take, from any kind of seed."""
    return np.random.RandomState(as_generator(random_state).bit_generator)
