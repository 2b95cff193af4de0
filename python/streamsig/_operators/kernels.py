"""Signature kernels, and the statistics made of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from streamsig._kernels.calls import KernelCall, Statistic, result_shape
from streamsig._kernels.settings import KernelSettings
from streamsig._operators.base import STREAMS, Shape
from streamsig._operators.samples import Sample, SampleOperator
from streamsig._streams.container import Streams
from streamsig._utils.typing import Reals
from streamsig.errors import InvalidValue


@dataclass(frozen=True)
class KernelOperator(SampleOperator):
    # Once read back from a compiled program, a plain tuple.
    settings: KernelSettings
    kind: ClassVar[Statistic]
    inputs: ClassVar = {"x": STREAMS, "y": STREAMS}

    def features(self, shapes: Sequence[Shape | None]) -> Shape:
        x, y = shapes
        assert x is not None
        if y is not None and x[-1] != y[-1]:
            raise InvalidValue(f"y has {y[-1]} channels, but x has {x[-1]}")
        KernelSettings(*self.settings).plan(int(x[-1]))
        result_shape(self.kind, x[-3:-2], None if y is None else y[-3:-2])
        return ()

    def value(self, samples: Sequence[Sample], n_jobs: int | None) -> Reals:
        return self._call(samples, n_jobs).values()

    def gradients(
        self, samples: Sequence[Sample], cotangent: Reals, n_jobs: int | None
    ) -> list[Reals | Streams]:
        gradients = self._call(samples, n_jobs).gradients(cotangent)
        return [gradient for gradient in gradients if gradient is not None]

    def _call(self, samples: Sequence[Sample], n_jobs: int | None) -> KernelCall:
        x, y = samples
        assert x is not None
        return KernelCall(self.kind, KernelSettings(*self.settings), x, y, n_jobs)


@dataclass(frozen=True)
class Gram(KernelOperator):
    kind = "gram"
    axes = "i,j->ij"


@dataclass(frozen=True)
class Paired(KernelOperator):
    kind = "paired"
    axes = "i,i->i"


@dataclass(frozen=True)
class Mmd(KernelOperator):
    kind = "mmd"
    axes = "i,j->"


@dataclass(frozen=True)
class Score(KernelOperator):
    kind = "score"
    axes = "i,j->j"
