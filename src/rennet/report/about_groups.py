"""What the report and the closing output say about the user's groups, such as patients."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from rennet.project.fates import SPLITS
from rennet.project.paths import AUDIT_TABLES

TABLE = f"{AUDIT_TABLES}/user_groups.csv"
# With fewer groups in test, a bootstrap of them is too narrow.
FEW_GROUPS = 10


def describe_user_groups(audit: dict[str, Any], ledger: pl.DataFrame) -> Iterator[str]:
    """Yield the sentences on the audit's `user_groups`."""
    groups, sharing = audit["groups"], audit["sharing"]
    yield (
        f"Your groups: {', '.join(f'{groups[split]:,} in {split}' for split in SPLITS)}. "
        f"Test images that share one with train: {sharing['test_with_train']:,}. "
        f"Val images that do: {sharing['val_with_train']:,}. Each is listed in {TABLE}."
    )
    if count := audit["images_in_no_group"]:
        yield f"Images in none of your groups, which are taken to be unrelated: {count:,}."
    for split in SPLITS:
        if count := len(ledger.filter(reason=f"user_group_of_{split}")):
            yield (
                f"Images dropped because your groups tie them to images that pins or the "
                f"archive's own split hold in {split}: {count:,}."
            )
    ignored, apart = audit["ignored"], audit["kept_apart"]
    yield (
        f"Ignoring your groups, {ignored['sharing_with_train']:,} of {ignored['test_images']:,} "
        f"test images would share one with train, and the audit's untuned classifier would "
        f"claim {_top1(ignored)}. With them kept apart, it scores {_top1(apart)}."
    )
    if 0 < groups["test"] < FEW_GROUPS:
        yield (
            f"Test holds only {groups['test']} of your groups, so another group may score very "
            "differently, and the intervals of gains may be too narrow."
        )


def _top1(score: dict[str, float]) -> str:
    return f"{score['top1']:.1%} (95% interval {100 * score['low']:.1f} to {score['high']:.1%})"
