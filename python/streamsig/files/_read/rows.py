"""Any mix of input files as one sequence of typed rows."""

from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamsig._disk.paths import Inputs, find_files, format_of
from streamsig._streams.layout import Layout, as_columns
from streamsig._tables.arrow import composed, holds_numbers
from streamsig._utils.checks import as_text, check_choice
from streamsig._utils.typing import Columns
from streamsig.errors import InvalidValue
from streamsig.files._read.columnar import ArrowSource, ParquetSource
from streamsig.files._read.csv import CsvSource
from streamsig.files._read.npy import NpySource
from streamsig.files._read.source import (
    STREAM_NUMBER,
    FileColumn,
    Source,
    common_type,
    fold,
    text_parts,
    with_path_in_errors,
)
from streamsig.files._read.text import NumberReader
from streamsig.files._read.times import TimeColumns


class FileOptions(NamedTuple):
    """What files cannot say for themselves."""

    time_format: str | None
    decimal: str | None
    encoding: str
    names: list[str]
    tz: str | None

    @classmethod
    def of(
        cls,
        time_format: str | None,
        decimal: str | None,
        encoding: str,
        names: Columns,
        tz: str | None,
    ) -> "FileOptions":
        check_choice(decimal, "decimal", (None, ".", ","))
        return cls(
            None if time_format is None else as_text(time_format, "time_format"),
            decimal,
            as_text(encoding, "encoding"),
            [as_text(str(name), "names") for name in as_columns(names, "names")],
            tz,
        )


class Rows:
    """The key, time and number columns of `inputs`, under the names that the user gave."""

    def __init__(
        self,
        inputs: Inputs,
        layout: Layout,
        options: FileOptions,
        label: str | None = None,
        *,
        any_clock: bool = False,
    ) -> None:
        """With `any_clock`, the wall clock that times were written on is of no interest."""
        self._decimal = options.decimal
        self.by, self.time, chosen, labels = (
            [str(name) for name in names or []]
            for names in (layout.by, layout.time, layout.columns, as_columns(label, "label"))
        )
        labels = [name for name in labels if name not in self.by]
        named = [*self.by, *labels, *self.time, *chosen]
        self.sources = [open_source(path, named, chosen, options) for path in find_files(inputs)]
        if not self.by and any(source.stream_count is not None for source in self.sources):
            self._number_streams()
        self._keys = [*self.by, *labels]
        self.columns = chosen or self._other_columns([*self._keys, *self.time])
        self._advice = "" if chosen else ". If it is no channel, list those that are with `columns`"
        names = [*self._keys, *self.time, *self.columns]
        for source in self.sources:
            _check_columns(source, names)
        self._times = TimeColumns(self.sources, self.time, options.time_format, layout.time_unit)
        self._times.refuse_unused_dates(names)
        keys = [(name, self._key_type(name)) for name in self._keys]
        channels = dict.fromkeys(self.columns, self._number_type()).items()
        self.schema = pa.schema([*keys, *self._times.fields(options.tz, any_clock), *channels])
        self.layout = layout._replace(by=[*self.by], time=[*self.time], columns=[*self.columns])

    def _number_streams(self) -> None:
        count = 0
        for source in self.sources:
            if source.stream_count is None:
                raise InvalidValue(f"{source.path} is in long form, unlike other inputs; give `by`")
            source.first_stream = count
            count += source.stream_count
        self.by = [STREAM_NUMBER]

    def _other_columns(self, taken: list[str]) -> list[str]:
        def others(source: Source) -> list[str]:
            used = [source.find(name) for name in taken]
            return [name for name in source.channels() if source.find(name) not in used]

        first = self.sources[0]
        columns = others(first)
        if not columns:
            raise InvalidValue(f"{first.path} has no other column to serve as a channel")
        for source in self.sources[1:]:
            if set(map(fold, others(source))) != set(map(fold, columns)):
                raise InvalidValue(
                    f"{first.path} has the channels {columns}, but {source.path} has "
                    f"{others(source)}. Choose among them with `columns`"
                )
        return columns

    def _key_type(self, name: str) -> pa.DataType:
        """Untyped keys are integers only if all of them are spelled as one: 007 is not."""
        typed = {s.type_of(name) for s in self.sources if not s.is_untyped(name)}
        if any(source.is_untyped(name) for source in self.sources):
            integers = all(map(pa.types.is_integer, typed)) and all(
                _are_integers(part.values) for part in text_parts(self.sources, name)
            )
            return pa.int64() if integers else pa.string()
        return pa.string() if pa.string() in typed else common_type(self.sources, name, typed)

    def _number_type(self) -> pa.DataType:
        types = set()
        for source in self.sources:
            for name in self.columns:
                types.add(kind := source.type_of(name))
                if not holds_numbers(kind) and kind != pa.string():
                    raise InvalidValue(
                        f"{source.path}: column {name!r} holds {kind}, not numbers{self._advice}"
                    )
        return pa.float32() if types == {pa.float32()} else pa.float64()

    def batches(
        self, complete: Collection[str] = (), names: list[str] | None = None
    ) -> Iterator[pa.RecordBatch]:
        """All rows, in the order of the files. No value may be missing in `complete` columns."""
        schema = pa.schema(map(self.schema.field, names or self.schema.names))
        for source in self.sources:
            text = [
                n for n in [*self.columns, *self._times.numeric] if source.type_of(n) == pa.string()
            ]
            numbers = NumberReader(source, text, self._decimal)
            for columns in source.read(schema.names):
                with with_path_in_errors(source.path):
                    arrays = [self._convert(column, numbers) for column in columns]
                for column, values in zip(columns, arrays, strict=True):
                    self._check(column, values, column.name in complete)
                if len(arrays[0]):
                    yield pa.record_batch(arrays, schema=schema)

    def _convert(self, column: FileColumn, numbers: NumberReader) -> pa.Array:
        values, is_channel = column.values, column.name in self.columns
        if column.name in self.time:
            values = self._times.read(column, numbers)
        elif values.type == pa.string():
            values = numbers(column, self._advice)[0] if is_channel else composed(values)
        return values.cast(self.schema.field(column.name).type, safe=not is_channel)

    def _check(self, column: FileColumn, values: pa.Array, complete: bool) -> None:
        floating = pa.types.is_floating(values.type)
        if not values.null_count and (not floating or np.isfinite(values.to_numpy()).all()):
            return
        if floating:
            column.refuse(pc.is_inf(values), "which is not a finite number")
        if complete:
            remedy = "`missing='drop'`" + " or `missing='ffill'`" * (column.name in self.columns)
            column.refuse(
                values.is_null(nan_is_null=True), f"so a value is missing. Mend it, or use {remedy}"
            )


