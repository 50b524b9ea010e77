"""CLIP features of each distinct image."""

from rennet.core.inventory import labelled_images
from rennet.models.encoder import embed_images
from rennet.store.features import features_table
from rennet.store.project import FEATURES, FILES, SNAPSHOT, Project
from rennet.store.snapshot import Snapshot


def run(project: Project) -> None:
    md5s = labelled_images(project.read(FILES))["md5"].unique().sort().to_list()
    images = dict(zip(md5s, Snapshot(project / SNAPSHOT).by_content(md5s), strict=True))
    project.write(FEATURES, features_table(md5s, embed_images(images, project.params.embed)))
