"""Signatures and log-signatures of padded streams."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from streamsig import _native
from streamsig._operators.base import STREAMS, Operands, Operator, Shape
from streamsig._streams.batch import as_batch
from streamsig._transforms.settings import Settings
from streamsig._utils.typing import Ints, Mask
from streamsig._windows.rules import plan_rows


@dataclass(frozen=True)
class Rows(Operator):
    settings: Settings
    kind = "rows"
    inputs: ClassVar = {"x": STREAMS}
    axes = "->"

    def features(self, shapes: Sequence[Shape | None]) -> Shape:
        *leading, points, channels = shapes[0] or ()
        if points == 1 and leading and 0 not in leading:
            self.settings.refuse_single_points(int(channels), "x")
        width, window = self.settings.plan(int(channels)).width, self._window()
        if window is None:
            return (width,)
        if (cadence := window.cadence()) is None:
            return window.count_in(0), width
        first, step = cadence
        return (points - first) // step + 1 if points >= first else 0, width

    def native(self, shapes: Sequence[Shape | None]) -> _native.Operator:
        *_, channels = shapes[0] or ()
        return _native.Operator.rows(self.settings.plan(channels), self._window())

    def touched(self, operands: Operands, faults: Sequence[Mask | None], shape: Shape) -> Mask:
        if self.settings.window is None:
            return super().touched(operands, faults, shape)
        starts, stops = self._bounds(operands)
        before = np.concat([[0], np.any(faults[0] if faults[0] is not None else (), -1).cumsum()])
        return np.broadcast_to((before[stops] > before[starts]).reshape(*shape[:-1], 1), shape)

    def reached(self, operands: Operands, spoiled: Mask) -> list[Mask]:
        if self.settings.window is None:
            return super().reached(operands, spoiled)
        assert operands[0] is not None
        points, rows = operands[0].values[..., 0], spoiled.any(-1).ravel()
        opened, closed = (
            np.bincount(bound[rows], minlength=points.size + 1) for bound in self._bounds(operands)
        )
        return [((opened - closed).cumsum()[:-1] > 0).reshape(*points.shape, 1)]

    def _window(self) -> _native.Window | None:
        nothing = np.empty((0, 1, 1))
        return plan_rows(nothing, as_batch(nothing), self.settings.window)[0]

    def _bounds(self, operands: Operands) -> tuple[Ints, Ints]:
        """Where each row starts and stops among the points of all streams, padding too."""
        window, x = self._window(), operands[0]
        assert window is not None
        assert x is not None
        *leading, points, _ = x.values.shape
        lengths = np.full(leading, points) if x.lengths is None else x.lengths
        return _native.padded_bounds(window, points, lengths)