def open_source(path: Path, named: list[str], channels: list[str], options: FileOptions) -> Source:
    match format_of(path):
        case "csv":
            return CsvSource(path, named, options.encoding, options.names)
        case "arrow":
            return ArrowSource(path, channels)
        case "npy":
            return NpySource(path)
        case "parquet":
            return ParquetSource(path, channels)
    if not path.suffix:  # as Hive and Athena write them
        return ParquetSource(path, channels)
    raise InvalidValue(
        f"{path} is not named like a file that streamsig reads: .parquet, .arrow, .feather, "
        ".npy, or .csv, .tsv or .txt, which may be followed by .gz, .zst, .bz2 or .lz4"
    )


def _check_columns(source: Source, names: list[str]) -> None:
    for name in names:
        if pa.types.is_nested(kind := source.type_of(name)):
            raise InvalidValue(f"{source.path}: column {name!r} holds {kind}, not plain values")
    fields = [source.find(name) for name in names]
    for field, count in Counter(fields).items():
        if count > 1:
            raise InvalidValue(
                f"column {names[fields.index(field)]!r} is named more than once among the keys, "
                "times and channels. To make time a channel, use the time embedding"
            )


def _are_integers(values: pa.Array) -> bool:
    try:
        return not pc.not_equal(values.cast(pa.int64()).cast(pa.string()), values).true_count
    except pa.ArrowInvalid:
        return False


def read_table(
    inputs: Inputs,
    *,
    by: Columns = None,
    time: Columns = None,
    columns: Columns = None,
    time_format: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
    names: Columns = None,
    time_unit: str | None = None,
    tz: str | None = None,
) -> pa.Table:
    r"""Read key, time and number columns of files into memory, as `write_features` reads them.

    Parameters
    ----------
    inputs, by, time, columns, time_format, decimal, encoding, names, time_unit, tz
        As in `write_features`.

    Returns
    -------
    pyarrow.Table
        The columns `by`, `time` and `columns` under those names, with rows in the order of the
        files. Missing values are null or NaN. Times with one offset keep it, and times with
        several are in UTC.

    Examples
    --------
    >>> import tempfile
    >>> from pathlib import Path
    >>> from streamsig.files import read_table
    >>> folder = tempfile.TemporaryDirectory()
    >>> path = Path(folder.name, "ticks.csv")
    >>> _ = path.write_text("Ticks\nID;Bid Size\n007;1,5\n7;2\n")
    >>> read_table(path, by="id", columns="bid_size").to_pydict()
    {'id': ['007', '7'], 'bid_size': [1.5, 2.0]}
    >>> folder.cleanup()
    """
    layout = Layout.of(by, time, columns, time_unit=time_unit)
    rows = Rows(inputs, layout, FileOptions.of(time_format, decimal, encoding, names, tz))
    return pa.Table.from_batches(rows.batches(), rows.schema)
