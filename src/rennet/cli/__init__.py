"""The `rennet` command: parse, call, print."""

from typing import Annotated

import typer

from rennet.base.errors import exit_on_error
from rennet.base.startup import collect_rarely, hide_pillows_warnings
from rennet.cli import (
    cache,
    check,
    copies,
    labels,
    models,
    outputs,
    project,
    review,
    searching,
    versions,
)

app = typer.Typer(
    help="Turn web-scraped images into a clean, leak-free, versioned data set and trained models.",
    epilog="Example: rennet init birds --archive bird-scrape.zip && cd birds && dvc repro",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in (
    check,
    project,
    review,
    searching,
    outputs,
    models,
    versions,
    copies,
    labels,
    cache,
):
    app.add_typer(commands.app)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"rennet {version('rennet')}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


def main() -> None:
    collect_rarely()
    hide_pillows_warnings()
    with exit_on_error():
        app()
