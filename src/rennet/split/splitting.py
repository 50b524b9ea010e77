"""The whole split: combine the earlier stages' tables with the user's decisions into the ledger."""

from collections.abc import Sequence

import polars as pl

from rennet.config import Split
from rennet.split.label_fixes import LabelFix, correct_labels, with_label_fixes
from rennet.split.ledger import HAS_USERS_LABEL, decide_fates
from rennet.split.pins import Pin, pin_files, unpin_overruled
from rennet.split.unusable import require_every_split


def describe_files(
    inventory: pl.DataFrame,
    groups: pl.DataFrame,
    filtered: pl.DataFrame,
    pins: Sequence[Pin],
    fixes: Sequence[LabelFix],
) -> pl.DataFrame:
    """Add to each file of `inventory` its pin, group, scene, filter label and label fix."""
    files = (
        pin_files(inventory, pins)
        .join(groups.drop("label", "md5"), on="path", how="left")
        .join(
            filtered.select(
                "path",
                "keep_unaided",
                filter_label="verdict",
                off_topic=pl.col("reason") == "off_topic",
            ),
            on="path",
            how="left",
        )
    )
    return with_label_fixes(files, fixes)


def split_files(
    files: pl.DataFrame, filtered: pl.DataFrame, merge_map: pl.DataFrame, params: Split
) -> pl.DataFrame:
    """Drop what the filter rejected, decide every fate, and apply the label fixes.

    `files` is from `describe_files`. Returns the ledger.
    """
    # No score drops an image whose label the user has confirmed or changed. Their own filter label,
    # in the column `filter_label`, still can.
    spared = files.filter(HAS_USERS_LABEL, pl.col("filter_label").is_null())
    rejected = filtered.filter(~pl.col("keep")).join(spared, on="path", how="anti")
    by_rule = rejected.filter("by_rule")["path"].to_list() if "by_rule" in rejected else []
    after_filter = unpin_overruled(files, by_rule).update(
        rejected["path", "reason", "detail"], on="path"
    )
    ledger = correct_labels(decide_fates(after_filter, merge_map, params), files)
    require_every_split(ledger)
    return ledger
