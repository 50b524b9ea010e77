"""The command that serves the review page."""

import sys
import threading
import webbrowser
from pathlib import Path
from typing import Annotated

import typer

from rennet.base.progress import working

app = typer.Typer()


@app.command(epilog="Example: rennet review --port 8700 --no-open")
def review(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 0,
    show: Annotated[bool, typer.Option("--open/--no-open", help="Open a browser.")] = True,
) -> None:
    """Decide on images, labels, copies and merges, by keyboard, in a local page."""

    def ready(address: str) -> None:
        print(f"Review at {address}\nEach decision is saved at once. Ctrl-C stops.", flush=True)
        if show and sys.stdout.isatty():
            # A browser in a terminal would wait for a server that has not begun to answer.
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    with working("Opening the project"):
        from rennet.project.paths import Project
        from rennet.review.server import serve
        from rennet.review.session import Session
        from rennet.sample.bundle import sample_filter_labels

        project = Project.find(Path.cwd())
        session = Session(project, sample_filter_labels(project))
    serve(session, port, ready)
