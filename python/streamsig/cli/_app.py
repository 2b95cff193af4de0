"""The commands, gathered. Each imports what is slow to load only when it runs."""

from inspect import signature
from typing import Annotated

import typer

from streamsig._native import __version__
from streamsig.cli import compare, features

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"streamsig {__version__}")
        raise typer.Exit


@app.callback()
def streamsig(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Path signatures for data streams."""


app.command(epilog=features.EXAMPLES)(features.features)
app.command(epilog=compare.EXAMPLES)(compare.compare)
OPTIONS = {*signature(features.features).parameters, *signature(compare.compare).parameters}
