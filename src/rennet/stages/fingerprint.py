"""Decode each distinct file, and give every file its label or the reason why it has none."""

from rennet.archive.inventory import take_inventory
from rennet.archive.snapshot import Snapshot
from rennet.images.fingerprints import fingerprint_files
from rennet.project.cluster import workers_of
from rennet.project.paths import FILES, SNAPSHOT, Project


def run(project: Project) -> None:
    snapshot = Snapshot(project / SNAPSHOT)
    files = snapshot.by_content(snapshot.index["md5"].drop_nulls())
    reduced = project.params.fingerprint.decode == "reduced"
    workers = workers_of(project.params.cluster)
    fingerprints = fingerprint_files(files, reduced, quality=True, workers=workers)
    roles = project.params.fingerprint.folders
    project.write(FILES, take_inventory(snapshot.index, fingerprints, roles))
