"""Live ticks with missing keys or values, which are refused, dropped or filled."""

import numpy as np

from streamsig._feature_sets.members import ABSENT
from streamsig._feature_sets.ticks import Ticks, place
from streamsig._streams.layout import Layout
from streamsig._utils.runs import fill_forward, run_offsets
from streamsig._utils.typing import Column, Floats, Ints
from streamsig.errors import InvalidValue


class Gaps:
    def __init__(self, layout: Layout, columns: list[Column]) -> None:
        self._layout, self._columns = layout, columns
        self._initial = np.array(layout.initial_values(columns))
        # For each slot, the values that `missing="ffill"` carries forward.
        self.held: Floats = np.empty((0, len(columns)))

    def filled(self, ticks: Ticks, slots: Ints, new: list[int]) -> Floats:
        """The values of ticks in time order, with NaN left in those that are to be dropped."""
        self._refuse(ticks, slots)
        if self._layout.missing != "ffill":
            return ticks.values
        order = np.argsort(slots, kind="stable")
        ordered, owners = ticks.values[order], slots[order]
        offsets = run_offsets([owners], np.array([0, len(owners)]))
        for channel in ordered.T:
            fill_forward(channel, offsets)
        earlier, known = np.tile(self._initial, (len(owners), 1)), ~np.isin(owners, new)
        earlier[known] = self.held[owners[known]]
        filled = np.empty_like(ordered)
        filled[order] = np.where(np.isnan(ordered), earlier, ordered)
        return filled

    def hold(self, values: Floats, slots: Ints, capacity: int) -> None:
        """Remember the filled values of ticks that were taken, for so many slots in all."""
        if self._layout.missing != "ffill":
            return
        if capacity > len(self.held):
            self.held = np.resize(self.held, (2 * capacity, values.shape[1]))
        self.held[slots] = values  # of a repeated slot, NumPy keeps the last

    def _refuse(self, ticks: Ticks, slots: Ints) -> None:
        missing, by = self._layout.missing, self._layout.by
        if missing != "drop" and slots.min() == ABSENT:
            raise InvalidValue(f"a key of ticks, in {by}, is missing")
        bad = np.isinf(ticks.values) | (np.isnan(ticks.values) & (missing == "raise"))
        if bad.any():
            row, channel = divmod(int(bad.argmax()), bad.shape[1])
            remedy = "Pass `missing='drop'` or `missing='ffill'` to the feature set"
            raise InvalidValue(
                f"column {self._columns[channel]!r} of ticks is {ticks.values[row, channel]} for "
                f"{place(ticks, row, by)}. {remedy if missing == 'raise' else 'Replace it'}"
            )
