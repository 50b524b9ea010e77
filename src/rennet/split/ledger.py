"""Build the ledger, which gives every file its fate (train, val, test or dropped) and a reason.

Each step drops files by giving them a `reason`. No row is ever removed.
"""

import polars as pl

from rennet.archive.inventory import best_first
from rennet.base.errors import RennetError
from rennet.config import Split
from rennet.numerics.stable_random import stable_random
from rennet.split.draw import FILL_ORDER
from rennet.split.units import UNIT, draw_images, has_user_groups, in_many_user_groups, with_units
from rennet.split.unusable import require_every_split, require_usable_groups, require_whole_groups

LEDGER_SCHEMA = pl.Schema(
    dict.fromkeys(["path", "label", "md5", "group", "scene", "fate", "reason", "detail"], pl.String)
    | {"user_group": pl.String}
)

# No step has dropped the file so far.
ALIVE = pl.col("reason").is_null()
PINNED = pl.col("pin").is_not_null()
# The split to which a pin or the archive's own folders assign a file. The archive's `train` does
# not count, since val and test may be drawn from it.
ASSIGNED_SPLIT = pl.coalesce("pin", pl.when(pl.col("given") != "train").then("given"))
IS_ASSIGNED = ASSIGNED_SPLIT.is_not_null()
# Pinned images and the archive's own test set are not dropped as duplicates, conflicts or the like.
PROTECTED = PINNED | ASSIGNED_SPLIT.eq_missing("test")
# The user has confirmed the label, or given another.
HAS_USERS_LABEL = pl.col("true_label").is_not_null()
# A picture that is in this many classes, or in all of three, is a placeholder such as "no image
# available". A real photograph is seldom found by more than two or three queries.
PLACEHOLDER_CLASSES = 4


def decide_fates(files: pl.DataFrame, merge_map: pl.DataFrame, params: Split) -> pl.DataFrame:
    """Drop leaks, duplicates, conflicts and small classes, and draw the rest into splits.

    Returns the ledger, sorted by path. `files` has a row per file, with `path`, `label`, `given`
    (the archive's own split), `user_group`, `pin`, `md5`, `size`, `width`, `height`, `group`,
    `scene`, `overlaps`, the columns of `with_label_fixes`, and a `reason` and `detail` where an
    earlier stage dropped it.
    """
    files = _drop_overlaps(_draw(drop_before_draw(files, merge_map, params), params))
    ledger = _finish_ledger(files).select(LEDGER_SCHEMA.names()).sort("path")
    require_usable_groups(ledger, {"val": params.val, "test": params.test})
    require_every_split(ledger)
    return ledger


def drop_without_draw(files: pl.DataFrame, merge_map: pl.DataFrame, params: Split) -> pl.DataFrame:
    """Each file's `path`, `reason` and `detail` under the rules of `decide_fates`.

    No split is drawn, and no class is too small. `reason` is null for a file that stays.
    """
    files = drop_before_draw(files, merge_map, params, drop_small=False)
    files = _drop_overlaps(files.with_columns(fate=ASSIGNED_SPLIT.fill_null("train")))
    return files.select("path", "reason", "detail").sort("path")


def drop_before_draw(
    files: pl.DataFrame, merge_map: pl.DataFrame, params: Split, drop_small: bool = True
) -> pl.DataFrame:
    """Give a `reason` to each file that is dropped whatever the draw."""
    if not (grouped := has_user_groups(files)):
        files = files.with_columns(user_group=pl.lit(None, pl.String))
    # Of several copies the first is kept, so pinned files come first, and then the best. A pin also
    # overrides an earlier stage's reason to drop the file.
    files = best_first(files).sort(~PINNED, maintain_order=True)
    files = files.with_columns(pl.when(~PINNED).then(pl.col("reason", "detail")))
    for split in FILL_ORDER:
        files = _drop_leaks_across_pins(files, split)
    for split in ("test", "val"):
        files = _drop_copies_of(files, split)
    if grouped:
        files = _drop_under_many_user_groups(files)
    files = _drop_duplicates(files)
    if params.conflicts == "drop":
        files = with_classes(files, merge_map)
        many = min(PLACEHOLDER_CLASSES, max(3, files.filter(ALIVE)["class"].n_unique()))
        files = _drop_under_several_classes(files, many, "placeholder")
        # Drop small classes first, so that a photograph is not lost to a conflict with one of them.
        if drop_small:
            files = _drop_small_classes(files, merge_map, params.min_images)
        files = _drop_under_several_classes(files, 2, "label_conflict")
    if grouped:
        files = _drop_leaks_across_user_groups(files)
    if drop_small:
        files = _drop_small_classes(files, merge_map, params.min_images)
    if params.cap:
        files = _drop_over_cap(files, params.cap, params.seed)
    return files


