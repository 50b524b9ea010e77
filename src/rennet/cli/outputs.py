"""Commands that look at a project's results, correct them, and take them away."""

import sys
import threading
import webbrowser
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from rennet import api

app = typer.Typer()


class Shape(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


@app.command(epilog="Example: rennet review --port 8700 --no-open")
def review(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 0,
    show: Annotated[bool, typer.Option("--open/--no-open", help="Open a browser.")] = True,
) -> None:
    """Decide on images, labels, copies and merges, by keyboard, in a local page."""
    from rennet.project.paths import Project
    from rennet.review.server import serve
    from rennet.review.session import Session
    from rennet.sample.bundle import sample_filter_labels

    def ready(address: str) -> None:
        print(f"Review at {address}\nEach decision is saved at once. Ctrl-C stops.", flush=True)
        if show and sys.stdout.isatty():
            # A browser in a terminal would wait for a server that has not begun to answer.
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    project = Project.find(Path.cwd())
    serve(Session(project, sample_filter_labels(project)), port, ready)


@app.command(epilog="Example: rennet explain brie/001.jpg")
def explain(
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="Its path in the archive, or on disk.")
    ],
) -> None:
    """Say what became of a file, and why."""
    print(api.explain(file))


@app.command(epilog="Example: rennet export ../cheeses --format parquet --labels canonical")
def export(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder.")],
    layout: Annotated[
        str, typer.Option("--format", help="imagefolder, parquet, webdataset or manifest.")
    ] = "imagefolder",
    labels: Annotated[str, typer.Option(help="raw or canonical.")] = "raw",
    cleansed: Annotated[
        bool | None,
        typer.Option(
            "--cleansed/--no-cleansed",
            help="Leave out what cleansing removed from train. On if the last run cleansed.",
            show_default=False,
        ),
    ] = None,
    true_labels: Annotated[
        bool,
        typer.Option("--true-labels", help="Give test the labels in curation/truth.csv."),
    ] = False,
) -> None:
    """Write the data set in a format to train from, with a card that describes it."""
    counts = api.export(
        directory, layout, labels=labels, cleansed=cleansed, true_labels=true_labels
    )
    sizes = ", ".join(f"{count:,} {split}" for split, count in counts.items())
    print(f"Exported {sizes} images. {directory / 'README.md'} says how to load them.")


@app.command(epilog="Example: rennet predict new/ --top 3 --format csv > guesses.csv")
def predict(
    images: Annotated[list[Path], typer.Argument(metavar="IMAGE...", help="Files or folders.")],
    cell: Annotated[str | None, typer.Option(help="A folder's name in data/runs.")] = None,
    labels: Annotated[str | None, typer.Option(help="raw or canonical.")] = None,
    top: Annotated[int, typer.Option(help="How many labels to give.")] = 5,
    shape: Annotated[Shape, typer.Option("--format", help="How to print them.")] = Shape.table,
) -> None:
    """Give the likeliest labels of new images."""
    from rennet.project.csv_outputs import encode_table
    from rennet.report.text import print_predictions

    table = api.predict(images, cell=cell, labels=labels, top=top)
    if shape == Shape.table:
        print_predictions(table)
    else:
        as_csv = shape == Shape.csv
        sys.stdout.buffer.write(
            encode_table(table) if as_csv else f"{table.write_json()}\n".encode()
        )
