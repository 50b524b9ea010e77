"""One module per DVC stage. Each has `run(project, ...)`, which reads, calls and writes."""

from importlib import import_module
from pathlib import Path

from rennet.base.errors import exit_on_error
from rennet.base.progress import working
from rennet.base.startup import collect_rarely, hide_pillows_warnings


def run_stage(name: str, *arguments: str) -> None:
    """Import only that stage, so that one which needs no model never waits for torch."""
    collect_rarely()
    hide_pillows_warnings()
    from rennet.project.paths import Project

    with exit_on_error(), working(f"Running {name}"):
        project = Project(Path.cwd())
        project.require_upgraded()
        import_module(f"rennet.stages.{name}").run(project, *arguments)
