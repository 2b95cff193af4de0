"""Running an operator on NumPy arrays."""

from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np

from streamsig._operators.base import Operand, Operands, Shape
from streamsig._operators.faults import around_faults
from streamsig._operators.spelling import parse
from streamsig._utils.arrays import as_floats, as_integers
from streamsig._utils.memory import new_array
from streamsig._utils.typing import Array, Reals
from streamsig.errors import InvalidValue


class Job:
    """An operator for arguments of some shapes: the inputs, of one precision, then the lengths."""

    def __init__(self, spelled: str, shapes: tuple[Shape | None, ...]) -> None:
        self.operator, self.n_jobs = parse(spelled)
        self.shape = self.operator.shape(shapes)
        self.native = self.operator.native(shapes)

    def run(
        self, arguments: Sequence[Array | None], cotangent: Array | None, most_jobs: int | None
    ) -> list[Reals]:
        """The result or, for a cotangent, the gradient of each input that is not None."""
        n_jobs = most_jobs if self.n_jobs is None else self.n_jobs
        operands = list(map(_as_operand, *self.operator.split(arguments)))
        seeds = None if cotangent is None else as_floats(cotangent, "cotangent")
        try:
            return self._compute(operands, seeds, n_jobs)
        except InvalidValue:
            compute = partial(self._compute, n_jobs=n_jobs)
            wide = around_faults(self.operator, compute, operands, seeds, self.shape)
        dtype = np.asarray(arguments[0]).dtype
        with np.errstate(over="ignore"):
            return [result.astype(dtype, order="C") for result in wide]

    def _compute(
        self, operands: Operands, cotangent: Reals | None, n_jobs: int | None
    ) -> list[Reals]:
        given = [operand for operand in operands if operand is not None]
        values = [operand.values for operand in given]
        if cotangent is None:
            outs = [new_array(self.shape, values[0].dtype)]
        else:
            outs = [new_array(own.shape, own.dtype) for own in values]
        if self.native is not None:
            self.native.write(values, given[0].lengths, cotangent, outs, n_jobs)
        elif cotangent is None:
            self.operator.forward(operands, outs[0], n_jobs)
        else:
            self.operator.backward(operands, cotangent, outs, n_jobs)
        return outs


job_for = lru_cache(maxsize=64)(Job)


def _as_operand(values: Array | None, lengths: Array | None) -> Operand | None:
    if values is None:
        return None
    if lengths is not None:
        lengths = as_integers(lengths.ravel(), "lengths").reshape(lengths.shape)
    return Operand(as_floats(values, "x"), lengths)
