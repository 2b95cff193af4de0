"""Operators on whole samples of streams, written with the package's NumPy functions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from streamsig._operators.base import Operand, Operands, Operator, Shape
from streamsig._streams.container import Streams, from_parts
from streamsig._streams.from_padded import without_padding
from streamsig._utils.typing import Reals

# An input without leading axes: `Streams` if it has lengths, and None if it was not given.
Sample: TypeAlias = Reals | Streams | None


@dataclass(frozen=True)
class SampleOperator(Operator):
    """An operator that sees neither padding nor the leading axes, which are looped over."""

    def value(self, samples: Sequence[Sample], n_jobs: int | None) -> ArrayLike:
        raise NotImplementedError

    def gradients(
        self, samples: Sequence[Sample], cotangent: Reals, n_jobs: int | None
    ) -> Sequence[Reals | Streams]:
        """One for each sample that is not None, of the same kind."""
        raise NotImplementedError

    def forward(self, operands: Operands, out: Reals, n_jobs: int | None) -> None:
        for index in np.ndindex(self._leading(operands)):
            out[index] = self.value([_sample(operand, index) for operand in operands], n_jobs)

    def backward(
        self, operands: Operands, cotangent: Reals, outs: Sequence[Reals], n_jobs: int | None
    ) -> None:
        for index in np.ndindex(self._leading(operands)):
            samples = [_sample(operand, index) for operand in operands]
            gradients = self.gradients(samples, cotangent[(*index, ...)], n_jobs)
            for out, gradient in zip(outs, gradients, strict=True):
                if isinstance(gradient, Streams):
                    present = np.arange(out.shape[-2]) < np.diff(gradient.offsets)[:, None]
                    out[index] = 0
                    out[index][present] = gradient.values
                else:
                    out[index] = gradient

    def _leading(self, operands: Operands) -> Shape:
        assert operands[0] is not None
        own_axes = next(iter(self.inputs.values())) + len(self._letters()[0][0])
        return operands[0].values.shape[:-own_axes]


def _sample(operand: Operand | None, index: Shape) -> Sample:
    if operand is None:
        return None
    values: Reals = operand.values[index]
    if operand.lengths is None:
        return values
    return from_parts(without_padding(values, operand.lengths[index])[0])
