"""How far the user's decisions changed the test set, against a split drawn without them."""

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
    """Count the decisions of each kind, and those in a class whose test images changed.

    `files` is as for `decide_fates`, but before the filter. It also has each file's filter
    `verdict`, the `copy_fixes` that name it first, and the columns that end in `_unaided`.
    """
    unaided = files.with_columns(
        group="group_unaided",
        scene="scene_unaided",
        fixed=False,
        true_label=pl.lit(None, pl.String),
        reason=pl.coalesce("reason", pl.when(~pl.col("keep_unaided")).then(pl.lit("filtered"))),
    )
    merges = merge_map.filter(rule="user")
    decided = {
        "filter": files.drop_nulls("verdict").sort("path").unique("md5", keep="first")["path"],
        "copies": files.sort("path")
        .unique("md5", keep="first")
        .select(pl.col("path").repeat_by("copy_fixes"))["path"]
        .explode()
        .drop_nulls(),
        "labels": ledger.filter(pl.col("reason").is_in(FIXED_REASONS))["path"],
    }
    now = before = ledger.filter(fate="test").select("path", "label")
    if len(merges) or any(map(len, decided.values())):
        try:
            own = pl.when(pl.col("origin") != "rule").then("raw").otherwise("canonical")
            unmerged = merge_map.with_columns(canonical=own, origin=pl.lit("rule"))
            plain = decide_fates(unaided, unmerged, params)
            before = plain.filter(fate="test").select("path", "label")
        except RennetError:  # Without the decisions there is no data set at all.
            before = now.clear()
    added, removed = (
        a.join(b, on=a.columns, how="anti") for a, b in ((now, before), (before, now))
    )
    changed = pl.concat([added, removed])
    moved = ledger.filter(pl.col("label").is_in(changed["label"].implode()))["path"]
    # A label fix comes after the draw. Any other decision can move the rest of its class.
    counts = {
        kind: (
            len(own),
            int(own.is_in((changed["path"] if kind == "labels" else moved).implode()).sum()),
        )
        for kind, own in decided.items()
    }
    # A merge changes the test set only by saving a small class, or a photograph that it shares.
    sharing = ledger.filter(KEPT).filter(pl.col("label").n_unique().over("group") > 1)["label"]
    classes = set(now["label"]) ^ set(before["label"]) | (set(sharing) & set(changed["label"]))
    counts["merges"] = len(merges), len(classes.intersection(merges["raw"]))
    return {
        "made": {kind: made for kind, (made, _) in counts.items()},
        "changing_test": {kind: changing for kind, (_, changing) in counts.items()},
        "test_images_added": len(added),
        "test_images_removed": len(removed),
    }
