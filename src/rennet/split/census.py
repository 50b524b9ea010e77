"""Summarise the ledger as the `split` stage's metrics."""

import hashlib
import json
from typing import Any

import polars as pl

from rennet.project.fates import KEPT, SPLITS


def take_census(ledger: pl.DataFrame, merge_map: pl.DataFrame) -> dict[str, Any]:
    """Count the files by fate and by reason, and the classes.

    `test_digest` is equal for two runs exactly when they test the same images and raw labels.
    """
    dropped = ledger.filter(fate="dropped").group_by("reason").len().sort("reason")
    kept = ledger.filter(KEPT)
    test = kept.filter(fate="test").select("md5", "label").sort("md5", "label")
    splits_of_class = kept.group_by("label").agg(pl.n_unique("fate"))["fate"]
    scenes_of_class = kept.group_by("label").agg(pl.n_unique("scene"))["scene"]
    classes = merge_map.filter(pl.col("raw").is_in(kept["label"].unique().to_list()))
    tested = classes.filter(pl.col("raw").is_in(test["label"].implode()))
    return {
        "files": len(ledger),
        "dropped": dict(dropped.iter_rows()),
        "images": {fate: len(kept.filter(fate=fate)) for fate in SPLITS},
        "classes": {"raw": len(classes), "canonical": classes["canonical"].n_unique()},
        "tested_classes": {"raw": len(tested), "canonical": tested["canonical"].n_unique()},
        "classes_missing_a_split": int((splits_of_class < 3).sum()),
        "single_scene_classes": int((scenes_of_class == 1).sum()),
        "unconfirmed_merges": classes.filter(
            (pl.len().over("canonical") > 1) & (pl.col("origin") == "rule")
        )["canonical"].n_unique(),
        "test_digest": hashlib.sha256(json.dumps(test.rows()).encode()).hexdigest()[:16],
    }
