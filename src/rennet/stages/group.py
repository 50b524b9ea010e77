"""Join the copies of each photograph into a group."""

import polars as pl

from rennet.core.groups import group_hashes
from rennet.core.inventory import labelled_images
from rennet.store.project import FILES, GROUPS, Project


def run(project: Project) -> None:
    images = labelled_images(project.read(FILES))
    dhash, ahash = images["dhash"].to_numpy(), images["ahash"].to_numpy()
    ids = group_hashes(dhash, ahash, project.params.group.radius)
    # Named by content, so that a group keeps its name, and its split, as the archive grows.
    name = pl.col("md5").min().over("id")
    groups = images.with_columns(id=ids).select("path", "label", "md5", group=name, scene=name)
    project.write(GROUPS, groups)

    each = groups.group_by("group").agg(files=pl.len(), labels=pl.n_unique("label"))
    counts = each.select(
        groups=pl.len(),
        groups_with_copies=(pl.col("files") > 1).sum(),
        groups_across_labels=(pl.col("labels") > 1).sum(),
        largest_group=pl.max("files"),
    )
    project.write_metrics("group", counts.row(0, named=True))
