"""The report of `rennet check`, made of the project report's blocks."""

from collections.abc import Iterator

import polars as pl

from rennet.checking.findings import Findings
from rennet.checking.summary import LEAKS, WHY, Summary, describe_shortcut
from rennet.images.checks import describe_flag
from rennet.project.locations import Url
from rennet.report.page.blocks import Banner, Block, Item, Items, Panels, Sets, Strip, Text
from rennet.report.page.layout import render_page
from rennet.report.page.pictures import (
    LABEL,
    ROW,
    SIZE,
    largest_sets,
    percent,
    random_strip,
    ranked_strip,
)
from rennet.report.page.tables import table

# How many images a ranking shows, and how many sets of copies a section does.
RANKED, SETS = 6 * ROW, 32
# A label with less doubt is not worth a look.
LEAST_DOUBT = 0.01
SOURCE = "the CSV of --out"
FATE = pl.coalesce(
    pl.format("drop: {}", pl.col("reason").str.replace_all("_", " ")), pl.lit("keep")
)


def render_check(findings: Findings, summary: Summary) -> str:
    images, opened = findings.images, findings.opened
    sections = {
        "Summary": _summary(summary),
        "Off topic": _off_topic(images),
        "Wrong labels": [] if findings.blind else _wrong_labels(images),
        "Label conflicts": _conflicts(images),
        "Leaks": _leaks(images),
        "Copies": _copies(images),
        "Shortcuts": _shortcuts(findings),
        "Quality": _quality(images),
        "Other files": _other_files(findings),
        "Classes": _classes(images),
    }
    name = (opened.location if isinstance(opened.location, Url) else opened.location.resolve()).name
    return render_page(name, sections, lambda md5s: [opened.sources[md5] for md5 in md5s])


def _ranking(title: str, images: pl.DataFrame, score: str, *lines: pl.Expr) -> Strip:
    """The photographs with the highest `score`, each once."""
    ranked = images.drop_nulls(score).sort(-pl.col(score), ~pl.col("keep"), "path")
    ranked = ranked.filter(pl.col("reason").ne_missing("duplicate"))
    ranked = ranked.unique("group", keep="first", maintain_order=True)
    return ranked_strip(title, ranked, SOURCE, *lines, most=RANKED)


def _summary(summary: Summary) -> Iterator[Block]:
    yield Banner(summary.headline, f"Next: {summary.step}")
    if summary.commands:
        yield Text("\n".join(summary.commands), "code")
    lists = summary.lists.items()
    yield Panels({heading: [Items(list(map(Item, lines)))] for heading, lines in lists})


def _off_topic(images: pl.DataFrame) -> Iterator[Block]:
    dropped = len(images.filter(reason="off_topic"))
    yield Text(f"{dropped:,} of {len(images):,} images are clearly foreign to the archive.")
    line = pl.format("{}, {}", percent("off_topic"), FATE)
    yield _ranking("Most off topic", images, "off_topic", line, LABEL)


def _wrong_labels(images: pl.DataFrame) -> Iterator[Block]:
    judged = images.filter(pl.col("keep") | (pl.col("reason") == "wrong_label")).drop_nulls("doubt")
    line = pl.format("doubt {}, {}", percent("doubt"), FATE)
    lines = line, pl.col("label"), pl.format("→ {}", "suggested")
    split = pl.col("split").fill_null("train")
    for name in ("train", "val", "test"):
        if len(own := judged.filter(split == name)):
            wrong = len(own.filter(pl.coalesce("reason", "spared") == "wrong_label"))
            where = f" in {name}" if judged["split"].is_not_null().any() else ""
            title = f"Most doubted{where}"
            yield Text(f"Labels{where} that are probably wrong: {wrong:,} of {len(own):,}.")
            yield _ranking(title, own.filter(pl.col("doubt") >= LEAST_DOUBT), "doubt", *lines)


