"""The command that searches a project's images."""

import typer

app = typer.Typer()
