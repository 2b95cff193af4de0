"""NaN and infinity, which the engine refuses, flow through an operator to what they touch."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from streamsig._operators.base import Operand, Operands, Operator, Shape
from streamsig._utils.typing import Mask, Reals
from streamsig.errors import InvalidValue

# Gives the result or, for a cotangent, the gradients. It refuses what is not finite.
Compute: TypeAlias = Callable[[Operands, Reals | None], list[Reals]]

# If even float64 overflows, values past each of these in turn count as infinite.
_LIMITS = (np.finfo(float).max, 1e150, 1e75, 1e38, 1e19, 1e9)


def around_faults(
    operator: Operator, compute: Compute, operands: Operands, cotangent: Reals | None, shape: Shape
) -> list[Reals]:
    """What `compute` gives, in float64, with NaN wherever a fault reaches."""
    tried = -1
    for limit in _LIMITS:
        faults = [None if operand is None else _faults(operand, limit) for operand in operands]
        spoiled = operator.touched(operands, faults, shape)
        if cotangent is not None:
            spoiled = spoiled | ~_within(cotangent, limit)
        count = sum(int(mask.sum()) for mask in (*faults, spoiled) if mask is not None)
        if count == tried:
            continue
        tried = count
        try:
            return _spoil(operator, compute, _mended(operands, faults), cotangent, spoiled)
        except InvalidValue as error:
            refusal = error
    raise refusal from None


def _spoil(
    operator: Operator, compute: Compute, operands: Operands, cotangent: Reals | None, spoiled: Mask
) -> list[Reals]:
    if cotangent is None:
        return [np.where(spoiled, np.nan, compute(operands, None)[0])]
    gradients = compute(operands, np.where(spoiled, 0.0, cotangent).astype(float, order="C"))
    given = [operand for operand in operands if operand is not None]
    return [
        np.where(reached & _present(operand), np.nan, gradient)
        for operand, gradient, reached in zip(
            given, gradients, operator.reached(operands, spoiled), strict=True
        )
    ]


def _mended(operands: Operands, faults: Sequence[Mask | None]) -> Operands:
    # Every embedding takes a 1, even the logarithm.
    return [
        operand
        if operand is None or mask is None
        else Operand(np.where(mask, 1.0, operand.values).astype(float), operand.lengths)
        for operand, mask in zip(operands, faults, strict=True)
    ]


def _within(values: Reals, limit: float) -> Mask:
    return np.asarray(np.abs(values) <= np.float64(limit))


def _faults(operand: Operand, limit: float) -> Mask:
    return ~_within(operand.values, limit) & _present(operand)


def _present(operand: Operand) -> Mask:
    if operand.lengths is None:
        return np.ones((), bool)
    return np.arange(operand.values.shape[-2])[:, None] < operand.lengths[..., None, None]
