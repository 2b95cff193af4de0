"""What an operator declares, and what follows from that alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, TypeAlias, TypeVar

import numpy as np

from streamsig import _native
from streamsig._utils.typing import Ints, Mask, Reals
from streamsig.errors import InvalidValue

T = TypeVar("T")
# While a program is compiled, sizes may be symbols. Reading one as an `int` pins it.
Shape: TypeAlias = tuple[int, ...]

# What an input holds, as the number of axes that one of its items has.
STREAMS, ROWS, NUMBERS = 2, 1, 0
_ITEM_AXES = {STREAMS: ["points", "channels"], ROWS: ["features"], NUMBERS: []}


class Operand(NamedTuple):
    """An input's values and, if they are padded streams, their lengths."""

    values: Reals
    lengths: Ints | None


Operands: TypeAlias = Sequence[Operand | None]


@dataclass(frozen=True)
class Operator:
    """A differentiable function of arrays. Its fields are plain values, embeddings or windows.

    The inputs and the result share any number of leading axes, to which `vmap` adds. Any input
    but the first may be None. A subclass has either `native`, or `forward` and `backward`.
    """

    # Its name in compiled programs.
    kind: ClassVar[str]
    # Each input's name and what it holds. Those that hold streams come first.
    inputs: ClassVar[dict[str, int]]
    # The axes that count each input's items, and those of them that the result has, in one order:
    # "i,j->ij" for a Gram matrix. An input that is None has the axes of the first.
    axes: ClassVar[str]

    def features(self, shapes: Sequence[Shape | None]) -> Shape:
        """The axes of the result after those in `axes`. It also refuses unfit shapes."""
        return ()

    def native(self, shapes: Sequence[Shape | None]) -> _native.Operator | None:
        """The operator in the extension, which XLA calls without the GIL."""
        return None

    def forward(self, operands: Operands, out: Reals, n_jobs: int | None) -> None:
        raise NotImplementedError

    def backward(
        self, operands: Operands, cotangent: Reals, outs: Sequence[Reals], n_jobs: int | None
    ) -> None:
        """Write the gradient of each input that is not None."""
        raise NotImplementedError

    def shape(self, arguments: Sequence[Shape | None]) -> Shape:
        """The shape of the result, from those of the inputs and then those of the lengths."""
        (sources, target), (shapes, lengths) = self._letters(), self.split(arguments)
        sizes: dict[str, int] = {}
        counts: list[Shape] = []
        for (name, item), letters, shape, own_lengths in zip(
            self.inputs.items(), sources, shapes, lengths, strict=True
        ):
            if shape is not None:
                _check_shape(name, item, len(letters), shape, own_lengths)
            counts.append(counts[0] if shape is None else shape[: len(shape) - item])
            leading = counts[0][: len(counts[0]) - len(sources[0])]
            own = zip(letters, counts[-1][len(counts[-1]) - len(letters) :], strict=True)
            wanted = (*leading, *(sizes.setdefault(letter, size) for letter, size in own))
            if counts[-1] != wanted:
                raise InvalidValue(f"{name} has shape {shape}, but must start with axes {wanted}")
        return (*leading, *(sizes[letter] for letter in target), *self.features(shapes))

    def touched(self, operands: Operands, faults: Sequence[Mask | None], shape: Shape) -> Mask:
        """Which entries of a result of this shape depend on the `faults` of the inputs."""
        (sources, target), spoiled = self._letters(), np.zeros(shape, bool)
        items = [
            None if mask is None else mask.any(tuple(range(-item, 0)))
            for mask, item in zip(faults, self.inputs.values(), strict=True)
        ]
        for mask, letters in zip(items, sources, strict=True):
            own = items[0] if mask is None else mask
            spoiled |= _padded_to(_carried(np.asarray(own), letters, target), len(shape))
        return spoiled

    def reached(self, operands: Operands, spoiled: Mask) -> list[Mask]:
        """For each input that is not None, the entries on which those of the result depend."""
        sources, target = self._letters()
        shapes = [None if operand is None else operand.values.shape for operand in operands]
        items = np.asarray(spoiled.any(tuple(range(-len(self.features(shapes)), 0))))
        masks: list[Mask] = []
        for shape, letters in zip(shapes, sources, strict=True):
            mask = _carried(items, target, letters)
            if shape is None:
                masks[0] = masks[0] | _padded_to(mask, masks[0].ndim)
            else:
                masks.append(_padded_to(mask, len(shape)))
        return masks

    @classmethod
    def split(cls, arguments: Sequence[T | None]) -> tuple[Sequence[T | None], list[T | None]]:
        """The values of the inputs, and the lengths of each."""
        values, lengths = arguments[: len(cls.inputs)], arguments[len(cls.inputs) :]
        return values, [*lengths, *[None] * (len(values) - len(lengths))]

    def _letters(self) -> tuple[list[str], str]:
        sources, target = self.axes.split("->")
        return sources.split(","), target


def _check_shape(name: str, item: int, counted: int, shape: Shape, lengths: Shape | None) -> None:
    if len(shape) < item + counted:
        axes = ", ".join(["streams"] * counted + _ITEM_AXES[item])
        raise InvalidValue(f"{name} has shape {shape}, but must have shape (..., {axes})")
    if item != STREAMS:
        return
    if shape[-1] == 0:
        raise InvalidValue(f"{name} has shape {shape}, with no channels")
    if shape[-2] == 0 and 0 not in shape[:-2]:
        raise InvalidValue(f"{name} has shape {shape}, so a stream has no points")
    if lengths is not None and lengths != shape[:-2]:
        raise InvalidValue(f"the lengths of {name} must have shape {shape[:-2]}, not {lengths}")


def _carried(mask: Mask, source: str, target: str) -> Mask:
    """A mask whose last axes are `source`, as one that broadcasts over the axes `target`."""
    gone = tuple(i - len(source) for i, letter in enumerate(source) if letter not in target)
    new = tuple(i - len(target) for i, letter in enumerate(target) if letter not in source)
    return np.expand_dims(mask.any(gone), new)


def _padded_to(mask: Mask, ndim: int) -> Mask:
    return np.expand_dims(mask, tuple(range(mask.ndim, ndim)))
