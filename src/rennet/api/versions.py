"""Compare two versions of a project."""

from pathlib import Path
from typing import TYPE_CHECKING

from rennet.api.arguments import StrPath
from rennet.base.progress import working

if TYPE_CHECKING:
    from rennet.versions.comparison import Diff


def diff(
    old: str = "HEAD",
    new: str = "workspace",
    *,
    out: StrPath | None = None,
    project: StrPath = ".",
    verbose: bool = False,
) -> "Diff":
    """Say what changed between two runs, and whether the new model is better.

    `old` and `new` are git revisions, experiments' names or `workspace`. The result's `images` has
    a row per changed image, with its `path`, `change`, `before` and `after`. Its `verdict` is
    `better`, `worse` or `no clear difference`, or None if the models can't be compared.
    docs/diff.md has the rest.

    `out` gets `images` as a CSV, and `verbose` prints the comparison. Nothing else is written.
    """
    from rennet.project.csv_outputs import write_users_table
    from rennet.project.paths import Project
    from rennet.versions.comparison import compare_versions
    from rennet.versions.describing import describe
    from rennet.versions.destination import require_free

    found = Project.find(Path(project))
    if out is not None:
        require_free(Path(out), found)
    with working("Comparing the versions"):
        changes = compare_versions(found, old, new)
    if out is not None:
        write_users_table(Path(out), changes.images)
    if verbose:
        print(describe(changes))
    return changes
