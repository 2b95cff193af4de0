"""``streamsig features``."""

import os
import sys
from time import perf_counter
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import BadParameter, Option

from streamsig._streams.layout import Initial
from streamsig._transforms.embeddings import EMBEDDINGS
from streamsig._transforms.recipe import Windows
from streamsig._windows.rules import WINDOWS
from streamsig.cli._options import (
    ColumnNames,
    Decimal,
    Encoding,
    Inputs,
    TimeFormat,
    TimeUnit,
    Zone,
    split_commas,
)
from streamsig.cli._specs import parse_spec, parse_value, spellings

if TYPE_CHECKING:
    from streamsig.files import Summary

EXAMPLES = f"""\b
Examples:
  streamsig features ticks.csv -o features.parquet --by id --time t --depth 3
  streamsig features 'quotes/*.parquet' -o features.parquet --by symbol \\
      --time time --columns bid,ask --every 30m --missing ffill --depth 4 \\
      --log --embed time:normalize=false,lead_lag:bid
  streamsig features walks.npy -o windows.csv --depth 2 --window sliding:20:5
  streamsig features ticks/ -o train.parquet --by symbol --time time --depth 3 \\
      --embed log,scale --window 5m=trailing:5m --window day=fading:6h \\
      --at labels.parquet
  streamsig features trials/ -o means.csv --by trial --time t --depth 3 \\
      --expected --label outcome

Embeddings: {spellings(EMBEDDINGS)}

Windows: {spellings(WINDOWS)}
"""


def _text(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help)


def features(
    inputs: Inputs,
    output: Annotated[
        str, Option("--output", "-o", metavar="FILE", help="A .parquet, .csv or .npy file.")
    ],
    depth: Annotated[int, Option(min=1, metavar="N", help="The length of the longest words.")],
    by: Annotated[list[str] | None, _text("COL,...", "The key: one stream for each value.")] = None,
    time: Annotated[
        list[str] | None,
        _text("COL,...", "The time, or a date and a time of day. More break ties."),
    ] = None,
    columns: Annotated[
        list[str] | None, _text("COL,...", "The channels.  [default: all other columns]")
    ] = None,
    every: Annotated[str | None, _text("DURATION", "Cut each key by the clock: 30m, 1d.")] = None,
    missing: Annotated[
        Literal["raise", "drop", "ffill"],
        Option(help="On a missing value: stop, drop its row, or carry the last one forward."),
    ] = "raise",
    initial: Annotated[
        list[str] | None, _text("X|COL=X,...", "With ffill: a value until the first reading.")
    ] = None,
    log: Annotated[bool, Option("--log", help="Write log-signatures.")] = False,
    basis: Annotated[
        Literal["lyndon", "words", "tensor"], Option(help="The coordinates of log-signatures.")
    ] = "lyndon",
    embed: Annotated[list[str] | None, _text("NAME,...", "Embeddings, left to right.")] = None,
    words: Annotated[
        list[str] | None, Option("--word", metavar="NAME", help="Only this column; may repeat.")
    ] = None,
    window: Annotated[
        list[str] | None,
        _text("[NAME=]SPEC", "Write a row for each window. With names, it may repeat."),
    ] = None,
    at: Annotated[
        str | None, _text("FILE", "Labels: write a row for each, from strictly earlier ticks.")
    ] = None,
    expected: Annotated[bool, Option("--expected", help="Write the mean signature.")] = False,
    label: Annotated[str | None, _text("COL", "With --expected: a mean for each value.")] = None,
    time_unit: TimeUnit = None,
    tz: Zone = None,
    names: ColumnNames = None,
    time_format: TimeFormat = None,
    decimal: Decimal = None,
    encoding: Encoding = "utf-8",
    memory: Annotated[str, _text("SIZE", "The memory budget for data.")] = "1GB",
    jobs: Annotated[int | None, _text("N", "Threads.  [default: all cores]")] = None,
    scheduler: Annotated[str | None, _text("ADDRESS", "Compute on this Dask cluster.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an existing output.")] = False,
    quiet: Annotated[bool, Option("--quiet", "-q", help="Show no progress or summary.")] = False,
) -> None:
    """Write the signatures of the streams in files of any size.

    Rows may come in any order, and a stream may span files. The output has one row for each
    stream or window, sorted by key, and appears whole or not at all.
    """
    from streamsig.files import write_features

    for name in inputs[1:]:
        if name.isidentifier() and not os.path.exists(name):
            raise FileNotFoundError(
                f"no such file or folder: {name}. If it is a column, note that several are "
                "listed with commas: --columns bid,ask"
            )
    started = perf_counter()
    summary = write_features(
        inputs,
        output,
        depth,
        by=split_commas(by),
        time=split_commas(time),
        columns=split_commas(columns),
        every=parse_value(every),
        missing=missing,
        initial=_initial(split_commas(initial)),
        time_unit=time_unit,
        tz=tz,
        names=split_commas(names),
        log=log,
        basis=basis,
        embed=[parse_spec(text, EMBEDDINGS, "--embed") for text in split_commas(embed)],
        words=words or None,
        windows=_windows(window or []),
        at=at,
        expected=expected,
        label=label,
        time_format=time_format,
        decimal=decimal,
        encoding=encoding,
        memory=memory,
        overwrite=overwrite,
        n_jobs=jobs,
        scheduler=scheduler,
        progress=not quiet and sys.stderr.isatty(),
    )
    _report(summary, output, perf_counter() - started, quiet)


def _report(summary: "Summary", output: str, seconds: float, quiet: bool) -> None:
    if not quiet:
        print(
            f"Read {_count(summary.rows_read, 'row')} of {_count(summary.streams, 'stream')} in "
            f"{seconds:.1f} s ({summary.rows_read / seconds:,.0f} rows/s). Wrote "
            f"{_count(summary.rows_written, 'row')} of {_count(summary.features, 'feature')} "
            f"to {output}.\nChannels: {', '.join(summary.channels)}."
            + f"\nBuckets follow the clock of {summary.zone}."
            * bool(summary.zone),
            file=sys.stderr,
        )
    for number, noun, cause in [
        (summary.rows_dropped, "row", "with missing values"),
        (summary.streams_dropped, "stream", "with no complete row"),
        (summary.streams_without_windows, "stream", "too short for the window"),
    ]:
        if number:
            print(f"Left out {_count(number, noun)} {cause}.", file=sys.stderr)
    if summary.labels_without_stream:
        unknown = _count(summary.labels_without_stream, "label")
        print(f"No tick has the key of {unknown}, whose features are zeros.", file=sys.stderr)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _windows(items: list[str]) -> Windows:
    """One window, or some by name. An ``=`` after a kind and a colon belongs to an argument."""
    named = {}
    for item in items:
        name, _, spec = item.partition("=")
        if not spec or (name.partition(":")[0].lower() in WINDOWS and ":" in name):
            if len(items) > 1:
                raise BadParameter(f"name each of several, as in a={item}", param_hint="--window")
            return parse_spec(item, WINDOWS, "--window")
        if name in named:
            raise BadParameter(f"{name!r} names two windows", param_hint="--window")
        named[name] = parse_spec(spec, WINDOWS, "--window")
    return named or None


def _initial(items: list[str]) -> Initial:
    try:
        if len(items) == 1 and "=" not in items[0]:
            return float(items[0])
        return {name: float(x) for name, x in (item.rsplit("=", 1) for item in items)} or None
    except ValueError:
        raise BadParameter("give a number, or COL=NUMBER,...", param_hint="--initial") from None
