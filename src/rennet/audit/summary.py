"""Gather the audit's metrics and tables from the other modules of this package."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import polars as pl

from rennet.audit.archive_statistics import (
    archive_table,
    retention_spread,
    scenes_by_label,
    score_histogram,
)
from rennet.audit.conflicts import (
    conflicting_images,
    count_conflicts,
    label_pairs,
    merge_suggestions,
)
from rennet.audit.correlations import pixel_correlations
from rennet.audit.filename_split import audit_filename_split
from rennet.audit.hash_audit import audit_copies, radius_sweep
from rennet.audit.user_groups import audit_user_groups, user_group_table
from rennet.base.arrays import Floats
from rennet.config import Group, Params
from rennet.copies.search import search_leaks
from rennet.copies.tables import count_leaks
from rennet.encoders.feature_table import Embedder
from rennet.images.reading import File
from rennet.project.cluster import workers_of
from rennet.project.fates import KEPT
from rennet.split.units import has_user_groups

# The images that the filter kept, and those that are in a split all the same, such as pinned ones.
PASSED_FILTER = pl.col("keep") | KEPT


def join_images(
    filtered: pl.DataFrame, files: pl.DataFrame, ledger: pl.DataFrame, merge_map: pl.DataFrame
) -> pl.DataFrame:
    """Return a row per labelled image, with its filter score, hashes, fate and canonical class."""
    return (
        filtered.drop("label", "reason")
        .join(files.drop("label", "md5", "reason", "detail"), on="path")
        .join(ledger.drop("md5", "detail", "user_group"), on="path")
        .join(merge_map.select("canonical", label="raw"), on="label")
        .sort("path")
    )


def find_leaks(
    images: pl.DataFrame, sources: Mapping[str, File], embed: Embedder, params: Params
) -> pl.DataFrame:
    """List the val and test images that have a copy, or another view of their scene, in train.

    It always uses the verified method, so it also shows what the hash rule misses.
    """
    held_out = images.filter(pl.col("fate").is_in(["val", "test"]))
    train = images.filter(fate="train")
    workers = workers_of(params.cluster)
    leaks = search_leaks(held_out, train, sources, embed, Group(), workers, within=images)
    return leaks.join(held_out.select("fate", test_path="path"), on="test_path").sort("test_path")


def audit_metrics(
    images: pl.DataFrame,
    leaks: pl.DataFrame,
    features_by_md5: Callable[[pl.Series], Floats],
    sources: Mapping[str, File],
    params: Params,
) -> dict[str, Any]:
    """Compute the contents of `metrics/audit.json`. `images` is from `join_images`."""
    filtered = images.filter(PASSED_FILTER)
    in_classes = filtered.filter(KEPT.any().over("label"))
    features = features_by_md5(in_classes["md5"])
    correlate = partial(pixel_correlations, sources)
    metrics = {
        "leaks": {fate: count_leaks(leaks.filter(fate=fate)) for fate in ("test", "val")},
        **audit_copies(filtered, params.group.radius, correlate, params.audit.seed),
        "filename_split": audit_filename_split(in_classes, features, params.split, params.audit),
        "conflicts": count_conflicts(images),
        "retention": retention_spread(images),
    }
    if has_user_groups(images):
        metrics["user_groups"] = audit_user_groups(images, features_by_md5, params)
    return metrics


def audit_tables(
    images: pl.DataFrame, leaks: pl.DataFrame, look_alikes: pl.DataFrame
) -> dict[str, pl.DataFrame]:
    """Make the audit's tables, keyed by the name of each one's CSV file."""
    filtered = images.filter(PASSED_FILTER)
    tables = {
        "leaks": leaks,
        "scenes": scenes_by_label(images),
        "conflicts": conflicting_images(filtered),
        "label_pairs": label_pairs(filtered),
        "merge_suggestions": merge_suggestions(images, look_alikes),
        "table1": archive_table(images),
        "radius": radius_sweep(filtered),
        "filter_scores": score_histogram(images),
    }
    if has_user_groups(images):
        tables["user_groups"] = user_group_table(images)
    return tables
