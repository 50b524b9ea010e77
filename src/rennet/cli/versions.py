"""The command that compares two versions of a project."""

import typer

app = typer.Typer()
