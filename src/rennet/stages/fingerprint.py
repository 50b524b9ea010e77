"""Decode each distinct file, and give every file its label or the reason why it has none."""

from rennet.core.inventory import take_inventory
from rennet.store.fingerprints import fingerprint_files
from rennet.store.project import FILES, SNAPSHOT, Project
from rennet.store.snapshot import Snapshot


def run(project: Project) -> None:
    snapshot = Snapshot(project / SNAPSHOT)
    files = snapshot.by_content(snapshot.index["md5"].drop_nulls())
    reduced = project.params.fingerprint.decode == "reduced"
    fingerprints = fingerprint_files(files, reduced, quality=True)
    project.write(FILES, take_inventory(snapshot.index, fingerprints))
