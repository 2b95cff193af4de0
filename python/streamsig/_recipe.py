"""Which features to compute: what files and Dask partitions share."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

import streamsig as ss
from streamsig._embeddings import as_chain
from streamsig._inputs import as_streams

_BLOCK = 1 << 15


@dataclass(frozen=True)
class Recipe:
    """The arguments of `signature` or, with `log`, of `logsignature`."""

    depth: int
    log: bool = False
    basis: str = "lyndon"
    embed: Any = ()
    window: Any = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "embed", as_chain(self.embed))
        if not self.log and self.basis != "lyndon":
            raise ValueError(f"basis {self.basis!r} is one of log-signatures; ask for log too")
        if getattr(self.window, "at", None) is not None:
            raise ValueError("Trailing(at=...) needs all streams in memory; call signature for it")

    def names(self, channels: int | Sequence[str]) -> list[str]:
        basis = self.basis if self.log else None
        return list(ss.feature_names(channels, self.depth, embed=self.embed, basis=basis))

    def transform(self, x: Any, n_jobs: int | None = None) -> NDArray[Any]:
        options = {"embed": self.embed, "window": self.window, "n_jobs": n_jobs}
        if self.log:
            return ss.logsignature(x, self.depth, basis=self.basis, **options)
        return ss.signature(x, self.depth, **options)

    def table(self, streams: ss.Streams, keys: pa.Table, n_jobs: int | None = None) -> pa.Table:
        names = self.names(streams.channels or streams.values.shape[1])
        return feature_table(keys, self.transform(streams, n_jobs), names)

    def mean(self, x: Any, n_jobs: int | None = None) -> ss.RunningExpectedSignature:
        """The expected signature of `x`, in a form that merges with others."""
        streams = as_streams(x)
        channels = streams.channels or streams.values.shape[1]
        mean = ss.RunningExpectedSignature(channels, self.depth, embed=self.embed)
        return mean.update(streams, n_jobs=n_jobs)


def feature_table(keys: pa.Table, features: NDArray[Any], names: list[str]) -> pa.Table:
    """The columns of `keys`, then a named one for each feature."""
    columns = np.empty(features.shape[::-1], features.dtype)
    step = max(64, _BLOCK // len(names))
    for start in range(0, len(features), step):  # NumPy's own transpose leaves the cache
        columns[:, start : start + step] = features[start : start + step].T
    names = [*keys.column_names, *names]
    if len(set(names)) < len(names):
        twice = Counter(names).most_common(1)[0][0]
        raise ValueError(f"two columns of the result would be named {twice!r}; rename the input's")
    return pa.table([*keys.columns, *map(pa.array, columns)], names=names)
