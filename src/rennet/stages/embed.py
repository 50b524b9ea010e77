"""CLIP features of each distinct image."""

from rennet.archive.inventory import labelled_images
from rennet.archive.snapshot import Snapshot
from rennet.models.encoder import embed_for_training
from rennet.project.cluster import workers_of
from rennet.project.paths import FILES, SNAPSHOT, Project
from rennet.store.features import write_features


def run(project: Project) -> None:
    images = Snapshot(project / SNAPSHOT).by_md5(labelled_images(project.read(FILES))["md5"])
    workers = workers_of(project.params.cluster)
    features, weights = embed_for_training(images, project.params.embed, workers)
    write_features(project, list(images), features, weights)
