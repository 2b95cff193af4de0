"""Reading columns from pandas, Polars and Arrow tables, and building tables of the same kind."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import tzinfo
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamsig import _times
from streamsig._extras import needs
from streamsig._sorting import in_order, run_offsets, sort_order

with needs("frames"):
    import narwhals as nw
    import pyarrow as pa
    import pyarrow.compute as pc


class Table:
    """A user's table. `name` is the argument that it came in, for messages."""

    def __init__(self, native: Any, name: str, wanted: Iterable[Any] = ()) -> None:
        if nw.dependencies.is_pandas_dataframe(native):
            levels = [n for n in wanted if n in native.index.names and n not in native.columns]
            native = native.reset_index(list(dict.fromkeys(levels))) if levels else native
        elif isinstance(native, np.ndarray) and native.dtype.names:
            native = pa.table({field: native[field] for field in native.dtype.names})
        elif isinstance(native, Mapping | pa.RecordBatch | pa.RecordBatchReader):
            native = pa.table(native)
        frame = nw.from_native(native, eager_only=True, pass_through=True)
        if not isinstance(frame, nw.DataFrame):
            raise TypeError(
                f"{name} must be a pandas, Polars or Arrow table in memory, not "
                f"{type(native).__name__}. Collect a lazy table first"
            )
        self.frame: nw.DataFrame[Any] = frame
        self.name = name
        self.names: list[Any] = frame.columns
        self._positions = {column: position for position, column in enumerate(self.names)}
        self._columns: dict[Any, Any] = {}

    def __len__(self) -> int:
        return len(self.frame)

    def column(self, name: Any) -> Any:
        """The column as an Arrow chunked array, mostly without a copy."""
        if name not in self._positions:
            raise ValueError(f"{self.name} has no column {name!r}; its columns are {self.names}")
        if self._is("pyarrow"):
            return self.frame.to_native().column(self._positions[name])
        if name not in self._columns:
            series = self.frame.get_column(name)
            complaint = f"{self.label(name)} must hold plain values of one type"
            if self._is("polars") and series.dtype == nw.Object:  # Arrow would get their addresses
                raise TypeError(f"{complaint}, not Python objects")
            try:
                array = series.to_arrow()
            except (pa.ArrowException, OverflowError) as error:
                raise TypeError(f"{complaint}: {error}") from error
            self._columns[name] = pa.chunked_array(
                [array] if isinstance(array, pa.Array) else array
            )
        return self._columns[name]

    def _is(self, library: str) -> bool:
        return bool(self.frame.implementation.value == library)

    def label(self, name: Any) -> str:
        return f"column {name!r} of {self.name}"

    def is_numeric(self, name: Any) -> bool:
        kind, types = self.column(name).type, pa.types
        tests = types.is_integer, types.is_floating, types.is_boolean, types.is_decimal
        return types.is_null(kind) or any(test(kind) for test in tests)

    def floats(self, name: Any) -> NDArray[Any]:
        """The column in float32 if it is so, else in float64, with NaN for nulls."""
        column = self.column(name)
        if not self.is_numeric(name):
            raise TypeError(f"{self.label(name)} must hold numbers, but has type {column.type}")
        if column.type != pa.float32():
            column = column.cast(pa.float64(), safe=False)
        return np.asarray(column.to_numpy())

    def stamps(self, name: Any) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """The column as stamps, and where it has none."""
        column, types = self.column(name), pa.types
        kind = column.type
        if types.is_time(kind):
            column = column.cast(pa.time64("ns")).cast(pa.int64()).cast(pa.duration("ns"))
        elif types.is_integer(kind):
            column = column.fill_null(0) if column.null_count else column
        elif self.is_numeric(name):
            column = column.cast(pa.float64(), safe=False)
        elif not (types.is_timestamp(kind) or types.is_date(kind) or types.is_duration(kind)):
            raise TypeError(
                f"{self.label(name)} must hold numbers, dates or time stamps, but has type "
                f"{kind}. Parse it first"
            )
        stamps = _times.as_stamps(column.to_numpy(), self.label(name))
        return stamps, self.missing(name) if types.is_integer(kind) else ~np.isfinite(stamps)

    def missing(self, name: Any) -> NDArray[np.bool_]:
        """Where the column is null or NaN."""
        column = self.column(name)
        if pa.types.is_dictionary(column.type):
            # Older versions of Arrow do not look at the dictionary's own values.
            parts = [
                part.dictionary.is_null(nan_is_null=True).take(part.indices)
                for part in column.chunks
            ]
            return np.asarray(pa.chunked_array(parts, pa.bool_()).fill_null(True).to_numpy())
        if column.null_count or pa.types.is_floating(column.type):
            return np.asarray(column.is_null(nan_is_null=True).to_numpy())
        return np.zeros(len(self), bool)

    def refuse(self, bad: NDArray[np.bool_], name: Any, by: Sequence[Any], complaint: str) -> None:
        """Raise an error that names the key, row and column of the first bad entry, if any."""
        if bad.any():
            row = int(bad.argmax())
            key = ", ".join(f"{part}={self.column(part)[row].as_py()!r}" for part in by)
            place = f"row {row} ({key})" if key else f"row {row}"
            raise ValueError(f"{self.label(name)}, {place}, {complaint}")

    def zone(self, name: Any) -> str | None:
        """The time zone of a column of time stamps, if it has one."""
        return getattr(self.column(name).type, "tz", None)

    def ranks(self, name: Any) -> NDArray[Any]:
        """Numbers that sort as the column does in its own library. Nulls get any number."""
        column = self.column(name)
        if pa.types.is_dictionary(column.type) and (
            self._is("pandas") or column.type.ordered or self.frame.schema[name] == nw.Enum
        ):
            column = pa.chunked_array([column.combine_chunks().indices])
        return ranks(column, self.label(name))

    def take(self, names: Sequence[Any], rows: NDArray[np.int64], added: Mapping[str, Any]) -> Any:
        """A table of this kind: `rows` of the columns `names`, then the `added` columns."""
        for name in added:
            if name in names:
                raise ValueError(f"rename {self.label(name)}: the keys need that name")
        if self._is("pyarrow"):
            return pa.table({name: _take(self.column(name), rows) for name in names} | dict(added))
        parts = []
        if names:
            chosen = self.frame[:, [self._positions[name] for name in names]]
            parts.append(nw.maybe_reset_index(chosen[rows]))
        if added:
            parts.append(nw.from_arrow(pa.table(dict(added)), backend=self.frame.implementation))
        return nw.concat(parts, how="horizontal").to_native()


