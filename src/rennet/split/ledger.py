"""Every file's fate: train, val, test, or dropped, and why."""

import polars as pl

from rennet.archive.inventory import best_first
from rennet.base.errors import RennetError
from rennet.config import Split
from rennet.numerics.stable_random import stable_random
from rennet.split.draw import FILL_ORDER, draw_scenes

LEDGER = pl.Schema(
    dict.fromkeys(["path", "label", "md5", "group", "scene", "fate", "reason", "detail"], pl.String)
)

ALIVE = pl.col("reason").is_null()
PINNED = pl.col("pin").is_not_null()
# The split that the user has settled for a file. The archive's `train` is open to a draw.
HOME = pl.coalesce("pin", pl.when(pl.col("given") != "train").then("given"))
FIXED = HOME.is_not_null()
# Pinned images, and the archive's own test set, are kept whole.
UNTOUCHABLE = PINNED | HOME.eq_missing("test")
# The user has confirmed the label, or given another.
VOUCHED = pl.col("true_label").is_not_null()
# A picture in this many classes, or in all of three, stands in for missing ones. A real photograph
# is seldom found by more than two or three queries.
PLACEHOLDER_CLASSES = 4


def decide_fates(files: pl.DataFrame, merge_map: pl.DataFrame, params: Split) -> pl.DataFrame:
    """Return the ledger, by path.

    `files` has a row per file, with `path`, `label`, `given`, `pin`, `md5`, `size`, `width`,
    `height`, `group`, `scene`, `overlaps`, the columns of `with_label_fixes`, and a `reason` and
    `detail` where an earlier stage dropped it.
    """
    files = best_first(files).sort(~PINNED, maintain_order=True)
    files = files.with_columns(pl.when(~PINNED).then(pl.col("reason", "detail")))
    for split in FILL_ORDER:
        files = _drop_leaks_across_pins(files, split)
    for split in ("test", "val"):
        files = _drop_copies_of(files, split)
    files = _drop_repeats(files)
    if params.conflicts == "drop":
        files = _with_classes(files, merge_map)
        many = min(PLACEHOLDER_CLASSES, max(3, files.filter(ALIVE)["class"].n_unique()))
        files = _drop_under_several_classes(files, many, "placeholder")
        # A folder that is too small to be a class takes no photograph away from one that is.
        files = _drop_small_classes(files, merge_map, params.min_images)
        files = _drop_under_several_classes(files, 2, "label_conflict")
    files = _drop_small_classes(files, merge_map, params.min_images)
    if params.cap:
        files = _drop_over_cap(files, params.cap, params.seed)
    ledger = _close(_drop_overlaps(_draw(files, params))).select(LEDGER.names()).sort("path")
    require_every_split(ledger)
    return ledger


def _drop(
    files: pl.DataFrame, where: pl.Expr, reason: str, detail: pl.Expr, spared: pl.Expr = UNTOUCHABLE
) -> pl.DataFrame:
    dropped = ALIVE & ~spared & where
    return files.with_columns(
        reason=pl.when(dropped).then(pl.lit(reason)).otherwise("reason"),
        detail=pl.when(dropped).then(detail).otherwise("detail"),
    )


def _first_path(among: pl.Expr, *within: str) -> pl.Expr:
    return pl.col("path").filter(ALIVE & among).first().over(*within)


def _drop_leaks_across_pins(files: pl.DataFrame, split: str) -> pl.DataFrame:
    """A pinned split takes no new images unless it is train, so theirs would be another split."""
    elsewhere = HOME.fill_null("train") != split
    for unit, reason in (("group", f"copy_of_{split}"), ("scene", f"scene_of_{split}")):
        twin = _first_path(pl.col("pin").eq_missing(split), unit)
        files = _drop(files, elsewhere & twin.is_not_null(), reason, twin, spared=PINNED)
    return files


def _drop_copies_of(files: pl.DataFrame, split: str) -> pl.DataFrame:
    inside = HOME.eq_missing(split)
    twin = _first_path(inside, "group")
    return _drop(files, ~inside & twin.is_not_null(), f"copy_of_{split}", twin)


def _drop_repeats(files: pl.DataFrame) -> pl.DataFrame:
    best = _first_path(PINNED | ~UNTOUCHABLE, "group", "label")
    return _drop(files, pl.col("path") != best, "duplicate", best)


def _with_classes(files: pl.DataFrame, merge_map: pl.DataFrame) -> pl.DataFrame:
    """Add the canonical `class` that each file would count for, which is null if it is to go."""
    label = pl.when("fixed").then("true_label").otherwise("label")
    return files.with_columns(
        label.replace(merge_map["raw"], merge_map["canonical"]).alias("class")
    )


