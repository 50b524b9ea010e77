"""Compute each distinct image's features with cleansing's other encoders, if an arm needs them."""

from rennet.archive.inventory import labelled_images
from rennet.archive.snapshot import Snapshot
from rennet.encoders.more_features import more_features
from rennet.project.cluster import workers_of
from rennet.project.paths import FILES, MORE_ENCODERS, MORE_FEATURES, SNAPSHOT, Project


def run(project: Project) -> None:
    names, params = (project / MORE_ENCODERS).read_text("utf-8").splitlines(), project.params
    md5s = labelled_images(project.read(FILES))["md5"]
    sources, workers = Snapshot(project / SNAPSHOT).by_md5(md5s), workers_of(params.cluster)
    table = more_features(md5s, sources, names, params.cleanse.image_size, workers)
    project.write(MORE_FEATURES, table)
