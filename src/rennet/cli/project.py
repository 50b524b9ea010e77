"""Commands that make or work on a project."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from rennet import api
from rennet.cli import labelling

app = typer.Typer()


@app.command(epilog="Example: rennet init cheeses --archive ~/Downloads/scrape.zip")
def init(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="The project's folder.")],
    archive: Annotated[
        str, typer.Option(metavar="PATH", help="A folder, zip, tar, Parquet file or URL of images.")
    ],
    preset: Annotated[
        str, typer.Option(help="default, accurate, cheese, paper or cleansing.")
    ] = "default",
    merges: labelling.Merges = None,
    catalog: Annotated[Path | None, typer.Option(help="Known names: a CSV with name.")] = None,
    labels: labelling.Labels = None,
    path_column: labelling.PathColumn = None,
    label_column: labelling.LabelColumn = None,
    split_column: labelling.SplitColumn = None,
    group_column: labelling.GroupColumn = None,
    group_pattern: labelling.GroupPattern = None,
    class_names: labelling.ClassNames = None,
    leave_out: labelling.LeaveOut = None,
) -> None:
    """Make a git and DVC project for your own images."""
    api.init(
        directory,
        archive,
        preset=preset,
        merges=merges,
        catalog=catalog,
        labels=labels,
        path_column=path_column,
        label_column=label_column,
        split_column=split_column,
        group_column=group_column,
        group_pattern=group_pattern,
        class_names=class_names,
        leave_out=leave_out,
    )
    print(f"Made a project. Run it with:\n\n  cd {shlex.quote(str(directory))}\n  dvc repro")


@app.command(epilog="Example: rennet restore ../scrape-as-it-was")
def restore(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
) -> None:
    """Write this project's snapshot back as files, byte for byte."""
    print(f"Restored {api.restore(directory):,} files into {directory}")


@app.command(epilog="Example: rennet summary")
def summary() -> None:
    """Show the table that closed this project's last run."""
    from rennet.project.formats import require
    from rennet.project.paths import SUMMARY, Project

    print(require(Project.find(Path.cwd()) / SUMMARY).read_text(encoding="utf-8"), end="")


@app.command(epilog="Example: rennet pin && git commit curation/split.csv")
def pin(
    extend: Annotated[
        bool, typer.Option("--extend", help="Draw test and val images for classes that have none.")
    ] = False,
) -> None:
    """Keep the last run's split from now on, by writing it to curation/split.csv."""
    count = api.pin(extend=extend)
    print(f"Pinned {count:,} images in curation/split.csv. Commit it, and run `dvc repro`.")


@app.command(epilog="Example: rennet upgrade && rennet pin && dvc repro")
def upgrade() -> None:
    """Rewrite Rennet's own stages in this project, and add or remove params to match."""
    changed = api.upgrade()
    print(f"Updated {', '.join(changed)}." if changed else "The project's files are up to date.")
    print(
        "A newer Rennet may draw another split. To keep yours, run `rennet pin` now. "
        "Then commit, and run `dvc repro`."
    )