def _drop_under_several_classes(files: pl.DataFrame, least: int, reason: str) -> pl.DataFrame:
    """Drop a photograph from every class but those that the user has settled for it.

    Nothing here can tell which label is right. A model could, but would then be tested on labels
    that agree with it, and a coin would put wrong labels into train and test.
    """
    counted = ALIVE & pl.col("class").is_not_null()
    spanning = (
        files.filter(counted)
        .group_by("group")
        .agg(classes=pl.col("class").unique().sort())
        .filter(pl.col("classes").list.len() >= least)
    )
    shown = pl.col("classes").list.head(PLACEHOLDER_CLASSES).list.join(", ")
    more = pl.col("classes").list.len().cast(pl.Int64) - PLACEHOLDER_CLASSES
    listed = pl.when(more > 0).then(pl.format("{} and {} more", shown, more)).otherwise(shown)
    spanning = spanning.select("group", classes=listed)
    files = files.join(spanning, on="group", how="left", maintain_order="left")
    settled = (counted & (VOUCHED | UNTOUCHABLE)).any().over("group", "class")
    where = counted & pl.col("classes").is_not_null() & ~settled
    return _drop(files, where, reason, pl.col("classes")).drop("classes")


def _drop_small_classes(files: pl.DataFrame, merge_map: pl.DataFrame, least: int) -> pl.DataFrame:
    """Labels that the user merged are counted together. A class that is settled in part stays.

    So does an image that the user has moved from a small class to one that stays.
    """
    users = merge_map.filter(pl.col("origin") != "rule")
    merged = pl.col("label").replace_strict(
        users["raw"], users["canonical"], default=None, return_dtype=pl.String
    )
    files = files.with_columns(merged=merged, alone=pl.when(merged.is_null()).then("label"))
    files = files.with_columns(
        photographs=pl.col("group").filter(ALIVE).n_unique().over("merged", "alone"),
        settled=(ALIVE & UNTOUCHABLE).any().over("merged", "alone"),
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
            cause = f"{shared:,} images were dropped for lying under several classes."
        raise RennetError(
            f"{'Only one class' if left else 'No class'} has {least} distinct images after the "
            f"filter, and recognition needs two. {listed or 'No image is left'}.",
            f"Add images, merge labels in curation/merges.csv, or lower split.min_images.\n{cause}",
        )
    return files


def _drop_over_cap(files: pl.DataFrame, cap: int, seed: int) -> pl.DataFrame:
    lots = pl.Series([stable_random(seed, "cap", group or "") for group in files["group"]])
    counted = ALIVE & pl.col("given").fill_null("train").eq("train")
    files = files.with_columns(lot=pl.when(counted).then(pl.lit(lots) - PINNED.cast(pl.Float64)))
    over = pl.col("lot").rank("ordinal").over("label") > cap
    return _drop(files, over, "over_cap", pl.lit(f"split.cap is {cap}"))


def _draw(files: pl.DataFrame, params: Split) -> pl.DataFrame:
    """Keep what the user has settled, and draw from the other images any split that this lacks."""
    settled = set(files.filter(ALIVE & FIXED).select(HOME).to_series())
    shares = {"val": params.val, "test": params.test}
    beside_pin = pl.col("pin").eq_missing("train").any().over("scene")
    split_of = draw_scenes(
        files.filter(ALIVE & ~FIXED & ~beside_pin).select("scene", "label").iter_rows(),
        {split: share for split, share in shares.items() if split not in settled},
        params.seed,
    )
    drawn = pl.col("scene").replace_strict(split_of, default="train", return_dtype=pl.String)
    return files.with_columns(fate=pl.when(ALIVE).then(pl.coalesce(HOME, drawn)))


def _drop_overlaps(files: pl.DataFrame) -> pl.DataFrame:
    """Where a collage and one of its parts are in two splits, drop the one that overlaps more.

    Between equals, training yields.
    """
    held_out = pl.col("fate").replace_strict({"train": 2, "val": 1, "test": 0})
    claim = pl.when(UNTOUCHABLE).then(0).otherwise(3 * pl.col("overlaps").list.len() + held_out)
    ends = files.filter(ALIVE).drop_nulls("overlaps")
    ends = ends.select("path", "group", "fate", "overlaps", claim=claim)
    pairs = ends.explode("overlaps").join(ends, left_on="overlaps", right_on="group")
    losers = pairs.filter(
        pl.col("fate") != pl.col("fate_right"), pl.col("claim") > pl.col("claim_right")
    )
    others = losers.group_by("path").agg(other=pl.min("path_right"))
    files = files.join(others, on="path", how="left")
    return _drop(files, pl.col("other").is_not_null(), "overlaps_other_split", pl.col("other"))


def _close(files: pl.DataFrame) -> pl.DataFrame:
    how = (
        pl.when(PINNED)
        .then(pl.lit("pinned"))
        .when(pl.col("fate") == pl.col("given"))
        .then(pl.lit("archive_split"))
        .otherwise(pl.lit("drawn"))
    )
    fate = pl.when(ALIVE).then("fate").otherwise(pl.lit("dropped"))
    return files.with_columns(fate=fate, reason=pl.coalesce("reason", how))


def require_every_split(ledger: pl.DataFrame) -> None:
    for split in FILL_ORDER:
        if split not in ledger["fate"]:
            raise RennetError(
                f"No image is left for {split}.",
                "A class needs photographs of three different scenes to appear in every split:\n"
                "data/links.parquet shows which were joined, and why. With split folders or pins,\n"
                "a split that they lack is drawn from the training images that are not pinned.",
            )
