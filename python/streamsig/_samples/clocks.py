"""The times that a model was fitted on, and the holding of later streams to them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamsig._stored.state import record
from streamsig._streams.channels import column_names, in_channel_order
from streamsig._streams.container import Streams, parts_of, replaced
from streamsig._time.stamps import as_stamps, is_dated, kind_of
from streamsig._transforms.embeddings import Embed, as_chain, uses_time_unit, uses_times
from streamsig._utils.checks import checking
from streamsig._utils.runs import offsets_of
from streamsig._utils.typing import Channels, Column
from streamsig._windows.rules import Window
from streamsig.errors import InvalidValue

_INDEX = "__index__"


@record("model_clock")
@dataclass(frozen=True)
class ModelClock:
    """For a model whose features depend on times: what those of its training streams were."""

    timed: bool
    # Whether they were stamps rather than numbers, if the features depend on their unit.
    dated: bool | None = None
    columns: Sequence[Column] = ()
    unit: str | None = None

    @staticmethod
    def of(streams: Streams, embed: Embed | None, window: Window | None) -> "ModelClock | None":
        """With no `embed`, the model is taken to follow the pace of its streams."""
        chain, by_clock = as_chain(embed), hasattr(window, "at")
        if embed is not None and not by_clock and not uses_times(chain):
            return None
        stamps, origin = parts_of(streams).stamps, parts_of(streams).origin
        by_unit = by_clock or uses_time_unit(chain)
        if stamps is None:
            # Evenly spaced training points say nothing against later times that only set a pace.
            return ModelClock(timed=False) if by_unit else None
        return ModelClock(True, is_dated(stamps) if by_unit else None, origin.time, origin.unit)

    def read(self, X: Any, channels: Channels) -> Any:
        """`X` as `Streams` with times, if it is a list of tables that have them."""
        if not (self.timed and isinstance(X, list | tuple) and X and all(map(self._has_times, X))):
            return X
        parts = [parts_of(self._stream(table, channels)) for table in X]
        tables = (
            in_channel_order(p.values, p.channels, channels, f"X[{i}]", "the model was fitted on")
            for i, p in enumerate(parts)
        )
        stamps = [part.stamps for part in parts if part.stamps is not None]
        with checking("X"):
            values, times = np.concatenate(list(tables)), np.concatenate(stamps)
        offsets = offsets_of(np.fromiter(map(len, stamps), np.int64))
        return Streams(values, offsets, times=times)

    def _has_times(self, table: Any) -> bool:
        index = getattr(table, "index", None) if hasattr(table, "iloc") else None
        names = {*(column_names(table) or ()), *getattr(index, "names", ())}
        named = bool(self.columns) and names >= set(self.columns)
        return named or (index is not None and index.dtype.kind in "Mm")

    def _stream(self, table: Any, channels: Channels) -> Streams:
        table = table.to_frame() if getattr(table, "ndim", 2) == 1 else table
        names, time = column_names(table) or (), list(self.columns)
        if hasattr(table, "iloc") and not (time and {*names, *table.index.names} >= set(time)):
            table, time = table.rename_axis(_INDEX), [_INDEX]
        columns = (
            channels if not isinstance(channels, int) and set(channels) <= set(names) else None
        )
        streams = Streams.from_frame(table, time=time, columns=columns, time_unit=self.unit)
        if len(streams) != 1:
            raise InvalidValue("X has a table with no rows; a stream needs a point")
        return streams if names else replaced(streams, channels=None)

    def hold(self, streams: Streams) -> Streams:
        """The streams on the same kind of clock as those that the model was fitted on."""
        stamps = parts_of(streams).stamps
        if not self.timed or not len(streams):
            return streams if stamps is None else replaced(streams, stamps=None)
        if stamps is None:
            tables = f", or tables with the time column {list(self.columns)}" * bool(self.columns)
            raise InvalidValue(
                "the model's features use the times of its training streams, but X has none. Pass "
                f"Streams with times{tables}, or pandas tables with a time index"
            )
        stamps = as_stamps(stamps, "times", self.unit)
        if self.dated not in (None, is_dated(stamps)):
            fitted = "time stamps" if self.dated else "numbers"
            raise InvalidValue(
                f"the times of X are {kind_of(stamps)}, but the model was fitted on {fitted}, so "
                "their units may differ. Give numbers a time_unit, in both fitting and use"
            )
        return streams if stamps is parts_of(streams).stamps else replaced(streams, stamps=stamps)
