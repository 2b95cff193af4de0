"""One run from rows to tables of features."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamsig._streams.container import Streams, from_parts
from streamsig._streams.from_frame import read_frame
from streamsig._streams.layout import Layout
from streamsig._streams.tally import Tally
from streamsig._tables.arrow import changes, with_column
from streamsig._transforms.names import names_for
from streamsig._transforms.recipe import Recipe
from streamsig._transforms.running import RunningExpectedSignature, running_mean
from streamsig._transforms.tables import feature_table, read_keyed, with_features
from streamsig._utils.threads import thread_count
from streamsig._windows.rules import window_bounds
from streamsig.errors import InvalidValue
from streamsig.files._read.rows import Rows
from streamsig.files._run import long
from streamsig.files._run.budget import Budget
from streamsig.files._run.chunks import chunks, pieces
from streamsig.files._run.codes import decoded, distinct_keys, encoded, long_keys
from streamsig.files._run.labels import Labels
from streamsig.files._run.order import Batches, OutOfOrder, ahead, checked, run_starts
from streamsig.files._run.progress import RowProgress
from streamsig.files._run.replay import Replay, needs_replay
from streamsig.files._run.sorting import sort
from streamsig.files._run.workers import Run, Task


@dataclass
class Job:
    rows: Rows
    recipe: Recipe
    labels: Labels | None
    expected: bool
    label: str | None
    budget: Budget
    scratch: Path
    n_jobs: int | None
    run: Run
    progress: RowProgress

    def __post_init__(self) -> None:
        self.layout, self.settings, channels = (
            self.rows.layout,
            self.recipe.settings,
            tuple(self.rows.columns),
        )
        self.names = (
            names_for(self.settings, channels)
            if self.expected
            else self.recipe.feature_names(channels)
        )
        self._max_rows = self.budget.rows(len(self.names))
        # The columns by which the rows of a key must ascend for `chunks` to cut among them.
        self._order_in_key = self.rows.time if self.layout.every is not None else []
        self.counts: Counter[str] = Counter()
        self.tally = Tally()
        self._readers = ExitStack()  # they have threads, which must end before the scratch folder
        estimates = [source.row_estimate for source in self.rows.sources]
        self._total = None if None in estimates else sum(filter(None, estimates))

    def write(self, write: Callable[[Iterator[pa.Table]], int]) -> int:
        """Give `write` the results in order of their keys, by the cheapest way that the rows allow.

        Only reading shows whether they do, so `write` may be interrupted and called anew.
        """
        for way in (self._from_sorted, self._from_grouped):
            with suppress(OutOfOrder), self._readers:
                return write(way())
        with self._readers:
            return write(self._from_any_order())

    def _from_sorted(self) -> Iterator[pa.Table]:
        return self._results(self._checked([*self.rows.by, *self._order_in_key], within=[]))

    def _from_grouped(self) -> Iterator[pa.Table]:
        """With each key's rows together, sorting the results can replace sorting the rows."""
        by, row_bytes = self.rows.by, 0 if self.expected else 8 * len(self.names)
        if not by or self.recipe.windows or row_bytes > self.budget.sorted_row:
            raise OutOfOrder
        if self._long_keys():
            raise OutOfOrder
        keys = self._count_grouped_keys()
        if keys * row_bytes > self.counts["rows"] * 8 * len(self.rows.schema):
            raise OutOfOrder
        results = self._results(self._checked(self._order_in_key, within=by))
        if self.expected:
            yield from results
            return
        batches = self._sort((batch for table in results for batch in table.to_batches()), by)
        for batch in self.progress.count(batches, "Writing", None):
            yield pa.Table.from_batches([batch])

    def _from_any_order(self) -> Iterator[pa.Table]:
        names = self._long_keys()
        keys = distinct_keys(self._read(names), self.budget.stream) if names else {}
        batches = encoded(self.progress.count(self._read(), "Sorting", self._total), keys)
        # By time too, which costs little more here and spares sorting each chunk.
        rows = self._sort(batches, [*self.rows.by, *self.rows.time])
        return self._results(decoded(rows, keys) if keys else rows)

    def _long_keys(self) -> list[str]:
        return long_keys(next(self._read(self.rows.by), None), self.rows.by)

    def _count_grouped_keys(self) -> int:
        """The number of keys, provided that none comes back after another."""
        by = self.rows.by
        runs = 0

        def starts() -> Iterator[pa.RecordBatch]:
            nonlocal runs
            for batch in run_starts(
                self.progress.count(self._read(by), "Scanning", self._total), by
            ):
                # A repeat within one batch settles it early.
                if len(pa.table(batch).group_by(by, use_threads=False).aggregate([])) < len(batch):
                    raise OutOfOrder
                runs += len(batch)
                yield batch

        if sum(map(len, run_starts(self._sort(starts(), by), by))) < runs:
            raise OutOfOrder
        return runs

    def _sort(self, batches: Batches, order: list[str]) -> Iterator[pa.RecordBatch]:
        rows = sort(batches, order, self.budget, self.scratch, thread_count(self.n_jobs))
        return self._readers.enter_context(closing(rows))

    def _checked(self, order: list[str], within: list[str]) -> Iterator[pa.RecordBatch]:
        return self._readers.enter_context(closing(ahead(checked(self._read(), order, within))))

    def _read(self, names: list[str] | None = None) -> Iterator[pa.RecordBatch]:
        """From the start, the rows that have a key and a time."""
        self.counts, self.tally = Counter(), Tally()
        names, missing = names or self.rows.schema.names, self.layout.missing
        keys = [name for name in names if name not in self.rows.columns]
        for batch in self.rows.batches({"raise": names, "ffill": keys, "drop": []}[missing], names):
            self.counts["rows"] += len(batch)
            for name in keys if missing == "drop" else []:
                absent = batch[name].is_null(nan_is_null=True)
                batch = batch.filter(pc.invert(absent)) if absent.true_count else batch
            if len(batch):
                yield batch

    def _results(self, batches: Batches) -> Iterator[pa.Table]:
        batches = self.progress.count(batches, "Computing", self._total)
        is_cut = self.layout.every is not None
        in_parts = not self.expected and not is_cut and long.can_take_parts(self.recipe)
        # The bounds and keys of a stream's windows outweigh its points.
        limit = self.budget.stream // (3 if self.recipe.windows else 1)
        tables = chunks(batches, self.layout, self.budget.chunk, limit, in_parts)
        if self.labels is not None:
            return self.labels.tables(self.run(self._tasks(tables)), self.scratch)
        return self._means(tables) if self.expected else self.run(self._tasks(tables))

    def _streams(self, table: pa.Table, layout: Layout) -> Streams:
        parts, tally = read_frame(table, layout)
        self.tally += tally
        return from_parts(parts)

    def _tasks(self, tables: Iterable[pa.Table | Iterator[pa.Table]]) -> Iterator[Task]:
        """Each gives a table of some streams' or windows' rows, or else the rows of some labels."""
        for table in tables:
            if not isinstance(table, pa.Table):
                yield from self._tasks_of_long(table)
            elif self.labels is not None:
                yield from self.labels.tasks(self._streams(table, self.layout), self.n_jobs)
            else:
                streams, keys, tally = read_keyed(self.recipe, table)
                if self.recipe.windows and not self.recipe.by_clock:
                    owners = window_bounds(streams, self.recipe.windows[0])[0]
                    self.counts["short"] += len(streams) - int(
                        np.count_nonzero(np.bincount(owners))
                    )
                keys = self._renumbered(keys)
                self.tally += tally
                yield from self._bounded_tasks(streams, keys, self.recipe)

    def _tasks_of_long(self, tables: Iterator[pa.Table]) -> Iterator[Task]:
        own, has_rows, limit = Tally(), self.recipe.by_clock, self.budget.stream
        replays = self.labels is None and needs_replay(self.recipe)

        def read() -> Iterator[tuple[Streams, pa.Table]]:
            nonlocal own
            recipe = (
                self.recipe
                if replays
                else Recipe.of(self.settings._replace(window=None), self.layout)
            )
            for part, keys, tally in (read_keyed(recipe, table) for table in tables):
                own += tally
                yield from [(part, keys)] * tally.streams

        parts = (part for part, _ in read())
        if self.labels is not None:
            yield from self.labels.tasks_of_long(parts, limit)
        elif replays:
            yield from self._replayed((part, self._renumbered(keys)) for part, keys in read())
        elif self.recipe.windows:
            for part, keys, recipe in long.windows(parts, self.recipe, limit):
                has_rows = True
                yield from self._bounded_tasks(part, self._renumbered(keys), recipe)
        elif has_rows := (row := long.whole(parts, self.recipe)) is not None:
            yield partial(pa.table, row)
        self.tally += (
            Tally(1, own.points) if own.points else Tally(0, 0, 1, Counter(own.lacking.keys()))
        )
        self.counts["short"] += bool(own.points) and not has_rows

    def _bounded_tasks(self, streams: Streams, keys: pa.Table, recipe: Recipe) -> Iterator[Task]:
        for own, part, rows in pieces(streams, keys, recipe, self._max_rows):
            if len(rows) > self._max_rows:
                yield from self._replayed([(part, rows)])
            else:
                yield partial(feature_table, own, part, rows, self.n_jobs)

    def _replayed(self, parts: Iterable[tuple[Streams, pa.Table]]) -> Iterator[Task]:
        """Each row follows from the one before, so these are computed here and now."""
        replay = None
        for part, keys in parts:
            replay = replay or Replay(self.recipe, part, self.budget.stream)
            for table in replay.tables(part, keys, self._max_rows):
                yield partial(pa.table, table)

    def _renumbered(self, keys: pa.Table) -> pa.Table:
        """The keys of windows, with their streams counted through the whole input."""
        if "stream" in self.rows.by or not self.recipe.windows or self.recipe.keyed_by_ticks:
            return keys
        return with_column(keys, "stream", keys["stream"].to_numpy() + self.tally.streams)

    def _means(self, tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
        """One table, with the expected signature of each label's streams, or of all."""
        layout, label = self.layout, self.label
        if label is not None and label not in layout.by:
            layout = layout._replace(by=[*layout.by, label])
        counts: Counter[Any] = Counter()

        def tasks() -> Iterator[Task]:
            for table in tables:
                if label is not None and layout is not self.layout:
                    _check_one_label(table, self.rows.by, label)
                for value, part in _by_label(self._streams(table, layout), label):
                    counts[value] += len(part)
                    yield partial(_labeled_mean, value, self.settings, part, self.n_jobs)

        means: dict[Any, RunningExpectedSignature] = {}
        for value, mean in self.run(tasks()):
            if means.setdefault(value, mean) is not mean:
                means[value].merge(mean)
        if means:
            values = sorted(means)
            keys = {label: pa.array(values, self.rows.schema.field(label).type)} if label else {}
            keys["n_streams"] = pa.array(counts[value] for value in values)
            rows = np.array([means[value].value for value in values])
            yield with_features(pa.table(keys), rows, self.names)


def _labeled_mean(value: object, *arguments: Any) -> tuple[object, RunningExpectedSignature]:
    return value, running_mean(*arguments)


def _by_label(streams: Streams, label: str | None) -> Iterator[tuple[Any, Streams]]:
    if label is None:
        yield from [(None, streams)] if len(streams) else []
        return
    numbered = pa.table({"label": streams.keys[label], "row": np.arange(len(streams))})
    groups = numbered.group_by("label", use_threads=False).aggregate([("row", "list")])
    for value, rows in zip(groups["label"], groups["row_list"], strict=True):
        yield value.as_py(), streams[rows.values.to_numpy()]


def _check_one_label(table: pa.Table, by: list[str], label: str) -> None:
    """Refuse a label that changes within a key, where it would cut a stream in two."""
    cuts = changes([table[label][:-1]], [table[label][1:]])
    if by:
        cuts = pc.and_not(
            cuts, changes(table[:-1].select(by).columns, table[1:].select(by).columns)
        )
    if (row := pc.index(cuts, True).as_py()) >= 0:
        first, second = table.select([*by, label]).slice(row, 2).to_pylist()
        raise InvalidValue(
            f"the label {label!r} changes within a key, from {first} to {second}. To start a new "
            "stream where it does, add it to `by`"
        )
