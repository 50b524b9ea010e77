"""Stop when no usable split is left, and name the user's groups that are the cause."""

from collections.abc import Mapping

import polars as pl

from rennet.base.errors import RennetError, some
from rennet.project.fates import KEPT
from rennet.project.paths import COPY_FIXES, PINS
from rennet.split.draw import FILL_ORDER
from rennet.split.units import UNIT, has_user_groups, tying_files, with_units

# A drawn val or test set is of no use if the groups leave it under this fraction of its share, and
# also under this many images.
LEAST_SHARE, LEAST_IMAGES = 0.1, 30


def require_every_split(ledger: pl.DataFrame) -> None:
    for split in FILL_ORDER:
        if split not in ledger["fate"]:
            raise RennetError(
                f"No image is left for {split}.",
                "A class needs photographs of three different scenes to appear in every split:\n"
                "data/links.parquet shows which were joined, and why. With split folders or pins,\n"
                "a split that they lack is drawn from the training images that are not pinned.",
            )


def require_whole_groups(held: pl.DataFrame) -> None:
    """Refuse pins that divide a user group.

    `held` has the `path`, `user_group` and `split` of each image that must not be moved or dropped.
    """
    divided = held.drop_nulls("user_group").filter(pl.n_unique("split").over("user_group") > 1)
    if len(divided):
        divided = divided.sort("user_group", "split", "path")
        one, other = divided.unique(["user_group", "split"], keep="first", maintain_order=True)[
            :2
        ].to_dicts()
        raise RennetError(
            f"{PINS} divides your groups {some(divided['user_group'].unique().sort())}: for one, "
            f"{one['path']!r} is held in {one['split']} and {other['path']!r} in {other['split']}.",
            f"Put each group's rows in one split, or delete {PINS} to draw by group.",
        )


def require_usable_groups(ledger: pl.DataFrame, shares: Mapping[str, float]) -> None:
    """Raise if the user's groups leave a split empty, or a drawn one far below its share."""
    if not has_user_groups(ledger):
        return
    kept = ledger.filter(KEPT)
    for split in FILL_ORDER:
        images = kept.filter(fate=split)
        least = min(LEAST_IMAGES, LEAST_SHARE * shares.get(split, 0) * len(kept))
        if images.is_empty() or (len(images) < least and "drawn" in images["reason"]):
            left = f"only {len(images):,} of {len(kept):,} images" if len(images) else "no image"
            why, fix = _crossing_groups(ledger) or _largest_units(ledger)
            raise RennetError(f"Your groups leave {left} for {split}.\n{why}", fix)


def _crossing_groups(ledger: pl.DataFrame) -> tuple[str, str] | None:
    """The cause and the fix, if images were dropped for sharing a group with a fixed split."""
    dropped = ledger.filter(pl.col("reason").str.starts_with("user_group_of_"))
    if dropped.is_empty():
        return None
    sizes = dropped.drop_nulls("user_group").group_by("user_group").len()
    names = sizes.sort("len", "user_group", descending=[True, False])["user_group"]
    return (
        f"The archive's own split, or {PINS}, divides the groups {some(names)}, so "
        f"{len(dropped):,} images had to be dropped.",
        "Let Rennet draw the split by group: give it the images without their split folders,\n"
        "split column or pins. Or put each group in one split yourself.",
    )


def _largest_units(ledger: pl.DataFrame) -> tuple[str, str]:
    """The cause and the fix, if the groups are too few, too large, or the same as the classes."""
    files = with_units(ledger)
    kept, ties = files.filter(KEPT), tying_files(files, KEPT)
    sizes = kept.drop_nulls("unit").group_by("unit").len()
    lines = []
    for unit, size in sizes.sort("len", "unit", descending=[True, False]).head(3).iter_rows():
        members = ties.filter(unit=unit).sort("scene", "user_group", "path")
        names = members["user_group"].unique().sort()
        if len(names) == 1:
            lines.append(f"The group {some(names)} holds {size:,} of the {len(kept):,} images.")
            continue
        shared = members.filter(pl.n_unique("user_group").over("scene") > 1)
        first, second = shared.unique(["scene", "user_group"], keep="first", maintain_order=True)[
            "path"
        ][:2]
        lines.append(
            f"The groups {some(names)} hold {size:,} of the {len(kept):,} images, and are tied "
            f"together by copies or scenes, such as {first!r} and {second!r}."
        )
    if len(whole := kept.filter(UNIT.n_unique().over("label") == 1)["label"].unique().sort()):
        lines.append(
            f"Classes that lie wholly in one of them, and so stay in train: {some(whole)}."
        )
    return (
        "\n".join(lines),
        "A class needs three separate groups to be in every split. Name smaller groups, or add\n"
        f"some. If two files that tie groups are unrelated, say so in {COPY_FIXES}.",
    )
