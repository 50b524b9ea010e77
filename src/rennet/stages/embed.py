"""Compute the features of each distinct image with the encoder `embed.model`."""

from rennet.archive.inventory import labelled_images
from rennet.archive.snapshot import Snapshot
from rennet.encoders.encoder import embed_for_training
from rennet.encoders.feature_table import write_features
from rennet.project.cluster import workers_of
from rennet.project.paths import FILES, SNAPSHOT, Project


def run(project: Project) -> None:
    images = Snapshot(project / SNAPSHOT).by_md5(labelled_images(project.read(FILES))["md5"])
    workers = workers_of(project.params.cluster)
    features, weights = embed_for_training(images, project.params.embed, workers)
    write_features(project, list(images), features, weights)
