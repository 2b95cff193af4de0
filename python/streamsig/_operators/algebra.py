"""Products, inverses, logarithms and exponentials."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from streamsig import _native
from streamsig._operators.base import ROWS, Operator, Shape
from streamsig._transforms.algebras import algebra_of


@dataclass(frozen=True)
class _OnRows(Operator):
    channels: int
    inputs: ClassVar = {"a": ROWS}
    axes = "->"

    def features(self, shapes: Sequence[Shape | None]) -> Shape:
        return (self._algebra(shapes).width(None),)

    def _algebra(
        self, shapes: Sequence[Shape | None], basis: str | None = None, depth: int | None = None
    ) -> _native.Algebra:
        *_, width = shapes[0] or ()
        return algebra_of(int(width), next(iter(self.inputs)), self.channels, basis, depth)


@dataclass(frozen=True)
class Product(_OnRows):
    kind = "product"
    inputs: ClassVar = {"a": ROWS, "b": ROWS}
    axes = ",->"

    def native(self, shapes: Sequence[Shape | None]) -> _native.Operator:
        return _native.Operator.product(self._algebra(shapes))


@dataclass(frozen=True)
class Inverse(_OnRows):
    kind = "inverse"

    def native(self, shapes: Sequence[Shape | None]) -> _native.Operator:
        return _native.Operator.inverse(self._algebra(shapes))


@dataclass(frozen=True)
class Logarithm(_OnRows):
    basis: str
    kind = "log"

    def features(self, shapes: Sequence[Shape | None]) -> Shape:
        return (self._algebra(shapes).width(self.basis),)

    def native(self, shapes: Sequence[Shape | None]) -> _native.Operator:
        return _native.Operator.log(self._algebra(shapes), self.basis)


@dataclass(frozen=True)
class Exp(_OnRows):
    basis: str
    depth: int | None
    kind = "exp"
    inputs: ClassVar = {"l": ROWS}

    def features(self, shapes: Sequence[Shape | None]) -> Shape:
        return (self._algebra(shapes, self.basis, self.depth).width(None),)

    def native(self, shapes: Sequence[Shape | None]) -> _native.Operator:
        return _native.Operator.exp(self._algebra(shapes, self.basis, self.depth), self.basis)
