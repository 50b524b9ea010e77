"""The command that checks any archive, with no project. It never moves or deletes a file."""

from pathlib import Path
from typing import Annotated

import typer

from rennet import api
from rennet.cli import labelling

app = typer.Typer()


@app.command(epilog="Example: rennet check scrape/ --out check.csv --report check.html")
def check(
    path: Annotated[
        str,
        typer.Argument(metavar="PATH", help="A folder, zip, tar, Parquet file, URL or manifest."),
    ],
    out: Annotated[Path | None, typer.Option(help="A CSV to write, with a row per file.")] = None,
    report: Annotated[Path | None, typer.Option(help="An HTML page to write.")] = None,
    merges: labelling.Merges = None,
    labels: labelling.Labels = None,
    path_column: labelling.PathColumn = None,
    label_column: labelling.LabelColumn = None,
    split_column: labelling.SplitColumn = None,
    group_column: labelling.GroupColumn = None,
    group_pattern: labelling.GroupPattern = None,
    class_names: labelling.ClassNames = None,
    leave_out: labelling.LeaveOut = None,
    folders: Annotated[
        str | None,
        labelling.option("MAP", "What folders stand for, such as '{google: source, lab: test}'."),
    ] = None,
) -> None:
    """Find broken files, copies, leaks, junk, wrong labels and shortcuts, with no project."""
    api.check(
        path,
        out=out,
        report=report,
        labels=labels,
        path_column=path_column,
        label_column=label_column,
        split_column=split_column,
        group_column=group_column,
        group_pattern=group_pattern,
        class_names=class_names,
        leave_out=leave_out,
        folders=folders,
        merges=merges,
        verbose=True,
    )
