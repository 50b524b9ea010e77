"""Commands that use a project's trained models."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from rennet import api

app = typer.Typer()

Cell = Annotated[
    str | None, typer.Option(help="A folder's name in data/runs. By default, the best on val.")
]
Labels = Annotated[str | None, typer.Option(help="raw or canonical.")]
UnknownFrom = Annotated[
    str, typer.Option(help="Whose features tell a fine-tuned model's unknown images: probe or own.")
]


class Shape(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


@app.command(epilog="Example: rennet predict new/ --top 3 --format csv > guesses.csv")
def predict(
    images: Annotated[list[Path], typer.Argument(metavar="IMAGE...", help="Files or folders.")],
    cell: Cell = None,
    labels: Labels = None,
    top: Annotated[int, typer.Option(help="How many labels to give.")] = 5,
    shape: Annotated[Shape, typer.Option("--format", help="How to print them.")] = Shape.table,
    unknown_from: UnknownFrom = "probe",
) -> None:
    """Give the likeliest labels of new images, and say which are like none of the classes."""
    from rennet.project.csv_outputs import encode_table
    from rennet.report.text import print_predictions

    table = api.predict(images, cell=cell, labels=labels, top=top, unknown_from=unknown_from)
    if shape == Shape.table:
        print_predictions(table)
    else:
        as_csv = shape == Shape.csv
        sys.stdout.buffer.write(
            encode_table(table) if as_csv else f"{table.write_json()}\n".encode()
        )


@app.command(epilog="Example: rennet export-model ../cheese-model --int8")
def export_model(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder.")],
    cell: Cell = None,
    labels: Labels = None,
    int8: Annotated[
        bool, typer.Option("--int8", help="Round the weights to 8 bits: a quarter of the size.")
    ] = False,
    unknown_from: UnknownFrom = "probe",
) -> None:
    """Write the model as ONNX, with a card and a script that needs neither Rennet nor torch."""
    model = api.export_model(
        directory, cell=cell, labels=labels, int8=int8, unknown_from=unknown_from
    )
    print(f"Exported {model.cell}: {model.classes:,} classes, {model.megabytes:,.1f} MB.")
    print(*model.describe(), sep="\n")
    print(f"To use it, run `python {directory / 'predict.py'} IMAGE`. README.md there is its card.")
