"""Snapshot the archive's bytes. No later stage reads the archive."""

from rennet.project.paths import LISTING, SNAPSHOT, Project
from rennet.store.archive import open_archive
from rennet.store.packing import pack


def run(project: Project) -> None:
    shard_bytes = project.params.ingest.shard_mb * 2**20
    with open_archive(project.archive) as archive:
        pack(archive, project.read(LISTING), project / SNAPSHOT, shard_bytes)
