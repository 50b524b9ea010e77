"""Keeping the archive out of reach of DVC and git, which both delete files that they manage.

An archive at a URL is out of their reach already.
"""

import os
import re
import shlex
from itertools import chain, count
from pathlib import Path

from rennet.base.errors import RennetError
from rennet.base.progress import note
from rennet.project.git import add_lines, run_tool
from rennet.project.locations import Location, Url, lies_in
from rennet.project.paths import (
    ARMS,
    AUDIT_TABLES,
    CURATION,
    METRICS,
    RESULT_TABLES,
    RUNS,
    SNAPSHOT,
)

# The folders of a project in which Rennet, DVC or git writes and deletes.
MANAGED = (SNAPSHOT, ARMS, RUNS, AUDIT_TABLES, RESULT_TABLES, METRICS, CURATION, ".dvc", ".git")


def require_apart(root: Path, archive: Location) -> None:
    """Refuse an archive that Rennet would write into, or that DVC would wipe with an output."""
    if isinstance(archive, Url):
        return
    root, archive = root.resolve(), archive.resolve()
    if root.is_relative_to(archive):
        raise RennetError(
            f"The project {root} lies inside its archive, which must never be written to.",
            "Put the project beside the archive.",
        )
    for name in MANAGED:
        if archive.is_relative_to(root / name) or (root / name).is_relative_to(archive):
            raise RennetError(
                f"The archive {archive} overlaps {name}/, where DVC or Rennet writes and deletes.",
                "Move the archive out of the project before you run DVC again.",
            )


def require_outside(root: Path, archive: Path) -> None:
    """Refuse an archive whose files lie in the project. A link to one elsewhere is safe."""
    if archive.resolve().is_relative_to(root.resolve()):
        source, target = _way_out(root, archive)
        raise RennetError(
            f"The archive {archive} lies inside the project, where `git clean -fdx` would delete "
            "it along with its snapshot.",
            f"Name a project folder beside the archive, or run `mv {source} {target}` and give "
            "that as the archive.",
        )


def warn_if_inside(root: Path, archive: Location) -> None:
    """If the archive is inside the project, say how to move it out without rerunning a stage."""
    if isinstance(archive, Path) and archive.exists() and lies_in(archive, root):
        source, target = _way_out(root, archive)
        note(
            "The archive lies inside the project, where `git clean -fdx` would delete it along "
            "with its snapshot. Move it out, and leave a link:\n"
            f"  mv {source} {target} && ln -s {target} {source}"
        )


def _way_out(root: Path, archive: Path) -> tuple[str, str]:
    """The archive's path and a free one beside the project, both quoted for a shell."""
    root, archive = root.resolve(), archive.resolve()
    names = (f"{root.name}{number}-{archive.name}" for number in chain([""], count(2)))
    target = next(root.parent / name for name in names if not os.path.lexists(root.parent / name))
    return shlex.quote(str(archive)), shlex.quote(str(target))


def require_untracked(root: Path, archive: Location) -> None:
    """Refuse an archive that git or DVC tracks, since `dvc exp apply` would roll it back."""
    if not (name := _inside(root, archive)):
        return
    pointers = (f"{path.as_posix()}.dvc" for path in (Path(name), *Path(name).parents[:-1]))
    if (root / ".git").exists() and run_tool(
        root, "git", "--literal-pathspecs", "ls-files", "--", name
    ):
        undo = f"git rm -r --cached {shlex.quote(name)}"
    elif pointer := next((file for file in pointers if (root / file).is_file()), None):
        undo = f"dvc remove {shlex.quote(pointer)}"
    else:
        return
    raise RennetError(
        f"The archive {name} is under version control, so `dvc exp apply` could change its files.",
        f"Run `{undo}` and commit. The files stay, and Rennet's snapshot versions them.",
    )


def _inside(folder: Path, archive: Location) -> str | None:
    """The path of `archive` below `folder`. A link counts where it lies, not where it points."""
    if isinstance(archive, Url):
        return None
    path, folder = archive.parent.resolve() / archive.name, folder.resolve()
    return path.relative_to(folder).as_posix() if path.is_relative_to(folder) else None


def ignore_pattern(folder: Path, archive: Location) -> str | None:
    """The line that makes git ignore `archive`, or None if it does not lie under `folder`."""
    name = _inside(folder, archive)
    return name and "/" + re.sub(r"([][*?\\ ])", r"\\\1", name)


def hide_from_git(checkout: Path, archive: Location) -> None:
    """Add the archive to .git/info/exclude, since `dvc exp apply` cleans untracked files.

    `.gitignore` would not do, as an experiment may bring an older one.
    """
    if (pattern := ignore_pattern(checkout, archive)) and (checkout / ".git").exists():
        exclude = checkout / run_tool(checkout, "git", "rev-parse", "--git-path", "info/exclude")
        add_lines(exclude, [pattern])
