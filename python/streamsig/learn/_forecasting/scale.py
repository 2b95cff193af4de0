"""The scale on which a series is modeled, which depends on neither its units nor its level."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from streamsig._stored.state import record
from streamsig._utils.typing import Floats


@record("series_scale")
@dataclass(frozen=True)
class Scale:
    """Each channel standardized and then, if its swings grow with its level, bent by `bent`."""

    center: Floats
    unit: Floats
    bend: Floats
    lowest: Floats  # of the standardized training values

    @classmethod
    def fit(cls, points: Floats) -> Self:
        """With no channel bent yet."""
        size = np.abs(points).max(axis=0)
        size = np.where(size > 0, size, 1.0)
        center = (points / size).mean(axis=0) * size
        still = np.ptp(points / size, axis=0) <= 8 * np.finfo(float).eps
        unit = np.where(still, size, (points / size).std(axis=0) * size)
        return cls(center, unit, np.zeros(len(unit)), (points.min(axis=0) - center) / unit)

    @property
    def rounding(self) -> Floats:
        """How far rounding may have moved a scaled value."""
        size: Floats = np.abs(self.center / self.unit) + np.abs(self.lowest)
        return 8 * np.finfo(float).eps * size

    def apply(self, points: Floats) -> Floats:
        scaled = (points - self.center) / self.unit
        for channel in np.flatnonzero(self.bend):
            scaled[:, channel] = bent(scaled[:, channel], self.bend[channel], self.lowest[channel])
        return scaled

    def invert(self, scaled: Floats, channel: int) -> tuple[Floats, Floats | float]:
        """One channel's values in its own units, and their derivative."""
        bend, unit = self.bend[channel], self.unit[channel]
        if not bend:
            return scaled * unit + self.center[channel], float(unit)
        # The upper end only keeps a wild forecast finite.
        inside = scaled.clip(np.log1p(bend * self.lowest[channel]) / bend, 100 / bend)
        slope = np.exp(bend * inside)
        values = (slope - 1) / bend + (scaled - inside) * slope
        return values * unit + self.center[channel], slope * unit


def bent(values: Floats, bend: float, lowest: float) -> Floats:
    """The logarithm of the distance from `-1 / bend`, continued by its tangent below `lowest`."""
    if not bend:
        return values
    inside = np.maximum(values, lowest)
    result: Floats = np.log1p(bend * inside) / bend + (values - inside) / (1 + bend * inside)
    return result