def _take(column: Any, rows: NDArray[np.int64]) -> Any:
    if pa.types.is_string_view(column.type) or pa.types.is_binary_view(column.type):
        # Arrow cannot take from views, and in some versions a cast to them crashes on export.
        return pa.array(_plain(column).take(rows).to_numpy(zero_copy_only=False), column.type)
    return column.take(rows)


def as_names(names: Any, argument: str) -> list[Any]:
    """None, a column name or several, as a list."""
    if names is None:
        return []
    several = isinstance(names, Iterable) and not isinstance(names, str)
    listed = list(names) if several else [names]
    if not all(isinstance(name, str | int | np.integer) for name in listed):
        raise TypeError(f"{argument} must be a column name or a list of them")
    if len(set(listed)) < len(listed):
        raise ValueError(f"{argument} names a column more than once")
    return listed


def ranks(column: Any, label: str) -> NDArray[Any]:
    """Numbers that sort as the values of an Arrow column do. Nulls get any number."""
    kind = column.type
    if not len(column) or column.null_count == len(column):
        return np.zeros(len(column), np.int64)
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return np.asarray((column.fill_null(0) if column.null_count else column).to_numpy())
    if pa.types.is_temporal(kind) and not pa.types.is_interval(kind):
        return ranks(column.cast(pa.int64() if kind.bit_width == 64 else pa.int32()), label)
    try:
        if pa.types.is_dictionary(kind):
            return _ranks_of_encoded(column)
        column = _plain(column)
        head = column[:1024]
        if (pc.sum(pc.not_equal(head[1:], head[:-1])).as_py() or 0) * 4 > len(head):
            return _ranks_of_encoded(column.dictionary_encode())
        # Equal keys come together, so only the first of each run need be looked up.
        changed = pc.not_equal(column[1:], column[:-1]).fill_null(True).to_numpy()
        starts = np.concatenate([[0], np.flatnonzero(changed) + 1])
        firsts = _ranks_of_encoded(column.take(starts).dictionary_encode())
        return np.repeat(firsts, np.diff(starts, append=len(column)))
    except (pa.ArrowNotImplementedError, pa.ArrowTypeError) as error:
        raise TypeError(f"{label} has type {kind}, which cannot be sorted") from error


