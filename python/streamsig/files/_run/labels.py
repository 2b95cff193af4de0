"""Rows at given labels: found stream by stream, and put back in the labels' order on disk."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import pyarrow as pa

from streamsig._streams.container import Streams, parts_of, points_of
from streamsig._tables.arrow import composed, plain
from streamsig._tables.frame import Frame
from streamsig._tables.keys import sort_rows
from streamsig._time.stamps import as_numbers
from streamsig._transforms.columns import Columns, compute_columns
from streamsig._transforms.recipe import Recipe
from streamsig._transforms.tables import in_library, library_of, query_keys, with_columns
from streamsig._utils.runs import ranges
from streamsig._utils.typing import Ints, TableLike
from streamsig._windows.queries import Queries, read_queries
from streamsig.files._run.replay import Replay
from streamsig.files._run.workers import Task

# Some labels' positions, and their rows.
Answers = tuple[Ints, Columns]


class Labels:
    """The labels `at`, for streams like those of `nothing`. Work goes `max_rows` at a time."""

    def __init__(self, recipe: Recipe, nothing: Streams, at: TableLike, max_rows: int) -> None:
        self._recipe, self._nothing, self._max_rows = recipe, nothing, max_rows
        queries, by = read_queries(nothing, at), recipe.layout.by
        self._stamps, self._no_queries = (
            queries.stamps,
            Queries(queries.streams[:0], queries.stamps[:0]),
        )
        self.table = in_library(query_keys(queries, nothing), library_of(nothing.keys))
        frame = Frame(self.table, "at")
        order, self._offsets = sort_rows(frame, by, [as_numbers(self._stamps)])
        self._order = np.arange(len(frame)) if order is None else order
        keys = self.table.take(self._order[self._offsets[:-1]])
        # Text files do not say whether 7 is a number, so beside text it is text.
        self._as_text = [
            any(pa.types.is_large_string(plain(table[name]).type) for table in (keys, nothing.keys))
            for name in by
        ]
        self._groups = {key: group for group, key in enumerate(self._keys(keys))}
        self.without_stream = len(self.table)

    def _keys(self, table: pa.Table) -> list[tuple[object, ...]]:
        columns = [
            (composed(column.cast(pa.large_string())) if as_text else column).to_pylist()
            for column, as_text in zip(
                (plain(table[name]) for name in self._recipe.layout.by), self._as_text, strict=True
            )
        ]
        return list(zip(*columns, strict=True)) if columns else [()] * len(table)

    def _of(self, streams: Streams) -> tuple[Ints, Ints]:
        """The labels of these streams by stream and time: their streams, and their positions."""
        groups = np.array([self._groups.get(key, -1) for key in self._keys(streams.keys)], np.int64)
        owners = np.flatnonzero(groups >= 0)
        starts = self._offsets[groups[owners]]
        counts = self._offsets[groups[owners] + 1] - starts
        return owners.repeat(counts), self._order[ranges(starts, counts)]

    def tasks(self, streams: Streams, n_jobs: int | None) -> Iterator[Task]:
        owners, positions = self._of(streams)
        for first in range(0, len(owners), self._max_rows):
            own, rows = (
                owners[first : first + self._max_rows],
                positions[first : first + self._max_rows],
            )
            queries = Queries(own - own[0], self._stamps[rows])
            yield partial(
                _answers, self._recipe, streams[own[0] : own[-1] + 1], queries, rows, n_jobs
            )

    def tasks_of_long(self, parts: Iterator[Streams], limit: int) -> Iterator[Task]:
        """The same for one stream that comes in parts."""
        replay, positions = None, np.empty(0, np.int64)
        for part in parts:
            if replay is None:
                replay, positions = Replay(self._recipe, part, limit), self._of(part)[1]
                asked = self._stamps[positions]
            stamps = parts_of(part).stamps
            assert stamps is not None
            due = int(np.searchsorted(asked, stamps[-1], "right"))
            yield from self._replayed(replay, part, positions[:due])
            positions, asked = positions[due:], asked[due:]
        if replay is not None:
            yield from self._replayed(replay, points_of(part, slice(0, 0)), positions)

    def _replayed(self, replay: Replay, part: Streams, positions: Ints) -> Iterator[Task]:
        stamps, taken = parts_of(part).stamps, 0
        assert stamps is not None
        for first in range(0, max(len(positions), 1), self._max_rows):
            rows = positions[first : first + self._max_rows]
            stops = np.searchsorted(stamps, self._stamps[rows])
            end = int(stops[-1]) if first + self._max_rows < len(positions) else len(stamps)
            columns = replay.rows(
                points_of(part, slice(taken, end)), stops - taken, self._stamps[rows]
            )
            taken = end
            yield partial(tuple, (rows, columns))

    def tables(self, answers: Iterable[Answers], scratch: Path) -> Iterator[pa.Table]:
        """The labels with their features. Answers wait in a file for each run of labels."""
        like = compute_columns(self._recipe, self._nothing, self._no_queries)
        assert like.last_times is not None
        fields = zip(Columns._fields, like, strict=True)
        record = np.dtype(
            [
                ("row", np.int64),
                *((name, np.asarray(x).dtype, np.asarray(x).shape[1:]) for name, x in fields),
            ]
        )
        folder, size = Path(mkdtemp(dir=scratch)), self._max_rows
        for positions, columns in answers:
            self.without_stream -= len(positions)
            order = np.argsort(positions)
            records = np.empty(len(order), record)
            for name, values in zip(record.names or (), (positions, *columns), strict=True):
                records[name] = np.asarray(values)[order]
            runs, starts = np.unique(records["row"] // size, return_index=True)
            for run, own in zip(runs, np.split(records, starts[1:]), strict=False):
                with (folder / str(run)).open("ab") as file:
                    file.write(own.view(np.uint8).data)
        channels, kind = self._nothing.channels or (), parts_of(self._nothing).origin.type
        for first in range(0, max(len(self.table), 1), size):
            keys, path = self.table.slice(first, size), folder / str(first // size)
            columns = Columns.zeros(len(keys), like)
            if path.exists():
                records = np.fromfile(path, record)
                columns.put(
                    records["row"] - first, Columns(*map(records.__getitem__, Columns._fields))
                )
                path.unlink()
            yield with_columns(keys, self._recipe, channels, columns, kind)


def _answers(
    recipe: Recipe, streams: Streams, queries: Queries, positions: Ints, n_jobs: int | None
) -> Answers:
    return positions, compute_columns(recipe, streams, queries, n_jobs)
