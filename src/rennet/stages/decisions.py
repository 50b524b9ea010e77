"""Put the user's `curation/` back after `dvc exp apply`, before DVC looks at those tables.

This is a stage of its own because `survey` may be frozen. Its output never changes: it is there
so that the stages that read a table come after this one.
"""

from rennet.store.decisions import restore_decisions
from rennet.store.project import DECISIONS, Project
from rennet.store.writing import replace_file


def run(project: Project) -> None:
    restore_decisions(project)
    replace_file(project / DECISIONS, b"The decisions are in curation/.\n")