def _ranks_of_encoded(column: Any) -> NDArray[np.int32]:
    encoded = column.combine_chunks()
    rank = pc.rank(_plain(encoded.dictionary), tiebreaker="dense").to_numpy().astype(np.int32)
    taken: NDArray[np.int32] = rank.take(encoded.indices.fill_null(0).to_numpy())
    return taken


def _plain(column: Any) -> Any:
    """The column in a type that Arrow's kernels take, and that is the same for all text."""
    kind, types = column.type, pa.types
    if types.is_dictionary(kind):
        encoded = column.combine_chunks()
        return pa.chunked_array([_plain(encoded.dictionary).take(encoded.indices)])
    if isinstance(kind, pa.BaseExtensionType):
        return column.cast(kind.storage_type)
    if types.is_string(kind) or types.is_string_view(kind):
        return column.cast(pa.large_string())
    return column.cast(pa.large_binary()) if types.is_binary_view(kind) else column


def join_columns(name: Any, parts: Sequence[tuple[Table, NDArray[np.int64]]]) -> Any:
    """Some rows of the column `name` from each of several tables, end to end, in one type."""
    pieces = [pa.table({"key": _plain(table.column(name)).take(rows)}) for table, rows in parts]
    pieces = [piece for piece in pieces if len(piece)] or pieces[:1]
    try:
        return pa.concat_tables(pieces, promote_options="permissive")["key"]
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        kinds = " and ".join(f"{t.column(name).type} in {t.name}" for t, _ in parts)
        raise TypeError(f"column {name!r} has type {kinds}; cast it to one type") from error


def match_keys(
    by: Sequence[Any], parts: Sequence[tuple[Table, NDArray[np.int64]]]
) -> NDArray[np.int64]:
    """For these rows of several tables, end to end, the position of the first with the same key."""
    count = sum(len(rows) for _, rows in parts)
    columns = [ranks(join_columns(name, parts), parts[0][0].label(name)) for name in by]
    order = sort_order(columns)
    runs = run_offsets([in_order(column, order) for column in columns], count)
    order = np.arange(count) if order is None else order
    firsts = np.empty(count, np.int64)
    firsts[order] = order[runs[:-1]].repeat(np.diff(runs))
    return firsts


def as_zone(zone: Any, argument: str) -> tuple[str, tzinfo]:
    """A time zone's name in Arrow, and its rules."""
    try:
        kind = pa.timestamp("s", zone)
        rules = pa.scalar(0, kind).as_py().tzinfo
    except (pa.ArrowException, KeyError, ValueError) as error:
        rules, cause = None, error
    else:
        cause = None
    if rules is None:
        raise ValueError(
            f"{argument}={zone!r} is not a time zone; use a name such as 'America/New_York'"
        ) from cause
    return kind.tz, rules


def time_type(table: Table, name: Any) -> tuple[str, str | None]:
    """A time column's type and zone, as text that any later release can read."""
    kind = table.column(name).type
    if pa.types.is_timestamp(kind):
        return f"timestamp[{kind.unit}]", kind.tz
    if pa.types.is_date(kind) or pa.types.is_duration(kind):
        return str(kind), None
    if pa.types.is_time(kind):
        return "duration[ns]", None
    return "int64" if pa.types.is_integer(kind) else "double", None


def time_column(stamps: NDArray[Any], kind: tuple[str, str | None]) -> Any:
    """Stamps as an Arrow array of a `time_type`, or of a finer one if that cannot hold them."""
    array = pa.array(stamps)
    if not _times.is_dated(stamps):
        return array
    alias, zone = kind
    target = pa.type_for_alias(alias)
    unit = "D" if pa.types.is_date(target) else target.unit
    if (stamps.astype(f"{stamps.dtype.kind}8[{unit}]") == stamps).all():
        array = array.cast(target)
    return array if zone is None else array.cast(pa.timestamp(array.type.unit, zone))