def _sets(members: pl.DataFrame, heading: pl.Expr, *lines: pl.Expr, title: str = "") -> Sets:
    return largest_sets(title, members, heading, SOURCE, *lines, most=SETS)


def _conflicts(images: pl.DataFrame) -> Iterator[Block]:
    disputed = pl.col("reason").is_in(["label_conflict", "placeholder"]).any().over("group")
    members = images.filter(disputed, pl.col("reason").ne_missing("duplicate"))
    title = pl.format("In {} classes", pl.n_unique("class"))
    doubt = pl.format("doubt {}", percent("doubt"))
    yield _sets(members.with_columns(set="group"), title, FATE, LABEL, doubt)


def _pairs(images: pl.DataFrame, other: str) -> pl.DataFrame:
    """The images that name another in the column `other`, and those, with its path as `set`."""
    named = images.join(images.select(path=other).drop_nulls(), on="path", how="semi")
    return pl.concat(
        [named.with_columns(set="path"), images.drop_nulls(other).with_columns(set=other)]
    )


def _leaks(images: pl.DataFrame) -> Iterator[Block]:
    line = pl.format("{}, {}", pl.col("split").fill_null("train"), FATE)
    for kind, words in LEAKS.items():
        if count := len(images.filter(leak=kind)):
            title = f"Val and test images that {words}: {count:,}"
            own = images.with_columns(pl.when(leak=kind).then("leaks_from"))
            heading = pl.lit("One photograph" if kind == "copy" else f"One {kind}")
            yield _sets(_pairs(own, "leaks_from"), heading, line, title=title)


def _copies(images: pl.DataFrame) -> Iterator[Block]:
    if count := len(images.filter(reason="duplicate")):
        yield Text(f"{count:,} of {len(images):,} images are dropped because {WHY['duplicate']}.")
    copies = images.with_columns(better=pl.when(reason="duplicate").then("detail"))
    yield _sets(_pairs(copies, "better"), pl.format("{} copies", pl.len()), FATE, SIZE)


def _shortcuts(findings: Findings) -> Iterator[Block]:
    if findings.shortcuts == []:
        yield Text("Neither size, aspect, brightness, format nor sharpness predicts the class.")
    for shortcut in findings.shortcuts or []:
        yield Text(describe_shortcut(shortcut))
        title = f"Classes that {shortcut.trait} predicts"
        yield from table(title, shortcut.classes)


def _quality(images: pl.DataFrame) -> Iterator[Block]:
    flagged = images.with_columns(pl.col("flags").str.split(" ")).explode("flags")
    for files in flagged.drop_nulls("flags").sort("flags").partition_by("flags"):
        flag = files["flags"][0]
        title = f"{len(files):,} of {len(images):,} flagged {flag}: {describe_flag(flag)}"
        yield random_strip(title, files, SOURCE, FATE, most=2 * ROW)


def _other_files(findings: Findings) -> Iterator[Block]:
    unchecked = findings.table.filter(pl.col("group").is_null())
    unchecked = unchecked.sort(pl.col("status") != "unreadable", "reason", "path")
    unchecked = unchecked.select("path", pl.col("reason").replace(WHY).alias("because"), "detail")
    yield from table("Files that were not checked", unchecked, SOURCE)
    rows = findings.opened.unmatched
    yield from table("Rows that name no single file", rows, "a project's data/unmatched_rows.csv")


def _classes(images: pl.DataFrame) -> Iterator[Block]:
    reasons = images["reason"].drop_nulls().unique().sort()
    counts = (
        images.drop_nulls("label")
        .group_by("label")
        .agg(
            pl.len().alias("images"),
            pl.sum("keep").alias("kept"),
            *((pl.col("reason") == reason).sum().alias(reason) for reason in reasons),
        )
    )
    by_loss = counts.sort(pl.col("kept") / pl.col("images"), "label")
    yield from table("Labels that lose most first", by_loss, SOURCE, most=100)
