"""Commands that explain a project's data set, and take it away."""

from pathlib import Path
from typing import Annotated

import typer

from rennet import api

app = typer.Typer()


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
