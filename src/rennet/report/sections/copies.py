"""The report's sections on copies and scenes, and on the leaks that they make."""

from collections.abc import Iterator

import polars as pl

from rennet.project.fates import KEPT
from rennet.project.paths import AUDIT_TABLES, LEDGER
from rennet.report.about_groups import TABLE, describe_user_groups
from rennet.report.page.blocks import Block, Text
from rennet.report.page.pictures import ROW, SIZE, largest_sets, paired
from rennet.report.page.tables import table
from rennet.report.problems import describe_removed_leaks
from rennet.report.run import Run

DROPPED = pl.format("dropped: {}", pl.col("reason").str.replace_all("_", " "))
FATE = pl.when(KEPT).then(pl.format("kept in {}", "fate")).otherwise(DROPPED)
KINDS = {
    "exact": "The same file",
    "copy": "One photograph",
    "part": "A collage and its part",
    "scene": "One scene",
    "group": "One of your groups",
}
KIND = pl.col("kind").replace(KINDS)


def copies_and_scenes(run: Run) -> Iterator[Block]:
    metrics, images = run.project.read_metrics("group"), run.files.drop_nulls("group")
    images = images.filter(~(pl.col("fate") == "test").any().over("scene"))
    yield Text(
        f"The images show {metrics['groups']:,} photographs in {metrics['scenes']:,} scenes. "
        f"Photographs with copies: {metrics['groups_with_copies']:,}. The test set's are not shown."
    )
    groups = images.filter(pl.len().over("group") > 1).with_columns(set="group", keep=KEPT)
    copies = pl.format("{} copies", pl.len())
    yield largest_sets("Copies, the kept one first", groups, copies, LEDGER, FATE, SIZE)
    frames = images.filter(KEPT).unique("group", keep="first").filter(pl.len().over("scene") > 1)
    yield largest_sets(
        "Scenes: different photographs from one shoot",
        frames.with_columns(set="scene", keep=KEPT),
        pl.format("{} frames", pl.len()),
        LEDGER,
        FATE,
        most=ROW // 2,
    )


def leaks(run: Run) -> Iterator[Block]:
    if removed := describe_removed_leaks(run):
        yield Text(" ".join([*removed, "A model trained on the archive's folders would see them."]))
        pairs = run.removed_leaks.with_columns(heading=KIND)
        yield paired("Leaks that were removed", pairs, run.files, LEDGER, FATE)
    elif twins := run.audit["filename_split"]["twin_share"]:
        yield Text(
            f"A random split of the files would have given {twins:.1%} of its test images a copy "
            "in train. Rennet keeps the copies that it finds in one split."
        )
    leaked = run.audit_table("leaks")
    search = "A second, wider search compares the final val and test sets with train."
    if leaked.is_empty():
        yield Text(f"{search} It finds no copy and no shared scene.")
        return
    yield Text(search)
    counts = pl.DataFrame(
        {"split": fate, "images": run.split["images"][fate], **kinds}
        for fate, kinds in run.audit["leaks"].items()
    )
    headings = {"exact": "the same file", "copy": "another copy", "scene": "the same scene"}
    yield from table("Images that still have a match in train", counts, headings=headings)
    worst = leaked.sort(pl.col("kind") == "scene", "fate", "test_path")
    pairs = worst.select(path="test_path", other="train_path", heading=KIND, note="evidence")
    yield paired(
        "Leaks that remain, copies first", pairs, run.files, f"{AUDIT_TABLES}/leaks.csv", FATE
    )


def user_groups(run: Run) -> Iterator[Block]:
    if audit := run.audit.get("user_groups"):
        yield Text(
            "You named groups of related images, such as those of one patient. Each lies in one "
            "split, with the copies and scenes that it touches. Folds, intervals and tests take "
            "each as a whole."
        )
        yield from map(Text, describe_user_groups(audit, run.files))
        yield from table(
            "Your groups, largest first",
            run.audit_table("user_groups"),
            TABLE,
            headings={"user_group": "group", "tied_with": "other groups tied to it"},
        )
