"""`write_features`: its arguments checked, and the parts put together."""

import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from streamsig._recipe import Recipe
from streamsig.files._chunks import Layout
from streamsig.files._job import Budget, Job
from streamsig.files._output import check_name, replacing, write_tables
from streamsig.files._paths import Inputs, StrPath
from streamsig.files._progress import RowProgress
from streamsig.files._rows import Names, Rows
from streamsig.files._settings import as_metadata
from streamsig.files._workers import workers

_LEAST_MEMORY = 100_000_000
# Parquet's writer takes about this much for each column, whatever the number of rows.
_BYTES_PER_COLUMN = 20_000


@dataclass(frozen=True)
class Summary:
    """What `write_features` read and wrote.

    Attributes
    ----------
    rows_read, streams, rows_written, features : int
    rows_dropped, streams_dropped : int
        What ``missing="drop"`` or ``"ffill"`` left out.
    streams_without_windows : int
        Streams too short for any window, which have no row in the output.
    """

    rows_read: int
    streams: int
    rows_written: int
    features: int
    rows_dropped: int
    streams_dropped: int
    streams_without_windows: int


def write_features(
    inputs: Inputs,
    output: StrPath,
    depth: int,
    *,
    by: Names = None,
    time: Names = None,
    columns: Names = None,
    every: Any = None,
    missing: str = "raise",
    log: bool = False,
    basis: str = "lyndon",
    embed: Any = (),
    window: Any = None,
    expected: bool = False,
    label: str | None = None,
    time_format: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
    memory: int | str = "1GB",
    overwrite: bool = False,
    n_jobs: int | None = None,
    scheduler: Any = None,
    progress: bool = False,
) -> Summary:
    r"""Compute the features of the streams in files of any size, and write them to a file.

    This is ``streamsig features``. The output appears whole or not at all, sorted by key.

    Parameters
    ----------
    inputs : path or list of paths
        Parquet, CSV or ``.npy`` files, globs, or folders, which may be partitioned as
        ``column=value``. Rows may come in any order, and a stream may span files.
    output : path
        Ends in ``.parquet``, ``.csv`` or ``.npy``. Only Parquet keeps the settings, and ``.npy``
        has no keys.
    depth, embed, window, n_jobs
        As in `streamsig.signature`.
    by, time, columns, every, missing
        As in `streamsig.Streams.from_frame`. Letter case and spaces in names do not matter.
    log : bool, default=False
        Write log-signatures, in `basis`.
    basis : {"lyndon", "words", "tensor"}, default="lyndon"
    expected : bool, default=False
        Write the mean of the signatures: one row, or one for each value of the column `label`.
    label : str, optional
    time_format : str, optional
        A ``strptime`` format, or ``"number"``, for times in text that could be read in two ways.
    decimal : {".", ","}, optional
        The decimal mark, for numbers in text that could be read in two ways.
    encoding : str, default="utf-8"
        Of CSV files.
    memory : int or str, default="1GB"
        The budget for data, in bytes or with a unit. Sorting spills into the output's folder.
    overwrite : bool, default=False
        Replace an existing output.
    scheduler : str or distributed.Client, optional
        Compute on this Dask cluster. The files are still read and written here.
    progress : bool, default=False
        Show a progress bar.

    Returns
    -------
    Summary

    Examples
    --------
    >>> import tempfile
    >>> from pathlib import Path
    >>> from streamsig.files import write_features
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     ticks, features = Path(folder, "ticks.csv"), Path(folder, "features.csv")
    ...     _ = ticks.write_text("id,t,x\na,2,4\nb,1,5\na,1,1\n")
    ...     _ = write_features(ticks, features, 2, by="id", time="t")
    ...     print(features.read_text())
    "id","n_points","S(x)","S(x,x)"
    "a",2,3,4.5
    "b",1,0,0
    """
    recipe = Recipe(depth, log, basis, embed, window)
    budget = Budget(_in_bytes(memory))
    if missing not in ("raise", "drop", "ffill"):
        raise ValueError(f"missing must be 'raise', 'drop' or 'ffill', not {missing!r}")
    if expected and (log or window is not None):
        raise ValueError("--expected is the mean of whole signatures; it takes no log or window")
    if label is not None and not expected:
        raise ValueError("--label groups expected signatures; ask for --expected too")
    check_name(Path(output))
    rows = Rows(
        inputs,
        by=by,
        time=time,
        columns=columns,
        label=label,
        time_format=time_format,
        decimal=decimal,
        encoding=encoding,
    )
    layout = Layout(rows.by, rows.time, rows.columns, every, missing)
    # On no rows, so that bad settings are refused before any long reading or sorting.
    width = recipe.transform(layout.streams(rows.schema.empty_table()), n_jobs).shape[-1]
    if width * _BYTES_PER_COLUMN > budget.total:
        raise MemoryError(
            f"{width:,} columns of features need --memory {width * _BYTES_PER_COLUMN // 10**6 + 1}"
            "MB or more. A lower --depth, or --log, gives fewer"
        )
    metadata = as_metadata(vars(recipe) | asdict(layout) | {"expected": expected, "label": label})

    with (
        replacing(output, overwrite=overwrite, inputs=[s.path for s in rows.sources]) as draft,
        workers(scheduler, budget.pending_chunks) as run,
        RowProgress(progress) as bar,
    ):
        job = Job(rows, layout, recipe, expected, label, budget, draft.parent, n_jobs, run, bar)
        written = job.write(
            lambda tables: write_tables(
                tables, draft, Path(output), width, metadata, budget.row_group(width)
            )
        )
        counts = job.counts
        if not counts["streams"]:
            cause = "every row has a missing value" if counts["rows"] else "the input has no rows"
            raise ValueError(f"there are no streams: {cause}")
    return Summary(
        rows_read=counts["rows"],
        streams=counts["streams"],
        rows_written=written,
        features=width,
        rows_dropped=counts["rows"] - counts["points"],
        streams_dropped=counts["dropped"],
        streams_without_windows=counts["short"],
    )


def _in_bytes(memory: int | str) -> int:
    size = re.fullmatch(r"(\d+\.?\d*) ?(?:([KMGT])(I?))?B?", str(memory).strip().upper())
    if size is None:
        raise ValueError(f"memory must be a size such as 500MB or 4GB, not {memory!r}")
    count = float(size[1]) * (1024 if size[3] else 1000) ** " KMGT".index(size[2] or " ")
    if count < _LEAST_MEMORY:
        raise ValueError(f"memory must be at least {_LEAST_MEMORY // 10**6}MB, not {memory!r}")
    return int(count)
