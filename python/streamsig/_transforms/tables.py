"""Keys and features as one table: what files and Dask share."""

from collections import Counter

import numpy as np

from streamsig._streams.container import Streams, channels_of
from streamsig._transforms.forward import compute_rows
from streamsig._transforms.names import names_for
from streamsig._transforms.settings import Settings
from streamsig._utils.extras import needs
from streamsig._utils.typing import Reals, SameTable
from streamsig._windows.keys import window_keys
from streamsig._windows.rules import Fading
from streamsig.errors import InvalidValue

with needs("frames"):
    import narwhals as nw
    import pyarrow as pa

_BLOCK = 1 << 15


def check_in_parts(settings: Settings) -> Settings:
    """Refuse settings that cannot be computed a part of the streams at a time."""
    if getattr(settings.window, "at", None) is not None:
        raise InvalidValue("Trailing(at=...) needs all streams in memory; call signature for it")
    if isinstance(settings.window, Fading) or getattr(settings.window, "exact", False):
        raise InvalidValue(f"{settings.window!r} needs all streams in memory; call signature")
    return settings


def row_keys(settings: Settings, streams: Streams) -> SameTable:
    """Whose each row of features is."""
    return streams.keys if settings.window is None else window_keys(streams, settings.window)


def feature_table(
    settings: Settings, streams: Streams, keys: SameTable, n_jobs: int | None = None
) -> SameTable:
    names = names_for(settings, channels_of(streams))
    return with_features(keys, compute_rows(settings, streams, n_jobs), names)


def with_features(keys: SameTable, features: Reals, names: list[str]) -> SameTable:
    """The columns of `keys`, then a named one for each feature."""
    frame = nw.from_native(keys, eager_only=True)
    if len({*frame.columns, *names}) < len(frame.columns) + len(names):
        twice = Counter([*frame.columns, *names]).most_common(1)[0][0]
        raise InvalidValue(
            f"two columns of the result would be named {twice!r}; rename the input's"
        )
    if not isinstance(keys, pa.Table):
        added = nw.from_numpy(features, names, backend=frame.implementation)
        return nw.concat([frame, added], how="horizontal").to_native()
    columns = np.empty(features.shape[::-1], features.dtype)
    step = max(64, _BLOCK // len(names))
    for start in range(0, len(features), step):  # NumPy's own transpose leaves the cache
        columns[:, start : start + step] = features[start : start + step].T
    return pa.table([*keys.columns, *map(pa.array, columns)], names=[*frame.columns, *names])
