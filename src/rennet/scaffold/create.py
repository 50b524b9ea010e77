"""`rennet init`: a git and DVC project for the user's archive."""

import os
import shutil
from pathlib import Path

from rennet.archive.manifests.labelling import NO_OPTIONS
from rennet.archive.opening import open_archive
from rennet.archive.safety import ignore_pattern, require_apart, require_outside, require_untracked
from rennet.base.errors import RennetError, some
from rennet.base.progress import note
from rennet.config import Canonicalize, Manifest
from rennet.curation.tables import table_bytes
from rennet.merges.tables import parse_catalog, parse_merges
from rennet.project.git import add_lines, run_tool
from rennet.project.locations import Location, Url
from rennet.project.paths import CATALOG, MERGES, SAMPLE_ARCHIVE
from rennet.scaffold import template
from rennet.scaffold.manifest_check import check_manifest


def create_project(
    root: Path,
    archive: Location,
    preset: str,
    merges: Path | None,
    catalog: Path | None,
    manifest: Manifest = NO_OPTIONS,
) -> None:
    """Check everything first, so that a refusal leaves nothing behind."""
    if not shutil.which("git"):
        raise RennetError("git is not installed, and DVC needs it.", "Install git.")
    root = root.resolve()
    archive = _checked_archive(root, archive)
    pattern = ignore_pattern(root, archive)
    location = Path(str(archive)).relative_to(root).as_posix() if pattern else str(archive)
    if isinstance(archive, Url) or archive.exists():  # The sample is drawn by the first run.
        with open_archive(archive) as opened:
            manifest = check_manifest(root, opened, manifest)
    files = template.project_files(location, preset, manifest) | _curation(merges, catalog)

    outputs = template.outputs()
    if taken := [name for name in [*files, *outputs] if os.path.lexists(root / name)]:
        raise RennetError(
            f"{root} already holds {some(taken)}, which a project would write over.",
            "Name a new folder, or move those away.",
        )
    files |= {name: text for name, text in template.guides().items() if not (root / name).exists()}

    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    shared = template.shared_files()
    for name, lines in shared.items():
        add_lines(root / name, [*lines, pattern] if pattern and name.endswith("ignore") else lines)
    _commit(root, [*files, *shared])


def _checked_archive(root: Path, archive: Location) -> Location:
    if isinstance(archive, Url):
        return archive
    if str(archive) == SAMPLE_ARCHIVE and not archive.exists():
        return root / SAMPLE_ARCHIVE
    archive = Path(os.path.expanduser(archive))  # noqa: PTH111 - Path's raises for an unknown user
    if not archive.exists():
        raise RennetError(
            f"The archive {archive} does not exist.",
            "Give a folder or a zip with one subfolder of images per label.",
        )
    # The last part stays as given: it may be a link that the user means to repoint.
    archive = (
        archive.resolve() if archive.name in ("", "..") else archive.parent.resolve() / archive.name
    )
    require_apart(root, archive)
    if archive != root / SAMPLE_ARCHIVE:  # The sample is drawn again if it is lost.
        require_outside(root, archive)
    require_untracked(root, archive)
    with open_archive(archive):
        return archive


def _curation(merges: Path | None, catalog: Path | None) -> dict[str, bytes]:
    given_files = {MERGES: merges, CATALOG: catalog}
    files = template.BLANK_CURATION | {n: table_bytes(f) for n, f in given_files.items() if f}
    for given, rows in (
        (merges, parse_merges(files[MERGES], str(merges))),
        (catalog, parse_catalog(files[CATALOG], str(catalog), Canonicalize())),
    ):
        if given and not rows:
            raise RennetError(f"{given} has no rows.", "Save it again, or leave the option out.")
    return files


def _commit(root: Path, names: list[str]) -> None:
    """Experiments need a commit to start from and a git identity, and don't see untracked files."""
    if not (root / ".git").exists():
        run_tool(root, "git", "init", "--quiet")
    for key, stand_in in (("user.name", "Rennet"), ("user.email", "rennet@localhost")):
        if not run_tool(root, "git", "config", "--default", "", "--get", key):
            run_tool(root, "git", "config", key, stand_in)
            note(f"git had no {key}, so this project uses {stand_in!r}.")
    run_tool(root, "git", "add", "--force", "--", *names)
    run_tool(root, "git", "commit", "--quiet", "--message", "Start a Rennet project", "--", *names)
