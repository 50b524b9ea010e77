"""Compute each distinct image's features with the encoders beside `embed`'s."""

from rennet.archive.inventory import labelled_images
from rennet.archive.snapshot import Snapshot
from rennet.encoders.feature_table import write_more_features
from rennet.encoders.more_features import more_features
from rennet.project.cluster import workers_of
from rennet.project.paths import FILES, MORE_ENCODERS, SNAPSHOT, Project


def run(project: Project) -> None:
    names = (project / MORE_ENCODERS).read_text("utf-8").strip().splitlines()
    params = project.params
    md5s = labelled_images(project.read(FILES))["md5"]
    sources, workers = Snapshot(project / SNAPSHOT).by_md5(md5s), workers_of(params.cluster)
    table, encoders = more_features(md5s, sources, names, params.cleanse.image_size, workers)
    write_more_features(project, table, encoders)
