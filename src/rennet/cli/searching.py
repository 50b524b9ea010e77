"""The command that searches a project's images."""

import sys
from typing import Annotated

import typer

from rennet import api
from rennet.cli.models import Shape

app = typer.Typer()


@app.command(epilog='Example: rennet search "a bottle" --top 50 --format csv > bottles.csv')
def search(
    words: Annotated[
        list[str] | None, typer.Argument(metavar="TEXT", help="What the images show.")
    ] = None,
    like: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="An example, on disk or by its path in the archive."),
    ] = None,
    top: Annotated[int, typer.Option(help="How many images to give.")] = 20,
    with_test: Annotated[
        bool, typer.Option("--with-test", help="Search the test images too.")
    ] = False,
    shape: Annotated[Shape, typer.Option("--format", help="How to print them.")] = Shape.table,
) -> None:
    """Find the project's images that best match a text, or an example."""
    from rennet.base.errors import printable
    from rennet.project.csv_outputs import encode_table

    found = api.search(" ".join(words) if words else None, like=like, top=top, with_test=with_test)
    if shape == Shape.table:  # One line for each image, so that no path is folded.
        print(f"{'score':>6}  {'fate':<7}  path")
        for path, score, _, fate, reason in found.iter_rows():
            why = f"  ({reason})" if fate == "dropped" else ""
            print(f"{score:6.3f}  {fate:<7}  {printable(path)}{why}")
    else:
        as_csv = shape == Shape.csv
        sys.stdout.buffer.write(
            encode_table(found) if as_csv else f"{found.write_json()}\n".encode()
        )
