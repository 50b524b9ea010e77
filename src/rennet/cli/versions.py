"""The command that compares two versions of a project."""

from pathlib import Path
from typing import Annotated

import typer

from rennet import api

app = typer.Typer()


@app.command(epilog="Example: rennet diff HEAD~1 HEAD --out changes.csv")
def diff(
    old: Annotated[
        str, typer.Argument(metavar="[OLD]", help="A git revision, or an experiment's name.")
    ] = "HEAD",
    new: Annotated[
        str, typer.Argument(metavar="[NEW]", help="The same, or workspace.")
    ] = "workspace",
    out: Annotated[
        Path | None, typer.Option(metavar="F.csv", help="Write a row per changed image.")
    ] = None,
) -> None:
    """Say what changed between two runs, and whether the new model is better."""
    api.diff(old, new, out=out, verbose=True)
