"""The report's sections on copies, leaks, and labels that may be wrong."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from rennet.project.paths import CLEANSE, LOOK_ALIKES
from rennet.report import charts
from rennet.report.about_groups import TABLE, describe_user_groups
from rennet.report.blocks import Block, Strip, Text, Tile, sampled, strips_of, table, tiles
from rennet.report.run import Run

STRIPS, CLEANSED = 8, 32
LABEL_AND_FATE = pl.format("{}: {}", "fate", "label")


def copies(run: Run) -> Iterator[Block]:
    metrics, images = run.project.read_metrics("group"), run.files.drop_nulls("group")
    yield Text(
        f"The images show {metrics['groups']:,} photographs in {metrics['scenes']:,} scenes. "
        f"Photographs with copies: {metrics['groups_with_copies']:,}."
    )
    groups = images.filter(pl.len().over("group") > 1)
    yield from strips_of(groups, "group", pl.format("{} copies", pl.len()), STRIPS, LABEL_AND_FATE)
    frames = run.kept.unique("group", keep="first").filter(pl.len().over("scene") > 1)
    title = pl.format("A scene of {} frames, kept together", pl.len())
    yield from strips_of(frames, "scene", title, STRIPS // 2, LABEL_AND_FATE)


def conflicts(run: Run) -> Iterator[Block]:
    files = run.files.join(run.audit_table("conflicts"), on="path", how="semi")
    yield Text(f"Photographs that sit under several labels: {files['group'].n_unique():,}.")
    title = pl.format("Under {} labels", pl.n_unique("label"))
    yield from strips_of(files, "group", title, STRIPS, pl.col("label"))
    for heading, name in (
        ("Labels that share photographs", "label_pairs"),
        ("Suggested merges, from no held-out image", "merge_suggestions"),
    ):
        yield from table(heading, run.audit_table(name), f"data/audit_tables/{name}.csv")


def leaks(run: Run) -> Iterator[Block]:
    audit, leaked = run.project.read_metrics("audit"), run.audit_table("leaks")
    yield Text(
        "A second, wider search compares val and test with train, and ignores the first search and "
        "the labels."
    )
    counts = pl.DataFrame([{"images of": fate, **kinds} for fate, kinds in audit["leaks"].items()])
    yield from table("Images that are also in train, by kind of leak", counts)
    worst = leaked.sort(pl.col("kind") == "scene", "fate", "test_path").head(STRIPS)
    if note := sampled(
        len(worst), len(leaked), "copies first. All are in data/audit_tables/leaks.csv"
    ):
        yield Text(note, "note")
    for row in worst.iter_rows(named=True):
        pair = run.files.filter(pl.col("path").is_in([row["test_path"], row["train_path"]]))
        yield Strip(
            f"A {row['kind']} across {row['fate']} and train",
            tiles(pair, LABEL_AND_FATE),
            row["evidence"],
        )


def user_groups(run: Run) -> Iterator[Block]:
    if audit := run.project.read_metrics("audit").get("user_groups"):
        yield Text(
            "You named groups of related images, such as those of one patient. Each lies in one "
            "split, with the copies and scenes that it touches. Folds, intervals and tests take "
            "each as a whole."
        )
        yield from map(Text, describe_user_groups(audit, run.files))
        yield from table("Your groups, largest first", run.audit_table("user_groups"), TABLE)


def _what_cleansing_did(metrics: dict[str, Any]) -> str:
    share = metrics["expected_wrong"]
    said = f"The classifiers expect {share:.1%} of the training labels to be wrong."
    if rule := metrics["rule"]:
        said += (
            f" Cleansing removes {metrics['removed']:,} of {metrics['images']:,} images: those "
            f"with a doubt of {rule['least_doubt']:g} or more that fail the vote `{rule['vote']}` "
            f"at a margin of {rule['threshold']:g}."
        )
    else:
        said += " On val, keeping every image did better, so none is removed."
    if "wrong_in_val" in metrics:  # An earlier Rennet did not count these.
        said += (
            f" About {metrics['wrong_in_kept']:,.0f} wrong labels remain in train, and "
            f"{metrics['wrong_in_val']:,.0f} in the {metrics['val_images']:,} images of val."
        )
    return said


def cleansing(run: Run) -> Iterator[Block]:
    metrics = run.project.read_metrics("cleanse")
    if not metrics["ran"]:
        yield Text(
            f"Cleansing kept every image: it can't judge the labels, since {metrics['obstacle']}."
            if "obstacle" in metrics
            else "Cleansing is off. To run it, add cleansed to probe.arms."
        )
        return
    yield Text(_what_cleansing_did(metrics))
    assessed = run.project.read(CLEANSE).sort(-pl.col("doubt"), "path")
    removed = assessed.filter(keep=False)
    doubted = (
        removed if len(removed) else assessed.filter(pl.col("preferred") != pl.col("canonical"))
    )
    shown = [
        Tile(
            row["md5"], f"{row['label']} → {row['preferred']}", f"{row['path']}: {row['doubt']:.0%}"
        )
        for row in doubted.head(CLEANSED).iter_rows(named=True)
    ]
    title = "Removed" if len(removed) else "Doubted, but kept"
    if shown:
        caption = "each image's label → the label that the classifiers prefer"
        note = sampled(len(shown), len(doubted), "the most doubted first")
        yield Strip(f"{title}: {caption}", shown, note)
    yield from table("Classes that can't be told apart", run.project.read(LOOK_ALIKES), LOOK_ALIKES)
    yield Text(
        "Other ways to cleanse are scored below with two fast classifiers. A linear probe "
        "tolerates many wrong labels, while a nearest-neighbour classifier repeats every one. "
        "Choose a way by its score on val, never on test."
    )
    curve = run.result_table("share_kept").unpivot(
        ["probe_test", "neighbour_test"], index=["removed", "share_kept"]
    )
    curve = curve.select(
        pl.format("{}, removing {}", pl.col("variable").str.strip_suffix("_test"), "removed").alias(
            "line"
        ),
        (100 * pl.col("share_kept")).alias("% of train kept"),
        (100 * pl.col("value")).alias("test top-1, %"),
    )
    yield from charts.lines(
        "Accuracy against the share kept", curve, "% of train kept", "test top-1, %", "line"
    )
    yield from table(
        "Each criterion alone and both, under one classifier and several",
        run.result_table("criteria"),
        "data/result_tables/criteria.csv",
        60,
    )
