"""Put the user's `curation/` back after `dvc exp apply`, before DVC looks at those tables.

This is a stage of its own because `survey` may be frozen. Its output never changes: it is there
so that the stages that read a table come after this one.
"""

from rennet.curation.decisions import restore_decisions
from rennet.project.atomic_files import replace_file
from rennet.project.paths import DECISIONS, MORE_ENCODERS, Project


def run(project: Project) -> None:
    restore_decisions(project)
    replace_file(project / DECISIONS, b"The decisions are in curation/.\n")
    # With the arms as its own params, `embed_more` would rerun for every change to them.
    params = project.params
    names = sorted(
        {*params.probe.more_encoders, *(params.cleanse.probes if params.cleanses else [])}
        - {"embed"}
    )
    # DVC warns of an empty output, so the last line always ends.
    replace_file(project / MORE_ENCODERS, ("\n".join(names) + "\n").encode())
