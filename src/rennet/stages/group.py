"""Join the copies of each photograph into a group, and the frames of one scene."""

from collections import Counter

import polars as pl

from rennet.archive.inventory import labelled_images
from rennet.archive.snapshot import Snapshot
from rennet.copies.copy_fixes import copy_decisions, correct_links, parse_copy_fixes
from rennet.copies.groups import name_groups
from rennet.copies.search import link_images
from rennet.curation.files import read_optional
from rennet.encoders.feature_table import stored_features
from rennet.project.cluster import workers_of
from rennet.project.paths import COPY_FIXES, FILES, GROUPS, LINKS, SNAPSHOT, Project


def run(project: Project) -> None:
    images = labelled_images(project.read(FILES))
    sources = Snapshot(project / SNAPSHOT).by_md5(images["md5"])
    workers = workers_of(project.params.cluster)
    links = link_images(images, sources, stored_features(project), project.params.group, workers)
    unaided = name_groups(images.select("path", "label", "md5"), links)
    fixes = parse_copy_fixes(read_optional(project, COPY_FIXES), COPY_FIXES)
    verdicts = copy_decisions(fixes, project.read(FILES))
    links = correct_links(links, images, verdicts)
    groups = name_groups(images.select("path", "label", "md5"), links).with_columns(
        group_unaided=unaided["group"],
        scene_unaided=unaided["scene"],
        copy_fixes=pl.col("md5").replace_strict(
            Counter(a for a, _ in verdicts), default=0, return_dtype=pl.Int64
        ),
    )
    project.write(LINKS, links)
    project.write(GROUPS, groups)

    each = groups.group_by("group").agg(
        pl.first("scene"), files=pl.len(), labels=pl.n_unique("label")
    )
    counts = each.select(
        groups=pl.len(),
        groups_with_copies=(pl.col("files") > 1).sum(),
        groups_across_labels=(pl.col("labels") > 1).sum(),
        largest_group=pl.max("files"),
        scenes=pl.n_unique("scene"),
        largest_scene=pl.len().over("scene").max(),
    )
    project.write_metrics("group", counts.row(0, named=True))
