"""Score how foreign each image is to the archive."""

from rennet.archive.inventory import labelled_images
from rennet.encoders.feature_table import read_features
from rennet.filtering.off_topic import find_off_topic
from rennet.project.paths import FILES, OFF_TOPIC, Project


def run(project: Project) -> None:
    images = labelled_images(project.read(FILES))["path", "md5", "label", "given"]
    features = read_features(project, images["md5"])
    scored = find_off_topic(images, features, project.params.embed)
    project.write(OFF_TOPIC, scored.select("path", "md5", "label", "off_topic"))
