"""Measure how the user's decisions changed the test set, against a split drawn without them."""

from typing import Any

import polars as pl

from rennet.base.errors import RennetError
from rennet.config import Split
from rennet.project.fates import KEPT
from rennet.split.label_fixes import FIXED_REASONS
from rennet.split.ledger import decide_fates


def influence_on_test(
    ledger: pl.DataFrame, files: pl.DataFrame, merge_map: pl.DataFrame, params: Split
) -> dict[str, Any]:
    """Count the decisions of each kind, and how many of them may have changed the test set.

    `files` is from `describe_files`. Its columns that end in `_unaided` say what Rennet
    would have done with no decisions.
    """
    decided_paths = _decided_paths(ledger, files)
    merges = merge_map.filter(rule="user")
    now = before = _test_images(ledger)
    if len(merges) or any(map(len, decided_paths.values())):
        try:
            before = _test_images(_ledger_without_decisions(files, merge_map, params))
        except RennetError:  # Without the decisions there is no data set at all.
            before = now.clear()
    added = now.join(before, on=now.columns, how="anti")
    removed = before.join(now, on=now.columns, how="anti")
    changed = pl.concat([added, removed])

    in_changed_classes = ledger.filter(pl.col("label").is_in(changed["label"].implode()))["path"]
    made, changing = {}, {}
    for kind, paths in decided_paths.items():
        # A label fix is applied after the draw, so it counts only if its own image changed. Any
        # other decision can move the rest of its class, so it counts if that class changed.
        affected = changed["path"] if kind == "labels" else in_changed_classes
        made[kind], changing[kind] = len(paths), int(paths.is_in(affected.implode()).sum())

    # A merge can change the test set in two ways: it saves a class that was too small, or it saves
    # a photograph that was dropped for being under both labels.
    sharing = ledger.filter(KEPT).filter(pl.col("label").n_unique().over("group") > 1)["label"]
    classes = set(now["label"]) ^ set(before["label"]) | (set(sharing) & set(changed["label"]))
    made["merges"], changing["merges"] = len(merges), len(classes.intersection(merges["raw"]))
    return {
        "made": made,
        "changing_test": changing,
        "test_images_added": len(added),
        "test_images_removed": len(removed),
    }


def _test_images(ledger: pl.DataFrame) -> pl.DataFrame:
    return ledger.filter(fate="test").select("path", "label")


def _decided_paths(ledger: pl.DataFrame, files: pl.DataFrame) -> dict[str, pl.Series]:
    """For each kind of decision on images, one path per decision."""
    pictures = files.sort("path").unique("md5", keep="first")
    per_copy_fix = pictures.select(pl.col("path").repeat_by("copy_fixes"))["path"]
    return {
        "filter": files.drop_nulls("filter_label").sort("path").unique("md5", keep="first")["path"],
        "copies": per_copy_fix.explode().drop_nulls(),
        "labels": ledger.filter(pl.col("reason").is_in(FIXED_REASONS))["path"],
    }


def without_decisions(files: pl.DataFrame) -> pl.DataFrame:
    """Undo the user's filter labels and fixes in `files`, and apply the filter. Pins still hold."""
    dropped_as = pl.when("off_topic").then(pl.lit("off_topic")).otherwise(pl.lit("filtered"))
    return files.with_columns(
        group="group_unaided",
        scene="scene_unaided",
        fixed=False,
        true_label=pl.lit(None, pl.String),
        reason=pl.coalesce("reason", pl.when(~pl.col("keep_unaided")).then(dropped_as)),
    )


def _ledger_without_decisions(
    files: pl.DataFrame, merge_map: pl.DataFrame, params: Split
) -> pl.DataFrame:
    """Draw the split again without the user's decisions on images, and without their merges."""
    by_rule_alone = pl.when(pl.col("origin") != "rule").then("raw").otherwise("canonical")
    unmerged = merge_map.with_columns(canonical=by_rule_alone, origin=pl.lit("rule"))
    return decide_fates(without_decisions(files), unmerged, params)
