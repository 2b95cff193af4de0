from collections.abc import Sequence
from typing import Any, Self, TypeAlias, final

import numpy as np
from numpy.typing import ArrayLike, NDArray
from typing_extensions import disjoint_base

__all__ = [
    "Algebra",
    "Embedder",
    "Running",
    "Transform",
    "__version__",
    "are_alike",
    "lyndon_words",
    "merge_moments",
    "pool_views",
    "shuffle",
    "simd_levels",
    "small_call",
    "standard_cut",
    "thread_count",
    "window_bounds",
    "window_count",
    "words",
]

_Array: TypeAlias = NDArray[Any]
_Batch: TypeAlias = tuple[Any, int, Any, _Array | None]
_Chain: TypeAlias = Sequence[tuple[str, Any]]
_Window: TypeAlias = tuple[str, Any, Any]
_Moments: TypeAlias = tuple[float, NDArray[np.float64], NDArray[np.float64]]
_Word: TypeAlias = tuple[int, ...]

__version__: str

def simd_levels() -> tuple[list[str], str]: ...
def pool_views(
    values: _Array, weights: _Array, shapes: _Array, out: _Array, n_jobs: int | None
) -> None: ...
def thread_count(n_jobs: int | None) -> int: ...
def are_alike(items: tuple[Any, ...]) -> bool: ...
def words(channels: int, depth: int) -> list[_Word]: ...
def lyndon_words(channels: int, depth: int) -> list[_Word]: ...
def standard_cut(word: _Word) -> int | None: ...
def shuffle(u: _Word, v: _Word) -> dict[_Word, int]: ...
def small_call(x: Any, depth: Any, basis: Any, n_jobs: Any, cache: Any) -> _Array | None: ...
def merge_moments(first: _Moments, second: _Moments) -> _Moments: ...
def window_count(batch: _Batch, window: _Window, points: int) -> tuple[int, int]: ...
def window_bounds(
    batch: _Batch, window: _Window
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]: ...

@final
class Transform:
    def __new__(
        cls,
        channels: int,
        depth: int,
        chain: _Chain,
        basis: str | None,
        words: Sequence[_Word] | None,
    ) -> Self: ...
    @property
    def width(self) -> int: ...
    def write(
        self, batch: _Batch, window: _Window | None, out: _Array, n_jobs: int | None
    ) -> None: ...
    def vjp(
        self,
        batch: _Batch,
        window: _Window | None,
        mean: tuple[_Array | None] | None,
        cotangent: _Array,
        out: _Array,
        n_jobs: int | None,
    ) -> None: ...
    def moments(self, batch: _Batch, weights: _Array | None, n_jobs: int | None) -> _Moments: ...

@final
class Embedder:
    def __new__(cls, channels: int, chain: _Chain) -> Self: ...
    @property
    def channels(self) -> int: ...
    def points(self, points: int) -> int: ...
    def write(self, batch: _Batch, out: _Array) -> None: ...

@final
class Algebra:
    def __new__(cls, channels: int, depth: int) -> Self: ...
    def width(self, basis: str | None) -> int: ...
    def apply(self, name: str, basis: str, arrays: Sequence[_Array], out: _Array) -> None: ...

@disjoint_base
class Running:
    def __new__(cls, *_args: Any, **_kwargs: Any) -> Self: ...
    def update(self, points: ArrayLike, times: Any = None) -> None: ...
    @property
    def value(self) -> NDArray[np.float64]: ...
    def reset(self) -> None: ...
    def _start(
        self,
        shape: tuple[int, int],
        chain: _Chain,
        length: int | None,
        duration: float | None,
        needs_times: bool,
    ) -> None: ...
    def _stored(self) -> tuple[Any, ...]: ...
    def _restore(self, stored: tuple[Any, ...]) -> None: ...
