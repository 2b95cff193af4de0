"""Rows, grouped by key, cut into batches of whole streams, of a size that fits in memory."""

from collections.abc import Iterator
from functools import reduce
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamsig._streams.container import Streams, points_of
from streamsig._streams.from_frame import read_frame
from streamsig._streams.layout import Layout
from streamsig._tables.arrow import with_column
from streamsig._transforms.recipe import Recipe
from streamsig._utils.runs import fill_forward
from streamsig._windows.rules import Slices, window_bounds
from streamsig.errors import TooLarge
from streamsig.files._run.order import Batches, checked
from streamsig.files._run.replay import needs_replay


def chunks(
    batches: Batches, layout: Layout, size: int, limit: int, in_parts: bool
) -> Iterator[pa.Table | Iterator[pa.Table]]:
    """Tables of about `size` bytes that split no stream.

    A stream of over `limit` bytes is refused or, with `in_parts`, comes as an iterator of its
    parts, which must be used up before the next chunk is asked for.
    """
    batches = iter(batches)
    held: list[pa.RecordBatch] = []
    total, due = 0, size
    for batch in batches:
        held.append(batch)
        total += batch.nbytes
        if total < due:
            continue
        whole, rest = _cut(pa.Table.from_batches(held), layout)
        if len(whole):
            yield whole
        held, total = rest.to_batches(), rest.nbytes
        if total > limit:
            key = rest.select(layout.by).slice(0, 1)
            if not in_parts:
                raise TooLarge(
                    f"the stream {key.to_pylist()[0] if layout.by else 'of all rows'} has over "
                    f"{len(rest):,} points, more than the memory budget holds for these settings. "
                    "Cut it finer with `by` or `every`, or raise `memory`"
                )
            rows, held, total = chain(held, batches), [], 0
            yield _parts(checked(_rows_of(key, rows, held), layout.time, within=[]), layout)
        due = max(size, min(2 * total, limit))
    if held:
        yield pa.Table.from_batches(held)


def _has_key(rows: pa.Table | pa.RecordBatch, key: pa.Table) -> pa.Array:
    return reduce(pc.and_, (pc.equal(rows[name], key[name][0]) for name in key.column_names))


def _rows_of(key: pa.Table, batches: Batches, after: list[pa.RecordBatch]) -> Batches:
    """The leading rows that have `key`. The rest of their last batch goes to `after`."""
    for batch in batches:
        count = _has_key(batch, key).true_count if key.num_columns else len(batch)
        if count:
            yield batch.slice(0, count)
        if count < len(batch):
            after.append(batch.slice(count))
            return


def _parts(batches: Batches, layout: Layout) -> Iterator[pa.Table]:
    last: list[pa.RecordBatch] = []
    for batch in batches:
        part = _filled(pa.Table.from_batches([*last, batch]), layout).slice(len(last))
        last = part.slice(len(part) - 1).combine_chunks().to_batches()
        yield part


def _filled(rows: pa.Table, layout: Layout) -> pa.Table:
    """The rows of one key, filled forward if so asked, so that this survives a cut."""
    for name in (layout.columns or []) if layout.missing == "ffill" else []:
        values = np.array(rows[name])
        fill_forward(values, np.array([0, len(values)]))
        rows = with_column(rows, name, values)
    return rows


def _cut(table: pa.Table, layout: Layout) -> tuple[pa.Table, pa.Table]:
    """The rows before the last stream, and those of it, which may go on in later rows."""
    key = table.select(layout.by).slice(len(table) - 1)
    key_start = pc.index(_has_key(table, key), True).as_py() if layout.by else 0
    last_key = table.slice(key_start)
    if layout.every is None:
        return table.slice(0, key_start), last_key
    clock = last_key.select(layout.time).append_column("", [np.zeros(len(last_key))])
    start = int(read_frame(clock, Layout.of(None, layout.time, "", layout.every))[0].offsets[-2])
    return table.slice(0, key_start + start), _filled(last_key, layout).slice(start)


def pieces(
    streams: Streams, keys: pa.Table, recipe: Recipe, max_rows: int
) -> Iterator[tuple[Recipe, Streams, pa.Table]]:
    """The recipe, streams and keys for each run of at most `max_rows` rows of features.

    A stream with more, whose rows `needs_replay`, comes whole and alone.
    """
    if len(keys) <= max_rows:
        yield recipe, streams, keys
    elif not recipe.windows:
        for first in range(0, len(keys), max_rows):
            yield recipe, streams[first : first + max_rows], keys.slice(first, max_rows)
    elif needs_replay(recipe):
        offsets, first = streams.offsets, 0
        while first < len(streams):
            end = max(
                int(np.searchsorted(offsets, offsets[first] + max_rows, "right")) - 1, first + 1
            )
            yield recipe, streams[first:end], keys[offsets[first] : offsets[end]]
            first = end
    else:
        owners, starts, stops = window_bounds(streams, recipe.windows[0])
        first = 0
        while first < len(keys):
            end = min(first + max_rows, len(keys))
            owner = owners[first]
            if end < len(keys) and owners[end] != owner:
                end = int(np.searchsorted(owners, owners[end]))
            continued = first > 0 and owners[first - 1] == owner
            if continued or (end < len(keys) and owners[end] == owner):
                # One stream has too many windows: spell out some, over just their points.
                end = min(end, int(np.searchsorted(owners, owner, side="right")))
                low, high = starts[first:end].min(), stops[first:end].max()
                window = Slices(starts[first:end] - low, stops[first:end] - low)
                part = points_of(streams, slice(*(streams.offsets[owner] + [low, high])))
                yield recipe.with_window(window), part, keys.slice(first, end - first)
            else:
                yield recipe, streams[owner : owners[end - 1] + 1], keys.slice(first, end - first)
            first = end
