"""The `rennet` command: parse, call, print."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from rennet import api
from rennet.base.errors import exit_on_error

app = typer.Typer(
    help="Turn web-scraped images into a clean, leak-free, versioned data set and trained models.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.command(epilog="Example: rennet init cheeses --archive ~/Downloads/scrape.zip")
def init(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="The project's folder.")],
    archive: Annotated[Path, typer.Option(help="A folder or zip with one subfolder per label.")],
    preset: Annotated[str, typer.Option(help="The params to start with: default or cheese.")] = (
        "default"
    ),
    merges: Annotated[
        Path | None, typer.Option("--map", help="Your own merges: a CSV of raw and canonical.")
    ] = None,
    catalog: Annotated[Path | None, typer.Option(help="Known names: a CSV with name.")] = None,
) -> None:
    """Make a git and DVC project for your own images."""
    api.init(directory, archive, preset=preset, merges=merges, catalog=catalog)
    print(f"Made a project. Run it with:\n\n  cd {shlex.quote(str(directory))}\n  dvc repro")


@app.command(epilog="Example: rennet restore ../scrape-as-it-was")
def restore(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
) -> None:
    """Write this project's snapshot back as files, byte for byte."""
    print(f"Restored {api.restore(directory):,} files into {directory}")


@app.command()
def summary() -> None:
    """Show the table that closed this project's last run."""
    from rennet.report.closing import print_closing_table
    from rennet.store.project import Project

    print_closing_table(Project.find(Path.cwd()))


def main() -> None:
    with exit_on_error():
        app()
