"""Check the groups and the split, and measure what a split by filename would have claimed."""

from functools import lru_cache

import numpy as np
import polars as pl
from PIL import Image

from rennet.base.arrays import Floats
from rennet.core.archive_statistics import (
    archive_table,
    conflicts,
    retention_spread,
    score_histogram,
)
from rennet.core.copy_audit import audit_copies, radius_sweep
from rennet.core.filename_split import audit_filename_split
from rennet.report.examples import TILE, draw_examples
from rennet.store.curation import read_merge_map
from rennet.store.features import features_of
from rennet.store.images import open_image
from rennet.store.project import (
    AUDIT_TABLES,
    EXAMPLES,
    FEATURES,
    FILES,
    FILTERED,
    LEDGER,
    MERGE_MAP,
    SNAPSHOT,
    Project,
)
from rennet.store.snapshot import Snapshot
from rennet.store.tables import write_table


def run(project: Project) -> None:
    names = read_merge_map(project / MERGE_MAP).select("canonical", label="raw")
    images = (
        project.read(FILTERED)
        .join(project.read(FILES).select("path", "dhash", "ahash"), on="path")
        .join(project.read(LEDGER).select("path", "group", "fate"), on="path")
        .join(names, on="label")
        .sort("path")
    )
    snapshot = Snapshot(project / SNAPSHOT)
    stored = dict(zip(images["md5"], snapshot.by_content(images["md5"]), strict=True))

    @lru_cache(maxsize=4096)
    def pixels(md5: str) -> Floats:
        small = open_image(stored[md5], 256).resize((64, 64), Image.Resampling.BOX)
        return np.asarray(small, dtype=np.float32)

    filtered, params = images.filter("keep"), project.params.audit
    pool = filtered.filter((pl.col("fate") != "dropped").any().over("label"))
    features = features_of(project.read(FEATURES), pool["md5"])
    project.write_metrics(
        "audit",
        audit_copies(filtered, pixels, params.seed)
        | {
            "filename_split": audit_filename_split(pool, features, project.params.split, params),
            "conflicts": conflicts(images),
            "retention": retention_spread(images),
        },
    )
    write_table(project / AUDIT_TABLES / "table1.csv", archive_table(images))
    write_table(project / AUDIT_TABLES / "radius.csv", radius_sweep(filtered))
    write_table(project / AUDIT_TABLES / "filter_scores.csv", score_histogram(images))
    draw_examples(images, lambda md5: open_image(stored[md5], TILE)).save(project / EXAMPLES)
