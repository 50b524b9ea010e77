"""Check the groups and the split, and measure what a split by filename would have claimed."""

from functools import partial

from PIL import Image

from rennet.archive.snapshot import Snapshot
from rennet.audit.summary import audit_metrics, audit_tables, find_leaks, join_images
from rennet.encoders.feature_table import read_features, stored_features
from rennet.images.reading import open_image
from rennet.merges.tables import read_merge_map
from rennet.project.csv_outputs import write_table
from rennet.project.paths import (
    AUDIT_TABLES,
    EXAMPLES,
    FILES,
    FILTERED,
    LEDGER,
    LOOK_ALIKES,
    MERGE_MAP,
    SNAPSHOT,
    Project,
)
from rennet.report.examples import draw_examples


def run(project: Project) -> None:
    merge_map = read_merge_map(project / MERGE_MAP)
    ledger, params = project.read(LEDGER), project.params
    images = join_images(project.read(FILTERED), project.read(FILES), ledger, merge_map)
    sources = Snapshot(project / SNAPSHOT).by_md5(images["md5"])

    def picture(md5: str) -> Image.Image:
        return open_image(sources[md5], 256)

    leaks = find_leaks(images, sources, stored_features(project), params)
    features_by_md5 = partial(read_features, project)
    project.write_metrics("audit", audit_metrics(images, leaks, features_by_md5, sources, params))
    for name, table in audit_tables(images, leaks, project.read(LOOK_ALIKES)).items():
        write_table(project / AUDIT_TABLES / f"{name}.csv", table)
    draw_examples(images, picture).save(project / EXAMPLES)
