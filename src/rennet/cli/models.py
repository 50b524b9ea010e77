"""Commands that use a project's trained models."""

import sys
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
