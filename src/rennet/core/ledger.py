"""Every file's fate: train, val, test, or dropped, and why."""

import polars as pl

from rennet.base.errors import RennetError
from rennet.config import Split
from rennet.core.draw import SPLITS, draw_scenes, lot

LEDGER = pl.Schema(
    dict.fromkeys(["path", "label", "md5", "group", "scene", "fate", "reason", "detail"], pl.String)
)

ALIVE = pl.col("reason").is_null()
# The archive's own test set is kept whole: only images outside it can be dropped here.
GIVEN_TEST = pl.col("given").eq_missing("test")
FIXED = pl.col("given").is_in(["val", "test"]).fill_null(False)


def decide_fates(files: pl.DataFrame, merge_map: pl.DataFrame, params: Split) -> pl.DataFrame:
    """Return the ledger, by path.

    `files` has a row per file, with `path`, `label`, `given`, `md5`, `size`, `width`, `height`,
    `group`, `scene`, and a `reason` and `detail` where an earlier stage dropped it.
    """
    # Best copy first: most pixels, then most bytes. The rest only makes the order total.
    files = files.sort(
        -pl.col("width") * pl.col("height"), -pl.col("size"), "md5", "path", nulls_last=True
    )
    for split in ("test", "val"):
        files = _drop_copies_of(files, split)
    files = _drop_repeats(files)
    files = _drop_small_classes(files, merge_map, params.min_images)
    if params.cap:
        files = _drop_over_cap(files, params.cap, params.seed)
    ledger = _draw(files, params).select(LEDGER.names()).sort("path")
    _require_every_split(ledger)
    return ledger


def _drop(files: pl.DataFrame, where: pl.Expr, reason: str, detail: pl.Expr) -> pl.DataFrame:
    dropped = ALIVE & ~GIVEN_TEST & where
    return files.with_columns(
        reason=pl.when(dropped).then(pl.lit(reason)).otherwise("reason"),
        detail=pl.when(dropped).then(detail).otherwise("detail"),
    )


def _first_path(among: pl.Expr, *within: str) -> pl.Expr:
    return pl.col("path").filter(ALIVE & among).first().over(*within)


def _drop_copies_of(files: pl.DataFrame, split: str) -> pl.DataFrame:
    inside = pl.col("given").eq_missing(split)
    twin = _first_path(inside, "group")
    return _drop(files, ~inside & twin.is_not_null(), f"copy_of_{split}", twin)


def _drop_repeats(files: pl.DataFrame) -> pl.DataFrame:
    best = _first_path(~GIVEN_TEST, "group", "label")
    return _drop(files, pl.col("path") != best, "duplicate", best)


def _drop_small_classes(files: pl.DataFrame, merge_map: pl.DataFrame, least: int) -> pl.DataFrame:
    """Labels that the user merged are counted together. A class of the archive's test set stays."""
    users = merge_map.filter(pl.col("origin") != "rule")
    merged = pl.col("label").replace_strict(
        users["raw"], users["canonical"], default=None, return_dtype=pl.String
    )
    files = files.with_columns(merged=merged, alone=pl.when(merged.is_null()).then("label"))
    files = files.with_columns(
        photographs=pl.col("group").filter(ALIVE).n_unique().over("merged", "alone"),
        tested=(ALIVE & GIVEN_TEST).any().over("merged", "alone"),
    )
    sizes = files.filter(ALIVE).group_by("label").agg(pl.max("photographs")).sort("label")
    files = _drop(
        files,
        (pl.col("photographs") < least) & ~pl.col("tested"),
        "small_class",
        pl.format(f"{{}} distinct images, and split.min_images is {least}", "photographs"),
    )
    left = files.filter(ALIVE)["label"].n_unique()
    if left < 2:
        largest = sizes.sort("photographs", descending=True, maintain_order=True).head(3)
        listed = ", ".join(f"{label!r} has {count}" for label, count in largest.iter_rows())
        raise RennetError(
            f"{'Only one class' if left else 'No class'} has {least} distinct images after the "
            f"filter, and recognition needs two. {listed or 'The filter kept no image'}.",
            "Add images, merge labels in curation/merges.csv, or lower split.min_images.\n"
            "If the filter dropped too many, lower filter.threshold.",
        )
    return files


def _drop_over_cap(files: pl.DataFrame, cap: int, seed: int) -> pl.DataFrame:
    lots = pl.Series([lot(seed, "cap", group or "") for group in files["group"]])
    files = files.with_columns(lot=pl.when(ALIVE & ~FIXED).then(lots))
    over = pl.col("lot").rank("ordinal").over("label") > cap
    return _drop(files, over, "over_cap", pl.lit(f"split.cap is {cap}"))


def _draw(files: pl.DataFrame, params: Split) -> pl.DataFrame:
    """Keep the archive's own val and test, and draw from its other images any that it lacks."""
    given = set(files.filter(ALIVE & FIXED)["given"])
    shares = {"val": params.val, "test": params.test}
    split_of = draw_scenes(
        files.filter(ALIVE & ~FIXED).select("scene", "label").iter_rows(),
        {split: share for split, share in shares.items() if split not in given},
        params.seed,
    )
    drawn = pl.col("scene").replace_strict(split_of, default=None, return_dtype=pl.String)
    fate = pl.when(~ALIVE).then(pl.lit("dropped")).when(FIXED).then("given").otherwise(drawn)
    how = pl.when(fate == pl.col("given")).then(pl.lit("archive_split")).otherwise(pl.lit("drawn"))
    return files.with_columns(fate=fate, reason=pl.coalesce("reason", how))


def _require_every_split(ledger: pl.DataFrame) -> None:
    for split in SPLITS:
        if split not in ledger["fate"]:
            raise RennetError(
                f"No image is left for {split}.",
                "A class needs three distinct images to appear in every split. If the archive has\n"
                "split folders, `train` must hold images that are no copies of the others'.",
            )
