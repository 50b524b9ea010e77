"""List the archive. This runs every time, so it also guards the user's files."""

from rennet.sample.bundle import ARCHIVE_NAME
from rennet.store.archive import open_archive
from rennet.store.curation import keep_history
from rennet.store.listing import list_archive
from rennet.store.project import CURATION, HISTORY, LISTING, VERSION, Project
from rennet.store.safety import hide_from_git, require_apart
from rennet.store.version import installed_version


def run(project: Project) -> None:
    keep_history(project.checkout / CURATION, project.checkout / HISTORY)
    require_apart(project.checkout, project.archive)
    if project.params.archive == ARCHIVE_NAME and not project.archive.exists():
        from rennet.sample.generate import write_sample

        write_sample(project.archive)
    with open_archive(project.archive) as archive:
        hide_from_git(project.checkout, project.archive)
        project.write(LISTING, list_archive(archive))
    (project / VERSION).write_text(installed_version() + "\n", encoding="utf-8", newline="\n")
