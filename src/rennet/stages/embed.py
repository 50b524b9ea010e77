"""CLIP features of each distinct image."""

from rennet.core.inventory import labelled_images
from rennet.models.encoder import embed_images
from rennet.store.cluster import workers_of
from rennet.store.features import features_table
from rennet.store.project import FEATURES, FILES, SNAPSHOT, Project
from rennet.store.snapshot import Snapshot


def run(project: Project) -> None:
    images = Snapshot(project / SNAPSHOT).by_md5(labelled_images(project.read(FILES))["md5"])
    features = embed_images(images, project.params.embed, workers_of(project.params.cluster))
    project.write(FEATURES, features_table(list(images), features))
