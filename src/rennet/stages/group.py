"""Join the copies of each photograph into a group, and the frames of one scene."""

import polars as pl

from rennet.core.inventory import labelled_images
from rennet.core.links import name_groups
from rennet.store.copies import link_images
from rennet.store.features import stored_features
from rennet.store.project import FILES, GROUPS, LINKS, SNAPSHOT, Project
from rennet.store.snapshot import Snapshot


def run(project: Project) -> None:
    images = labelled_images(project.read(FILES))
    sources = Snapshot(project / SNAPSHOT).by_md5(images["md5"])
    links = link_images(images, sources, stored_features(project), project.params.group)
    groups = name_groups(images.select("path", "label", "md5"), links)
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
