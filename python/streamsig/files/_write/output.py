"""Tables of features as Parquet, CSV or .npy files."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as pv
import pyarrow.parquet as pq

from streamsig._disk.paths import COMPRESSIONS, DELIMITERS, format_of
from streamsig.errors import InvalidValue
from streamsig.files._read.text import NUMBER

METADATA_KEY = b"streamsig"
Write = Callable[[pa.Table], None]


def check_name(output: Path) -> None:
    if format_of(output) in (None, "arrow"):
        raise InvalidValue(f"the output {output} must end in .parquet, .csv, .csv.gz or .npy")


def write_tables(
    tables: Iterable[pa.Table],
    draft: Path,
    output: Path,
    width: int,
    metadata: bytes,
    group_bytes: int,
) -> int:
    """Write one or more tables in the format of `output`, and count their rows.

    The last `width` columns are features.
    """
    rows = 0
    with ExitStack() as stack:
        write: Write | None = None
        writing: Future[None] | None = None
        for table in _regrouped(tables, group_bytes):
            if write is None:
                match format_of(output):
                    case "parquet":
                        writer = _parquet(draft, table.schema, width, metadata)
                    case "csv":
                        writer = _csv(draft, table.schema, output)
                    case _:
                        writer = _npy(draft, table.schema, width)
                write = stack.enter_context(writer)
                background = stack.enter_context(ThreadPoolExecutor(1))
            if writing:
                writing.result()
            writing = background.submit(write, table)
            rows += len(table)
        if writing:
            writing.result()
    return rows


def _regrouped(tables: Iterable[pa.Table], size: int) -> Iterator[pa.Table]:
    """Small tables joined, since every row group costs Parquet's writer and readers memory."""
    held: list[pa.Table] = []
    total = 0
    for table in tables:
        held.append(table)
        total += table.get_total_buffer_size()
        if total >= size:
            yield pa.concat_tables(held)
            held, total = [], 0
    if held:
        yield pa.concat_tables(held)


@contextmanager
def _parquet(path: Path, schema: pa.Schema, width: int, metadata: bytes) -> Iterator[Write]:
    # Features neither repeat nor compress, and nobody filters on their range.
    keys = schema.names[:-width]
    with pq.ParquetWriter(
        path,
        schema.with_metadata({METADATA_KEY: metadata}),
        use_dictionary=keys,
        write_statistics=keys,
        compression=dict.fromkeys(keys, "snappy"),
    ) as writer:
        yield writer.write_table


def _as_text(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """An apostrophe before text that a spreadsheet would run as a formula, or that has one."""
    if values.type != pa.string():
        return values
    escaped = pc.replace_substring_regex(values, r"^(\s*[=+\-@'\t\r])", r"'\1")
    return pc.if_else(pc.match_substring_regex(values, f"^{NUMBER}$"), values, escaped)


@contextmanager
def _csv(path: Path, schema: pa.Schema, output: Path) -> Iterator[Write]:
    names = _as_text(pa.chunked_array([schema.names])).to_pylist()
    plain = output.with_suffix("") if output.suffix.lower() in COMPRESSIONS else output
    options = pv.WriteOptions(delimiter=DELIMITERS[plain.suffix.lower()])
    with (
        pa.output_stream(path, compression=COMPRESSIONS.get(output.suffix.lower())) as stream,
        pv.CSVWriter(
            stream, pa.schema(zip(names, schema.types, strict=True)), write_options=options
        ) as writer,
    ):
        yield lambda table: writer.write(pa.table(list(map(_as_text, table.columns)), names=names))


@contextmanager
def _npy(path: Path, schema: pa.Schema, width: int) -> Iterator[Write]:
    dtype = np.dtype(f"f{schema.types[-1].byte_width}")

    def write_header(rows: int) -> None:
        # NumPy pads the header, so that it keeps its length as the first axis grows.
        header = {"descr": dtype.str, "fortran_order": False, "shape": (rows, width)}
        np.lib.format.write_array_header_1_0(file, header)

    def write(table: pa.Table) -> None:
        for batch in table.select(range(len(schema) - width, len(schema))).to_batches():
            if len(batch):
                file.write(batch.to_tensor())

    with path.open("wb") as file:
        write_header(0)
        start = file.tell()
        yield write
        rows = (file.tell() - start) // (width * dtype.itemsize)
        file.seek(0)
        write_header(rows)
