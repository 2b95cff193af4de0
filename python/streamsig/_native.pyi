from collections.abc import Callable, Sequence
from typing import Any, Protocol, Self, TypeAlias, final

import numpy as np
from numpy.typing import ArrayLike, NDArray
from typing_extensions import disjoint_base

__all__ = [
    "Algebra",
    "Bank",
    "Embedder",
    "Embedding",
    "Kernel",
    "Operator",
    "Running",
    "Transform",
    "Window",
    "__version__",
    "are_alike",
    "lyndon_words",
    "memory_limit",
    "merge_moments",
    "padded_bounds",
    "pool_views",
    "shuffle",
    "simd_levels",
    "small_call",
    "standard_cut",
    "thread_count",
    "words",
    "xla_close",
    "xla_handler",
    "xla_register",
]

_Array: TypeAlias = NDArray[Any]
_Ints: TypeAlias = NDArray[np.int64]
_Floats: TypeAlias = NDArray[np.float64]
_Moments: TypeAlias = tuple[float, _Floats, _Floats]
_Word: TypeAlias = tuple[int, ...]
_Chain: TypeAlias = Sequence[Embedding]

class _Batch(Protocol):
    @property
    def values(self) -> _Array | tuple[_Array, ...]: ...
    @property
    def channels(self) -> int: ...
    @property
    def points(self) -> int | None: ...
    @property
    def offsets(self) -> NDArray[np.uintp] | None: ...
    @property
    def clock(self) -> _Array | None: ...

class _Task(Protocol):
    @property
    def statistic(self) -> str: ...
    @property
    def x(self) -> _Batch: ...
    @property
    def y(self) -> _Batch | None: ...
    @property
    def progress(self) -> Callable[[int, int], None]: ...
    @property
    def n_jobs(self) -> int | None: ...

__version__: str

def memory_limit() -> int | None: ...
def simd_levels() -> tuple[list[str], str]: ...
def pool_views(
    values: _Floats,
    *,
    weights: _Floats,
    shapes: _Ints,
    words: _Ints,
    thresholds: _Floats,
    out: _Array,
    n_jobs: int | None,
) -> None: ...
def thread_count(n_jobs: int | None) -> int: ...
def are_alike(items: tuple[object, ...]) -> bool: ...
def words(channels: int, depth: int) -> list[_Word]: ...
def lyndon_words(channels: int, depth: int) -> list[_Word]: ...
def standard_cut(word: _Word) -> int | None: ...
def shuffle(u: _Word, v: _Word) -> dict[_Word, int]: ...
def small_call(
    x: object, depth: object, basis: object, n_jobs: object, cache: Callable[..., Transform]
) -> _Array | None: ...
def padded_bounds(window: Window, points: int, lengths: _Ints) -> tuple[_Ints, _Ints]: ...
def xla_handler() -> int: ...
def xla_register(
    key: str,
    *,
    native: Operator | None,
    backward: bool,
    n_jobs: int | None,
    callback: Callable[[list[_Array]], list[_Array]],
) -> None: ...
def xla_close() -> None: ...
def merge_moments(first: _Moments, second: _Moments) -> _Moments: ...

@final
class Embedding:
    @staticmethod
    def time(*, normalize: bool) -> Embedding: ...
    @staticmethod
    def lead_lag(*, lag: Sequence[int] | None) -> Embedding: ...
    @staticmethod
    def time_joined() -> Embedding: ...
    @staticmethod
    def axis() -> Embedding: ...
    @staticmethod
    def basepoint() -> Embedding: ...
    @staticmethod
    def visibility() -> Embedding: ...
    @staticmethod
    def cumsum() -> Embedding: ...
    @staticmethod
    def log(*, channels: Sequence[int] | None) -> Embedding: ...
    @staticmethod
    def scale() -> Embedding: ...

@final
class Window:
    @staticmethod
    def sliding(*, length: int, step: int) -> Window: ...
    @staticmethod
    def expanding(*, step: int) -> Window: ...
    @staticmethod
    def blocks(*, steps: int) -> Window: ...
    @staticmethod
    def dyadic(*, levels: int) -> Window: ...
    @staticmethod
    def intervals(*, starts: Sequence[int], stops: Sequence[int]) -> Window: ...
    @staticmethod
    def trailing(*, duration: float | None, exact: bool) -> Window: ...
    @staticmethod
    def fading(*, half_life: float) -> Window: ...
    def at(self, *, streams: _Ints, times: _Array) -> Window: ...
    def count(self, batch: _Batch) -> int: ...
    def count_in(self, points: int) -> int: ...
    def cadence(self) -> tuple[int, int] | None: ...
    def bounds(self, batch: _Batch) -> tuple[_Ints, _Ints, _Ints]: ...

