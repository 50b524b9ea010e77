"""The command that shows and prunes the cache."""

from typing import Annotated

import typer

from rennet import api
from rennet.base.errors import RennetError

app = typer.Typer()


@app.command(epilog="Example: rennet cache --older-than 30")
def cache(
    older_than: Annotated[
        float | None,
        typer.Option(metavar="DAYS", help="Delete what has not been used for this many days."),
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Delete all of it.")] = False,
) -> None:
    """Show the cache of hashes, features and checkpoints, or prune it. No result changes."""
    from rich.filesize import decimal

    from rennet.project.cache import cache_folder
    from rennet.report.text import plain_console, plain_table

    if everything and older_than is not None:
        raise RennetError("--all and --older-than were both given.", "Give one of them.")
    if everything or older_than is not None:
        print(f"Freed {decimal(api.prune_cache(older_than=older_than or 0))}.")
    usage = api.cache_usage()
    print(f"The cache in {cache_folder()} holds {decimal(int(usage['bytes'].sum()))}.")
    if not usage.is_empty():
        table = plain_table("kind", "recipes", "size", "last used")
        for kind, recipes, size, used in usage.iter_rows():
            table.add_row(
                kind, f"{recipes:,}", decimal(size), f"{used.astimezone():%Y-%m-%d %H:%M}"
            )
        plain_console().print(table)
