"""Check the groups and the split, and measure what a split by filename would have claimed."""

import polars as pl
from PIL import Image

from rennet.archive.snapshot import Snapshot
from rennet.audit.archive_statistics import (
    archive_table,
    conflicts,
    retention_spread,
    scenes_by_label,
    score_histogram,
)
from rennet.audit.conflicts import conflicting_images, label_pairs, merge_suggestions
from rennet.audit.filename_split import audit_filename_split
from rennet.audit.hash_audit import audit_copies, radius_sweep
from rennet.config import Group
from rennet.copies.search import search_leaks
from rennet.copies.tables import count_leaks
from rennet.encoders.feature_table import features_of, stored_features
from rennet.images.reading import open_image
from rennet.merges.tables import read_merge_map
from rennet.project.cluster import workers_of
from rennet.project.csv_outputs import write_table
from rennet.project.fates import KEPT
from rennet.project.paths import (
    AUDIT_TABLES,
    EXAMPLES,
    FEATURES,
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
    names = read_merge_map(project / MERGE_MAP).select("canonical", label="raw")
    images = (
        project.read(FILTERED)
        .drop("label", "reason")
        .join(project.read(FILES).drop("label", "md5", "reason", "detail"), on="path")
        .join(project.read(LEDGER).drop("md5", "detail"), on="path")
        .join(names, on="label")
        .sort("path")
    )
    stored = Snapshot(project / SNAPSHOT).by_md5(images["md5"])

    def picture(md5: str) -> Image.Image:
        return open_image(stored[md5], 256)

    # Always by the verified method, so that it also shows what the hash rule lets through.
    held_out, train = (
        images.filter(pl.col("fate").is_in(["val", "test"])),
        images.filter(fate="train"),
    )
    workers = workers_of(project.params.cluster)
    leaks = search_leaks(held_out, train, stored, stored_features(project), Group(), workers)
    leaks = leaks.join(held_out.select("fate", test_path="path"), on="test_path").sort("test_path")

    filtered = images.filter(pl.col("keep") | KEPT)
    pool = filtered.filter(KEPT.any().over("label"))
    features, params = features_of(project.read(FEATURES), pool["md5"]), project.params.audit
    project.write_metrics(
        "audit",
        {"leaks": {fate: count_leaks(leaks.filter(fate=fate)) for fate in ("test", "val")}}
        | audit_copies(filtered, project.params.group.radius, picture, params.seed)
        | {
            "filename_split": audit_filename_split(pool, features, project.params.split, params),
            "conflicts": conflicts(images),
            "retention": retention_spread(images),
        },
    )
    tables = {
        "leaks": leaks,
        "scenes": scenes_by_label(images),
        "conflicts": conflicting_images(filtered),
        "label_pairs": label_pairs(filtered),
        "merge_suggestions": merge_suggestions(images, project.read(LOOK_ALIKES)),
        "table1": archive_table(images),
        "radius": radius_sweep(filtered),
        "filter_scores": score_histogram(images),
    }
    for name, table in tables.items():
        write_table(project / AUDIT_TABLES / f"{name}.csv", table)
    draw_examples(images, picture).save(project / EXAMPLES)