@final
class Kernel:
    def __new__(
        cls,
        channels: int,
        chain: _Chain,
        bandwidth: float | None,
        depth: int | None,
        normalize: bool,
        tolerance: float,
    ) -> Self: ...
    def write(self, task: _Task, out: _Array) -> None: ...
    def vjp(self, task: _Task, cotangent: _Array) -> list[_Floats]: ...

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
        self, batch: _Batch, *, window: Window | None, out: _Array, n_jobs: int | None
    ) -> None: ...
    def write_columns(
        self,
        batch: _Batch,
        *,
        window: Window | None,
        out: _Array,
        points: _Ints | None,
        stops: _Ints | None,
        n_jobs: int | None,
    ) -> None: ...
    def vjp(
        self,
        batch: _Batch,
        *,
        window: Window | None,
        cotangent: _Array,
        out: _Array,
        n_jobs: int | None,
    ) -> None: ...
    def mean_vjp(
        self,
        batch: _Batch,
        *,
        weights: _Floats | None,
        cotangent: _Array,
        out: _Array,
        n_jobs: int | None,
    ) -> None: ...
    def moments(
        self, batch: _Batch, *, weights: _Floats | None, n_jobs: int | None
    ) -> _Moments: ...

@final
class Embedder:
    def __new__(cls, channels: int, chain: _Chain) -> Self: ...
    def points(self, points: int) -> int: ...
    def write(self, batch: _Batch, *, out: _Array) -> None: ...

@final
class Algebra:
    def __new__(cls, channels: int, depth: int) -> Self: ...
    def width(self, basis: str | None) -> int: ...
    def product(self, a: _Array, b: _Array, *, out: _Array) -> None: ...
    def inverse(self, a: _Array, *, out: _Array) -> None: ...
    def log(self, a: _Array, *, basis: str, out: _Array) -> None: ...
    def exp(self, a: _Array, *, basis: str, out: _Array) -> None: ...
    def covariance(self, expected: _Array, *, out: _Array) -> None: ...

@final
class Operator:
    @staticmethod
    def rows(transform: Transform, window: Window | None) -> Operator: ...
    @staticmethod
    def product(algebra: Algebra) -> Operator: ...
    @staticmethod
    def inverse(algebra: Algebra) -> Operator: ...
    @staticmethod
    def log(algebra: Algebra, basis: str) -> Operator: ...
    @staticmethod
    def exp(algebra: Algebra, basis: str) -> Operator: ...
    def write(
        self,
        inputs: Sequence[_Array],
        lengths: _Ints | None,
        cotangent: _Array | None,
        outs: Sequence[_Array],
        n_jobs: int | None,
    ) -> None: ...

_Fault: TypeAlias = tuple[str, int] | None

@final
class Bank:
    def __new__(cls, transform: Transform, windows: Sequence[Window]) -> Self: ...
    def update(self, keys: _Ints, points: _Floats, kind: str, times: _Array | None) -> _Fault: ...
    def read(
        self,
        keys: _Ints,
        kind: str,
        times: _Array | None,
        *,
        rows: _Floats,
        points: _Ints,
        latest: _Ints,
    ) -> _Fault: ...
    def replay(
        self,
        ticks: _Floats,
        times: tuple[str, _Array | None],
        *,
        stops: _Ints,
        at: tuple[str, _Array | None],
        rows: _Floats,
        points: _Ints,
        latest: _Ints,
    ) -> _Fault: ...
    def forget(self, keys: set[int]) -> None: ...
    def states(self) -> list[tuple[int, list[dict[str, object]]]]: ...
    def restore(self, key: int, kind: str, states: Sequence[dict[str, object]]) -> None: ...

@disjoint_base
class Running:
    _zoned: bool | None
    def __new__(cls, *_args: object, **_kwargs: object) -> Self: ...
    def update(self, points: ArrayLike, times: object = None) -> None: ...
    @property
    def value(self) -> _Floats: ...
    def reset(self) -> None: ...
    def _start(
        self,
        *,
        channels: int,
        depth: int,
        chain: _Chain,
        window: Window,
        needs_stamps: bool,
    ) -> None: ...
    def _value_at(self, kind: str, time: _Array) -> _Floats: ...
    def _history(self) -> dict[str, object]: ...
    def _resume(self, history: dict[str, object]) -> None: ...
