"""`write_features`: its arguments checked, and the parts put together."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from streamsig._disk.paths import Inputs
from streamsig._disk.replacing import replacing
from streamsig._stored.state import Stored
from streamsig._streams.layout import Layout
from streamsig._transforms.embeddings import Embed
from streamsig._transforms.forward import compute_rows
from streamsig._transforms.settings import Settings
from streamsig._transforms.tables import check_in_parts
from streamsig._utils.typing import Columns, Duration, StrPath
from streamsig._windows.rules import Window
from streamsig.errors import InvalidValue
from streamsig.files._read.rows import Rows, TextOptions
from streamsig.files._run.budget import Budget
from streamsig.files._run.chunks import streams_of
from streamsig.files._run.job import Job
from streamsig.files._run.progress import RowProgress
from streamsig.files._run.workers import workers
from streamsig.files._write.metadata import as_metadata
from streamsig.files._write.output import check_name, write_tables

if TYPE_CHECKING:
    from distributed import Client


@dataclass(frozen=True)
class Summary(Stored):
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
    by: Columns = None,
    time: Columns = None,
    columns: Columns = None,
    every: Duration | None = None,
    missing: str = "raise",
    log: bool = False,
    basis: str = "lyndon",
    embed: Embed = (),
    window: Window | None = None,
    expected: bool = False,
    label: str | None = None,
    time_format: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
    memory: int | str = "1GB",
    overwrite: bool = False,
    n_jobs: int | None = None,
    scheduler: "str | Client | None" = None,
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
    settings = check_in_parts(Settings.of(depth, log=log, basis=basis, embed=embed, window=window))
    budget, layout = Budget.of(memory), Layout.of(by, time, columns, every, missing)
    if expected and (log or window is not None):
        raise InvalidValue("`expected` is the mean of whole signatures; it takes no log or window")
    if label is not None and not expected:
        raise InvalidValue("`label` groups expected signatures; ask for `expected` too")
    check_name(Path(output))
    rows = Rows(inputs, layout, TextOptions(time_format, decimal, encoding), label)
    # On no rows, so that bad settings are refused before any long reading or sorting.
    width = compute_rows(
        settings, streams_of(rows.schema.empty_table(), rows.layout), n_jobs
    ).shape[-1]
    budget.check_width(width)
    metadata = as_metadata(settings, rows.layout, expected=expected, label=label)
    with (
        replacing(output, overwrite=overwrite, inputs=[s.path for s in rows.sources]) as draft,
        workers(scheduler, budget.pending_chunks) as run,
        RowProgress(progress) as bar,
    ):
        job = Job(rows, settings, expected, label, budget, draft.parent, n_jobs, run, bar)
        written = job.write(
            lambda tables: write_tables(
                tables, draft, Path(output), width, metadata, budget.row_group(width)
            )
        )
        return _summary(job.counts, written, width)


def _summary(counts: Counter[str], written: int, width: int) -> Summary:
    if not counts["streams"]:
        cause = "every row has a missing value" if counts["rows"] else "the input has no rows"
        raise InvalidValue(f"there are no streams: {cause}")
    return Summary(
        rows_read=counts["rows"],
        streams=counts["streams"],
        rows_written=written,
        features=width,
        rows_dropped=counts["rows"] - counts["points"],
        streams_dropped=counts["dropped"],
        streams_without_windows=counts["short"],
    )
