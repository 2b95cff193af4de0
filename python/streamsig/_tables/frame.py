"""Reading columns from pandas, Polars and Arrow tables, and building more of their kind."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from streamsig._tables.arrow import composed, holds_numbers, is_list, plain, ranks, take
from streamsig._utils.checks import checking
from streamsig._utils.extras import needs
from streamsig._utils.typing import Array, Column, Ints, Mask, Reals, SameTable
from streamsig.errors import InvalidType, InvalidValue

with needs("frames"):
    import narwhals as nw
    import pyarrow as pa
    import pyarrow.compute as pc

# The metadata of an Arrow column whose stamps were written with more than one offset.
SEVERAL_ZONES = {b"streamsig": b"several zones"}


class Frame:
    """A user's table. `name` is the argument that it came in, for messages."""

    def __init__(self, native: Any, name: str, wanted: Iterable[Column] = ()) -> None:
        if nw.dependencies.is_polars_lazyframe(native):
            native = native.collect()
        indexed = native if nw.dependencies.is_pandas_dataframe(native) else None
        if indexed is not None:
            levels = [n for n in wanted if n in native.index.names and n not in native.columns]
            native = native.reset_index(list(dict.fromkeys(levels))) if levels else native
        elif isinstance(native, np.ndarray) and native.dtype.names:
            native = {field: native[field] for field in native.dtype.names}
        with checking(name):
            if isinstance(native, Mapping | pa.RecordBatch | pa.RecordBatchReader):
                native = pa.table(native)
            frame = nw.from_native(native, eager_only=True, pass_through=True)
        if not isinstance(frame, nw.DataFrame):
            raise InvalidType(
                f"{name} must be a pandas, Polars or Arrow table in memory, not "
                f"{type(native).__name__}. Load a lazy one with its collect() or compute()"
            )
        self.frame: Any = frame  # Narwhals' types allow only text as names
        self.original: SameTable = frame.to_native() if indexed is None else indexed
        self.name = name
        self.names: list[Column] = list(frame.columns)
        self._positions = {column: position for position, column in enumerate(self.names)}
        self._columns: dict[Column, pa.ChunkedArray] = {}

    def __len__(self) -> int:
        return len(self.frame)

    def column(self, name: Column) -> pa.ChunkedArray:
        """The column as an Arrow chunked array, mostly without a copy."""
        if name not in self._positions:
            raise InvalidValue(f"{self.name} has no column {name!r}; its columns are {self.names}")
        if self._is("pyarrow"):
            return self.frame.to_native().column(self._positions[name])
        if name not in self._columns:
            array = self._converted(name)
            self._columns[name] = (
                pa.chunked_array([array]) if isinstance(array, pa.Array) else array
            )
        return self._columns[name]

    def _converted(self, name: Column) -> pa.Array | pa.ChunkedArray:
        series = self.frame.get_column(name)
        complaint = f"{self.label(name)} must hold plain values of one type"
        if self._is("polars") and series.dtype == nw.Object:  # Arrow would get their addresses
            raise InvalidType(f"{complaint}, not Python objects")
        native = series.to_native()
        try:
            if (
                self._is("pandas")
                and isinstance(native.dtype, np.dtype)
                and native.dtype.kind == "f"
            ):
                return pa.array(native.to_numpy())  # with no search for NaN to make null
            return series.to_arrow()
        except (pa.ArrowException, OverflowError) as error:
            raise InvalidType(f"{complaint}: {error}") from error

    def has_several_zones(self, name: Column) -> bool:
        """Whether stamps that are now all in one zone were written in several."""
        native = self.frame.to_native()
        if self._is("pyarrow"):
            return bool(native.schema.field(self._positions[name]).metadata == SEVERAL_ZONES)
        if not self._is("pandas") or native[name].dtype != object:
            return False
        zones = {getattr(stamp, "tzinfo", None) for stamp in native[name].dropna()}
        if None in zones and len(zones) > 1:
            raise InvalidValue(f"{self.label(name)} mixes stamps that have a zone with others")
        return len(zones) > 1

    def _is(self, library: str) -> bool:
        return bool(self.frame.implementation.value == library)

    def label(self, name: Column) -> str:
        return f"column {name!r} of {self.name}"

    def floats(self, name: Column) -> Reals:
        """The column in float32 if it is so, else in float64, with NaN for nulls."""
        column = self.column(name)
        if not holds_numbers(column.type):
            raise InvalidType(
                f"{self.label(name)} must hold numbers, but has type {column.type}"
                f"{hint(column.type)}"
            )
        if column.type != pa.float32():
            column = column.cast(pa.float64(), safe=False)
        return np.asarray(column.to_numpy())

    def missing(self, name: Column) -> Mask:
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

    def refuse(self, bad: Mask, name: Column, by: Sequence[Column], complaint: str) -> None:
        """Raise an error that names the key, row and column of the first bad entry, if any."""
        if bad.any():
            row = int(bad.argmax())
            key = ", ".join(f"{part}={self.column(part)[row].as_py()!r}" for part in by)
            place = f"row {row} ({key})" if key else f"row {row}"
            raise InvalidValue(f"{self.label(name)}, {place}, {complaint}")

    def ranks(self, name: Column) -> Array:
        """Numbers that sort as the column does in its own library. Nulls get any number."""
        column = self.column(name)
        if pa.types.is_dictionary(column.type) and (
            self._is("pandas") or column.type.ordered or self.frame.schema[name] == nw.Enum
        ):
            encoded = column.combine_chunks()
            categories = composed(plain(encoded.dictionary))
            column = pa.chunked_array([pc.index_in(categories, categories).take(encoded.indices)])
        return ranks(column, self.label(name))

    def take(self, names: Sequence[Column], rows: Ints, added: Mapping[str, object]) -> SameTable:
        """A table of this kind: `rows` of the columns `names`, then the `added` columns."""
        for name in added:
            if name in names:
                raise InvalidValue(f"rename {self.label(name)}: the keys need that name")
        if self._is("pyarrow"):
            return pa.table({name: take(self.column(name), rows) for name in names} | dict(added))
        if self._is("pandas"):
            # Through Narwhals, this would be most of the time of a small call.
            native, pandas = self.frame.to_native(), nw.get_native_namespace(self.frame)
            own = {name: native[name].take(rows).reset_index(drop=True) for name in names}
            more = {
                name: x.to_pandas()
                for name, x in zip(added, pa.table(dict(added)).columns, strict=True)
            }
            return pandas.DataFrame(own | more, copy=False)
        parts = []
        if names:
            chosen = self.frame[:, [self._positions[name] for name in names]]
            parts.append(nw.maybe_reset_index(chosen[rows]))
        if added:
            parts.append(nw.from_arrow(pa.table(dict(added)), backend=self.frame.implementation))
        return nw.concat(parts, how="horizontal").to_native()


def hint(kind: pa.DataType) -> str:
    """The call that makes a column of this type usable, for a message."""
    if is_list(kind):
        return ". For a list in each row, use the table's explode(), or Streams.from_arrow"
    return ". Convert periods with dt.to_timestamp()" if "period" in str(kind) else ""
