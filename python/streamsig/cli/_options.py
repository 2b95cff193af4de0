"""The arguments and options of every command that reads files."""

import csv
from typing import Annotated

import typer

Inputs = Annotated[
    list[str],
    typer.Argument(metavar="INPUT...", help="Parquet, CSV or .npy files, globs or folders."),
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


def split_commas(values: list[str] | None) -> list[str]:
    """The items of an option that may be repeated, or list several between commas."""
    return [item.strip() for row in csv.reader(values or []) for item in row]