def _drop(
    files: pl.DataFrame, where: pl.Expr, reason: str, detail: pl.Expr, spared: pl.Expr = PROTECTED
) -> pl.DataFrame:
    """Give `reason` and `detail` to the files that match `where`, unless dropped or `spared`."""
    dropped = ALIVE & ~spared & where
    return files.with_columns(
        reason=pl.when(dropped).then(pl.lit(reason)).otherwise("reason"),
        detail=pl.when(dropped).then(detail).otherwise("detail"),
    )


def _first_path(among: pl.Expr, *within: str) -> pl.Expr:
    """The path of the first file that is alive and matches `among`, for each value of `within`."""
    return pl.col("path").filter(ALIVE & among).first().over(*within)


def _drop_leaks_across_pins(files: pl.DataFrame, split: str) -> pl.DataFrame:
    """Drop unpinned files that share a group or a scene with one pinned in `split`.

    Only those that would end up in another split are dropped. A pinned val or test set takes no new
    images, so an unassigned file counts as train.
    """
    if not files["pin"].eq_missing(split).any():
        return files
    elsewhere = ASSIGNED_SPLIT.fill_null("train") != split
    for unit, reason in (("group", f"copy_of_{split}"), ("scene", f"scene_of_{split}")):
        pinned_path = _first_path(pl.col("pin").eq_missing(split), unit)
        files = _drop(
            files, elsewhere & pinned_path.is_not_null(), reason, pinned_path, spared=PINNED
        )
    return files


def _drop_copies_of(files: pl.DataFrame, split: str) -> pl.DataFrame:
    """Drop the copies, outside `split`, of the images that are assigned to it."""
    inside = ASSIGNED_SPLIT.eq_missing(split)
    if not files.select(inside.any()).item():
        return files
    original = _first_path(inside, "group")
    return _drop(files, ~inside & original.is_not_null(), f"copy_of_{split}", original)


def _drop_under_many_user_groups(files: pl.DataFrame) -> pl.DataFrame:
    """Drop the photographs that would chain many user groups together, unless confirmed."""
    count = pl.col("user_group").drop_nulls().n_unique().over("group")
    where = in_many_user_groups(files) & ~HAS_USERS_LABEL
    return _drop(files, where, "in_many_user_groups", pl.format("it is in {}", count))


def _drop_leaks_across_user_groups(files: pl.DataFrame) -> pl.DataFrame:
    """Where pins or the archive's own split divide a unit, keep only its images in one split.

    Protected images stay. After those, the archive's val set comes before its training set.
    """
    require_whole_groups(files.filter(PROTECTED & ALIVE).with_columns(split=ASSIGNED_SPLIT))
    files = with_units(files, ALIVE)
    for split, held in (("test", PROTECTED), ("val", PINNED), ("train", PINNED), ("val", ALIVE)):
        inside = held & ASSIGNED_SPLIT.eq_missing(split)
        # Name an image of the file's own group where there is one.
        of_own_group = _first_path(inside & pl.col("user_group").is_not_null(), "user_group")
        other = pl.coalesce(of_own_group, of_unit := _first_path(inside, "unit"))
        elsewhere = ASSIGNED_SPLIT.fill_null("train") != split
        where = elsewhere & pl.col("unit").is_not_null() & of_unit.is_not_null()
        files = _drop(files, where, f"user_group_of_{split}", other)
    return files


