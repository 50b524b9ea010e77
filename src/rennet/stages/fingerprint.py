"""Decode each distinct file, and give every file its label or the reason why it has none."""

from rennet.archive.inventory import take_inventory
from rennet.archive.manifests.finding import find_table
from rennet.archive.manifests.storing import read_copy, reader_of
from rennet.archive.snapshot import Snapshot
from rennet.images.fingerprints import fingerprint_files
from rennet.project.cluster import workers_of
from rennet.project.csv_outputs import write_table
from rennet.project.paths import FILES, OTHER_COLUMNS, SNAPSHOT, UNMATCHED_ROWS, Project


def run(project: Project) -> None:
    snapshot = Snapshot(project / SNAPSHOT)
    options = project.params.manifest
    table = find_table(snapshot.index, reader_of(snapshot), read_copy(project), options)
    files = snapshot.by_content(snapshot.index["md5"].drop_nulls())
    reduced = project.params.fingerprint.decode == "reduced"
    workers = workers_of(project.params.cluster)
    fingerprints = fingerprint_files(files, reduced, quality=True, workers=workers)
    roles = project.params.fingerprint.folders
    inventory = take_inventory(snapshot.index, fingerprints, roles, table, options)
    project.write(FILES, inventory.files)
    project.write(OTHER_COLUMNS, inventory.other_columns)
    write_table(project / UNMATCHED_ROWS, inventory.unmatched)
