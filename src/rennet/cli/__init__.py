"""The `rennet` command: parse, call, print."""

import typer

from rennet.base.errors import exit_on_error
from rennet.cli import copies, labels, project

app = typer.Typer(
    help="Turn web-scraped images into a clean, leak-free, versioned data set and trained models.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in (project, copies, labels):
    app.add_typer(commands.app)


def main() -> None:
    with exit_on_error():
        app()