def _drop_duplicates(files: pl.DataFrame) -> pl.DataFrame:
    """Keep only the best copy of each photograph under each label."""
    best = _first_path(PINNED | ~PROTECTED, "group", "label")
    return _drop(files, pl.col("path") != best, "duplicate", best)


def with_classes(files: pl.DataFrame, merge_map: pl.DataFrame) -> pl.DataFrame:
    """Add each file's canonical `class`, after any label fix. It is null if a fix drops it."""
    label = pl.when("fixed").then("true_label").otherwise("label")
    return files.with_columns(
        label.replace(merge_map["raw"], merge_map["canonical"]).alias("class")
    )


def _drop_under_several_classes(files: pl.DataFrame, least: int, reason: str) -> pl.DataFrame:
    """Drop the photographs that are in `least` or more classes.

    A photograph stays in a class where it is protected, or where the user gave it its label.

    Nothing here can tell which label is right. A model could choose, but would then be tested on
    labels that agree with it. A random choice would put wrong labels into train and test.
    """
    counted = ALIVE & pl.col("class").is_not_null()
    spanning = (
        files.select("group", "class", counted=counted)
        .filter("counted")
        .filter(pl.col("group").is_duplicated())
        .group_by("group")
        .agg(classes=pl.col("class").unique().sort())
        .filter(pl.col("classes").list.len() >= least)
    )
    if spanning.is_empty():
        return files
    shown = pl.col("classes").list.head(PLACEHOLDER_CLASSES).list.join(", ")
    more = pl.col("classes").list.len().cast(pl.Int64) - PLACEHOLDER_CLASSES
    listed = pl.when(more > 0).then(pl.format("{} and {} more", shown, more)).otherwise(shown)
    spanning = spanning.select("group", classes=listed)
    files = files.join(spanning, on="group", how="left", maintain_order="left")
    settled = (counted & (HAS_USERS_LABEL | PROTECTED)).any().over("group", "class")
    where = counted & pl.col("classes").is_not_null() & ~settled
    return _drop(files, where, reason, pl.col("classes")).drop("classes")


def _drop_small_classes(files: pl.DataFrame, merge_map: pl.DataFrame, least: int) -> pl.DataFrame:
    """Drop the classes with fewer than `least` distinct photographs.

    Off-topic images count, so that a drop which the user did not ask for never costs a class.
    Labels that the user merged are counted together. A class with a protected image stays, and so
    does an image that the user has relabelled into a class that stays. Raises if fewer than two
    classes are left.
    """
    user_merges = merge_map.filter(pl.col("origin") != "rule")
    merged = pl.col("label").replace_strict(
        user_merges["raw"], user_merges["canonical"], default=None, return_dtype=pl.String
    )
    files = files.with_columns(merged=merged, alone=pl.when(merged.is_null()).then("label"))
    counted = ALIVE | (pl.col("reason") == "off_topic")
    files = files.with_columns(
        photographs=pl.col("group").filter(counted).n_unique().over("merged", "alone"),
        settled=(ALIVE & PROTECTED).any().over("merged", "alone"),
    )
    sizes = files.filter(ALIVE).group_by("label").agg(pl.max("photographs")).sort("label")
    small = (pl.col("photographs") < least) & ~pl.col("settled")
    classes = files.filter(ALIVE & ~small)["label"].unique()
    files = _drop(
        files,
        small & ~pl.col("true_label").is_in(classes.implode()).fill_null(False),
        "small_class",
        pl.format(f"{{}} distinct images, and split.min_images is {least}", "photographs"),
    )
    if (left := len(classes)) < 2:
        largest = sizes.sort("photographs", descending=True, maintain_order=True).head(3)
        listed = ", ".join(f"{label!r} has {count}" for label, count in largest.iter_rows())
        cause = "If the filter dropped too many, lower filter.threshold."
        if shared := len(files.filter(pl.col("reason").is_in(["label_conflict", "placeholder"]))):
            cause = f"{shared:,} images were dropped because they are in several classes."
        elif shared := len(files.filter(reason="in_many_user_groups")):
            cause = f"{shared:,} images were dropped because each is in many of your groups."
        raise RennetError(
            f"{'Only one class' if left else 'No class'} has {least} distinct images after the "
            f"filter, and recognition needs two. {listed or 'No image is left'}.",
            f"Add images, merge labels in curation/merges.csv, or lower split.min_images.\n{cause}",
        )
    return files


