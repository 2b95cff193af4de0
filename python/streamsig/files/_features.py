"""`write_features`: its arguments checked, and the parts put together."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypeGuard, cast

from streamsig._disk.paths import Inputs, as_path, find_files
from streamsig._disk.replacing import replacing
from streamsig._stored.state import Stored
from streamsig._streams.container import from_parts
from streamsig._streams.from_frame import read_frame
from streamsig._streams.layout import Initial, Layout
from streamsig._transforms.columns import compute_columns
from streamsig._transforms.embeddings import Embed
from streamsig._transforms.names import names_for
from streamsig._transforms.recipe import Recipe, Windows
from streamsig._transforms.settings import Settings, Words
from streamsig._utils.checks import as_flag
from streamsig._utils.typing import Columns, Duration, Names, StrPath, TableLike
from streamsig._windows.rules import Window
from streamsig.errors import InvalidValue
from streamsig.files._read.labels import read_labels
from streamsig.files._read.rows import FileOptions, Rows
from streamsig.files._run.budget import Budget
from streamsig.files._run.job import Job
from streamsig.files._run.labels import Labels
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
    channels : tuple of str
    zone : str or None
        The zone whose clock `every` followed, if the times have one.
    labels_without_stream : int
        Labels whose key has no ticks at all, and whose features are therefore zeros.
    """

    rows_read: int
    streams: int
    rows_written: int
    features: int
    rows_dropped: int
    streams_dropped: int
    streams_without_windows: int
    channels: Names = ()
    zone: str | None = None
    labels_without_stream: int = 0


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
    initial: Initial = None,
    time_unit: str | None = None,
    tz: str | None = None,
    log: bool = False,
    basis: str = "lyndon",
    embed: Embed = (),
    words: Words = None,
    window: Window | None = None,
    windows: Windows = None,
    at: TableLike | Inputs | None = None,
    expected: bool = False,
    label: str | None = None,
    time_format: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
    names: Columns = None,
    memory: int | str = "1GB",
    overwrite: bool = False,
    n_jobs: int | None = None,
    scheduler: "str | Client | None" = None,
    progress: bool = False,
) -> Summary:
    r"""Compute the features of the streams in files of any size, and write them to a file.

    This is ``streamsig features``, and `FeatureSet.write` with its settings spelled out. The output
    appears whole or not at all, sorted by key.

    Parameters
    ----------
    inputs : path or list of paths
        Parquet, Arrow, CSV or ``.npy`` files, globs, or folders, which may be partitioned as
        ``column=value``. Rows may come in any order, and a stream may span files.
    output : path
        Ends in ``.parquet``, ``.csv`` or ``.npy``. Only Parquet keeps the settings, and ``.npy``
        has no keys.
    depth, embed, words, window, n_jobs
        As in `streamsig.signature`.
    windows : dict of str to window, optional
        Several windows by name, as in `streamsig.FeatureSet`.
    at : table, path or list of paths, optional
        Labels, with the columns `by` and `time`. The output then has their rows, order and columns,
        with features from strictly earlier ticks. They must fit in a quarter of `memory`.
    by, time, columns, every, missing, initial, time_unit
        As in `streamsig.Streams.from_frame`. Letter case and spaces in names do not matter.
    tz : str, optional
        The zone whose clock `every` follows, for times with a zone, offsets or a `time_unit`.
        By default it follows the clock as it is written.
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
    names : list of str, optional
        The columns of CSV files that have no header.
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
    settings = Settings.of(depth, log=log, basis=basis, embed=embed, window=window, words=words)
    layout = Layout.of(by, time, columns, every, missing, initial, time_unit)
    recipe, budget = Recipe.of(settings, layout, windows), Budget.of(memory)
    recipe = recipe if at is None else recipe.asked("`at`")
    expected, progress = as_flag(expected, "expected"), as_flag(progress, "progress")
    if expected and (log or recipe.windows or words is not None):
        raise InvalidValue(
            "`expected` is the mean of whole signatures; it takes no log, window, words or `at`"
        )
    if label is not None and not expected:
        raise InvalidValue("`label` groups expected signatures; ask for `expected` too")
    check_name(Path(as_path(output, "output")))
    options = FileOptions.of(time_format, decimal, encoding, names, tz)
    rows = Rows(inputs, layout, options, label, any_clock=every is None)
    recipe, paths = recipe._replace(layout=rows.layout), [source.path for source in rows.sources]
    # On no rows, so that bad settings are refused before any long reading or sorting.
    nothing = from_parts(read_frame(rows.schema.empty_table(), rows.layout)[0])
    width = compute_columns(recipe, nothing, n_jobs=n_jobs).features.shape[1]
    width = len(names_for(settings, tuple(rows.columns))) if expected else width
    budget.check_width(width)
    if _is_paths(at):
        paths += find_files(at)
        at = read_labels(at, rows.layout, options, budget.labels)
    labels = (
        None if at is None else Labels(recipe, nothing, cast(TableLike, at), budget.rows(width))
    )
    metadata = as_metadata(recipe, at is not None, expected=expected, label=label, tz=tz)
    with (
        replacing(output, overwrite=overwrite, inputs=paths) as draft,
        workers(scheduler, budget.pending_chunks) as run,
        RowProgress(progress) as bar,
    ):
        job = Job(rows, recipe, labels, expected, label, budget, draft.parent, n_jobs, run, bar)
        written = job.write(
            lambda tables: write_tables(
                tables, draft, Path(output), width, metadata, budget.row_group(width)
            )
        )
        return _summary(job, written)


def _is_paths(at: object) -> TypeGuard[Inputs]:
    items = at if isinstance(at, list | tuple) and at else [at]
    return all(isinstance(item, str | PathLike) for item in items)


def _summary(job: Job, written: int) -> Summary:
    """Also refuses what only the whole input shows to be a mistake."""
    rows, tally, channels = job.counts["rows"], job.tally, tuple(job.rows.columns)
    job.recipe.horizons()[0].judge(tally, channels)
    if not tally.streams:
        cause = "every row has a missing value" if rows else "the input has no rows"
        raise InvalidValue(f"there are no streams: {cause}")
    zone = None
    if job.layout.every is not None:
        zone = getattr(job.rows.schema.field(job.rows.time[0]).type, "tz", None)
        zone = zone or ("UTC" if job.layout.time_unit else None)
    return Summary(
        rows_read=rows,
        streams=tally.streams,
        rows_written=written,
        features=len(job.names),
        rows_dropped=rows - tally.points,
        streams_dropped=tally.dropped,
        streams_without_windows=job.counts["short"],
        channels=channels,
        zone=zone,
        labels_without_stream=job.labels.without_stream if job.labels else 0,
    )
