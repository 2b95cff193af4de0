"""The arguments and options of every command that reads files."""

import csv
from typing import Annotated, Literal

import typer

Inputs = Annotated[
    list[str],
    typer.Argument(metavar="INPUT...", help="Parquet, Arrow, CSV or .npy files, globs or folders."),
]
TimeFormat = Annotated[
    str | None,
    typer.Option(
        metavar="FORMAT",
        help="How times are spelled, where that is not clear: '%d/%m/%Y %H:%M', or 'number'.",
    ),
]
Decimal = Annotated[
    str | None,
    typer.Option(metavar="MARK", help="The decimal mark, '.' or ',', where that is not clear."),
]
Encoding = Annotated[str, typer.Option(metavar="NAME", help="The encoding of CSV files.")]
ColumnNames = Annotated[
    list[str] | None,
    typer.Option(metavar="COL,...", help="The columns of CSV files with no header."),
]
TimeUnit = Annotated[
    Literal["s", "ms", "us", "ns"] | None, typer.Option(help="What numeric times count from 1970.")
]
Zone = Annotated[
    str | None, typer.Option(metavar="ZONE", help="The zone whose clock the buckets follow.")
]


def split_commas(values: list[str] | None) -> list[str]:
    """The items of an option that may be repeated, or list several between commas."""
    try:
        return [item.strip() for row in csv.reader(values or []) for item in row]
    except csv.Error as error:
        raise typer.BadParameter(f"{values} is not a list between commas: {error}") from None