def _drop_over_cap(files: pl.DataFrame, cap: int, seed: int) -> pl.DataFrame:
    """Keep a random sample of `cap` images per label, with pinned images taken first.

    The archive's own val and test images are not counted.
    """
    random_keys = pl.Series([stable_random(seed, "cap", group or "") for group in files["group"]])
    counted = ALIVE & pl.col("given").fill_null("train").eq("train")
    files = files.with_columns(
        random_key=pl.when(counted).then(pl.lit(random_keys) - PINNED.cast(pl.Float64))
    )
    over = pl.col("random_key").rank("ordinal").over("label") > cap
    return _drop(files, over, "over_cap", pl.lit(f"split.cap is {cap}"))


def _draw(files: pl.DataFrame, params: Split) -> pl.DataFrame:
    """Add each file's `fate`: its assigned split if it has one, or else a drawn one.

    Val or test is drawn only if no file is assigned to it. A scene or unit with an image that is
    pinned in train stays in train.
    """
    assigned_splits = set(files.filter(ALIVE & IS_ASSIGNED).select(ASSIGNED_SPLIT).to_series())
    shares = {"val": params.val, "test": params.test}
    files = with_units(files, ALIVE)
    pinned_in_train = pl.col("pin").eq_missing("train").any().over(UNIT)
    split_of = draw_images(
        files.filter(ALIVE & ~IS_ASSIGNED & ~pinned_in_train),
        {split: share for split, share in shares.items() if split not in assigned_splits},
        params.seed,
    )
    drawn = UNIT.replace_strict(split_of, default="train", return_dtype=pl.String)
    return files.with_columns(fate=pl.when(ALIVE).then(pl.coalesce(ASSIGNED_SPLIT, drawn)))


def _drop_overlaps(files: pl.DataFrame) -> pl.DataFrame:
    """Where a collage and one of its parts are in different splits, drop one of them.

    The one that overlaps more groups is dropped, which is usually the collage. On a tie, train is
    dropped before val, and val before test.
    """
    split_rank = pl.col("fate").replace_strict({"train": 2, "val": 1, "test": 0})
    drop_rank = pl.when(PROTECTED).then(0).otherwise(3 * pl.col("overlaps").list.len() + split_rank)
    ends = files.filter(ALIVE).drop_nulls("overlaps")
    ends = ends.select("path", "group", "fate", "overlaps", drop_rank=drop_rank)
    pairs = ends.explode("overlaps").join(ends, left_on="overlaps", right_on="group")
    losers = pairs.filter(
        pl.col("fate") != pl.col("fate_right"), pl.col("drop_rank") > pl.col("drop_rank_right")
    )
    others = losers.group_by("path").agg(other=pl.min("path_right"))
    files = files.join(others, on="path", how="left")
    return _drop(files, pl.col("other").is_not_null(), "overlaps_other_split", pl.col("other"))


def _finish_ledger(files: pl.DataFrame) -> pl.DataFrame:
    """Set the fate of dropped files, and give each kept file the reason for its split."""
    how = (
        pl.when(PINNED)
        .then(pl.lit("pinned"))
        .when(pl.col("fate") == pl.col("given"))
        .then(pl.lit("archive_split"))
        .otherwise(pl.lit("drawn"))
    )
    fate = pl.when(ALIVE).then("fate").otherwise(pl.lit("dropped"))
    return files.with_columns(fate=fate, reason=pl.coalesce("reason", how))
