"""The public functions, for any framework. PyTorch's compiler traces all that is here."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Generic, Protocol, Self, TypeVar

from streamsig._kernels.calls import result_shape
from streamsig._operators.algebra import Exp, Inverse, Logarithm, Product
from streamsig._operators.base import Operator, Shape
from streamsig._operators.kernels import KernelOperator
from streamsig._operators.mean import Mean
from streamsig._operators.rows import Rows
from streamsig._operators.spelling import spell
from streamsig._transforms.settings import Settings, check_basis
from streamsig._utils.checks import as_integer
from streamsig.errors import InvalidValue


class TensorLike(Protocol):
    @property
    def shape(self) -> Shape: ...
    def reshape(self, shape: Shape, /) -> Self: ...


T = TypeVar("T", bound=TensorLike)
# The embeddings that give the same steps for a stream and for its parts.
_CONTINUING = ("time", "lead_lag", "axis", "log")


class Framework(ABC, Generic[T]):
    @abstractmethod
    def take(self, inputs: dict[str, object]) -> list[T]:
        """The named inputs in one precision, float32 or float64, where operators can read them."""

    @abstractmethod
    def give(self, result: T, inputs: dict[str, object]) -> T:
        """A result with the dtype and the device that these inputs ask for."""

    @abstractmethod
    def take_lengths(self, lengths: object) -> T: ...

    @abstractmethod
    def broadcast(self, a: T, b: T) -> Sequence[T]: ...

    @abstractmethod
    def run(self, kind: str, spelled: str, arguments: Sequence[T | None]) -> T: ...

    def call(self, operator: Operator, *arguments: T | None, n_jobs: int | None = None) -> T:
        """An operator of its inputs and then the lengths of its streams, all of them taken."""
        return self.run(operator.kind, spell(operator, n_jobs), arguments)

    def take_sample(self, name: str, x: T, lengths: object) -> tuple[T, T | None]:
        """Streams and their lengths, along one leading axis."""
        if len(x.shape) < 3:
            raise InvalidValue(
                f"{name} has shape {tuple(x.shape)}, but a sample of streams has shape "
                "(streams, points, channels)"
            )
        counts = None if lengths is None else self.take_lengths(lengths)
        streams = 1
        for size in x.shape[:-2]:
            streams *= size
        return x.reshape((streams, *x.shape[-2:])), _flattened(counts, "lengths", x, streams)

    def transform(
        self, settings: Settings, x: object, lengths: object, initial: object, n_jobs: int | None
    ) -> T:
        inputs = {"x": x} if initial is None else {"x": x, "initial": initial}
        points, *start = self.take(inputs)
        if len(points.shape) == 1:
            points = points.reshape((points.shape[0], 1))
        counts = None if lengths is None else self.take_lengths(lengths)
        if initial is None:
            return self.give(self.call(Rows(settings), points, counts, n_jobs=n_jobs), inputs)
        if settings.words is not None:
            raise InvalidValue("`initial` needs the whole signature, so it cannot go with `words`")
        for embedding in settings.embed:
            if embedding.kind not in _CONTINUING or getattr(embedding, "normalize", False):
                raise InvalidValue(
                    f"the embedding '{embedding.kind}' starts afresh in each part, so `initial` "
                    "would not continue the stream. Embed the whole stream first, use "
                    "Time(normalize=False) for time, or join the parts with `product`"
                )
        plain = Settings(settings.depth, None, settings.embed, settings.window, None)
        rows, before = self.call(Rows(plain), points, counts, n_jobs=n_jobs), start[0]
        if settings.window is not None and before.shape:
            before = before.reshape((*before.shape[:-1], 1, before.shape[-1]))
        _check_factors("initial", before, "the signature of x", rows)
        # The top level outnumbers what a further channel would add to the lower ones.
        channels = int(rows.shape[-1] ** (1 / settings.depth))
        rows = self.call(Product(channels), *self.broadcast(before, rows), n_jobs=n_jobs)
        if settings.basis is not None:
            rows = self.call(Logarithm(channels, settings.basis), rows, n_jobs=n_jobs)
        return self.give(rows, inputs)

    def mean(
        self, settings: Settings, x: object, weights: object, lengths: object, n_jobs: int | None
    ) -> T:
        inputs = {"x": x} if weights is None else {"x": x, "weights": weights}
        points, *given = self.take(inputs)
        sample, counts = self.take_sample("x", points, lengths)
        shares = _flattened(given[0] if given else None, "weights", points, sample.shape[0])
        return self.give(self.call(Mean(settings), sample, shares, counts, n_jobs=n_jobs), inputs)

    def kernel(
        self,
        operator: KernelOperator,
        inputs: tuple[object, object],
        lengths: tuple[object, object],
        n_jobs: int | None,
    ) -> T:
        named = {"x": inputs[0]} if inputs[1] is None else {"x": inputs[0], "y": inputs[1]}
        x, *others = self.take(named)
        first, x_lengths = self.take_sample("x", x, lengths[0])
        second, y_lengths, y_shape = None, None, None
        if others:
            second, y_lengths = self.take_sample("y", others[0], lengths[1])
            y_shape = tuple(others[0].shape[:-2])
        elif lengths[1] is not None:
            raise InvalidValue("`y_lengths` is given, but `y` is not")
        shape = result_shape(operator.kind, tuple(x.shape[:-2]), y_shape)
        result = self.call(operator, first, second, x_lengths, y_lengths, n_jobs=n_jobs)
        return self.give(result.reshape(shape), named)

    def product(self, a: object, b: object, channels: int) -> T:
        inputs = {"a": a, "b": b}
        first, second = self.take(inputs)
        _check_factors("a", first, "b", second)
        operator = Product(as_integer(channels, "channels", 1))
        return self.give(self.call(operator, *self.broadcast(first, second)), inputs)

    def inverse(self, a: object, channels: int) -> T:
        return self._of_one(Inverse(as_integer(channels, "channels", 1)), {"a": a})

    def log(self, a: object, channels: int, basis: str) -> T:
        check_basis(basis)
        return self._of_one(Logarithm(as_integer(channels, "channels", 1), basis), {"a": a})

    def exp(self, log: object, channels: int, basis: str, depth: int | None) -> T:
        check_basis(basis)
        depth = None if depth is None else as_integer(depth, "depth", 1)
        return self._of_one(Exp(as_integer(channels, "channels", 1), basis, depth), {"l": log})

    def _of_one(self, operator: Operator, inputs: dict[str, object]) -> T:
        return self.give(self.call(operator, *self.take(inputs)), inputs)


def _flattened(each: T | None, name: str, x: T, streams: int) -> T | None:
    """One number for each stream of `x`, along one axis."""
    if each is None:
        return None
    if tuple(each.shape) != tuple(x.shape[:-2]) and tuple(each.shape) != (streams,):
        raise InvalidValue(f"{name} must have shape {tuple(x.shape[:-2])}, not {tuple(each.shape)}")
    return each.reshape((streams,))


def _check_factors(name: str, rows: T, other_name: str, other: T) -> None:
    for own_name, own in ((name, rows), (other_name, other)):
        if not own.shape:
            raise InvalidValue(f"{own_name} is one number, but must have shape (..., features)")
    if rows.shape[-1] != other.shape[-1]:
        raise InvalidValue(
            f"{name} has {rows.shape[-1]} features, but {other_name} has {other.shape[-1]}"
        )
    for own_size, size in zip(rows.shape[::-1], other.shape[::-1], strict=False):
        if own_size != size and own_size != 1 and size != 1:
            raise InvalidValue(
                f"{name} has shape {tuple(rows.shape)} and {other_name} {tuple(other.shape)}, "
                "which do not broadcast"
            )
