"""Count the changes to the archive that the workspace's last run has not seen."""

from pathlib import Path

from rennet.archive.listing import printable_path
from rennet.archive.opening import open_archive
from rennet.base.errors import RennetError
from rennet.project.paths import LISTING
from rennet.versions.version import Version


def pending_files(workspace: Version) -> int:
    """How many of the archive's files came, went or changed size. No image is read.

    It is 0 for an archive that is out of reach or at a URL, and while `survey` is frozen.
    """
    if "survey" not in workspace.record.current:
        return 0
    try:
        if not isinstance(location := workspace.project.archive, Path):
            return 0
        listed = set(workspace.table(LISTING)["path", "size"].rows())
        with open_archive(location) as archive:
            present = {(printable_path(entry.path), entry.size) for entry in archive.entries()}
    except (RennetError, OSError):
        return 0
    return len({path for path, _ in listed ^ present})
