"""Snapshot the archive's bytes. No later stage reads the archive."""

from rennet.archive.opening import open_archive
from rennet.archive.packing import pack
from rennet.project.paths import LISTING, SNAPSHOT, Project


def run(project: Project) -> None:
    shard_bytes = project.params.ingest.shard_mb * 2**20
    with open_archive(project.archive) as archive:
        pack(archive, project.read(LISTING), project / SNAPSHOT, shard_bytes)
