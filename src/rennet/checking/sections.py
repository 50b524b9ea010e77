"""The report of `rennet check`, made of the project report's blocks."""

from collections.abc import Iterator

import polars as pl

from rennet.checking.findings import Findings
from rennet.checking.summary import LEAKS, WHY, Summary, describe_shortcut
from rennet.images.checks import describe_flag
from rennet.project.locations import Url
from rennet.report.blocks import (
    PICTURES,
    Block,
    Strip,
    Text,
    Tile,
    random_strip,
    sampled,
    table,
    tiles,
)
from rennet.report.page import render_page

# How many images a ranking shows, and how many sets of copies a section does.
RANKED, SETS = 6 * PICTURES, 60
# A label with less doubt is not worth a look.
LEAST_DOUBT = 0.01
SOURCE = "the CSV of --out"
FATE = pl.coalesce(pl.format("drop: {}", "reason"), pl.lit("keep"))
# The label, unless the path shows it.
LABEL = pl.when(~pl.col("path").str.contains(pl.col("label") + "/", literal=True)).then("label")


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


def _named(images: pl.DataFrame, *lines: pl.Expr) -> list[Tile]:
    return tiles(images, _caption(*lines))


def _caption(*lines: pl.Expr) -> pl.Expr:
    """Lines of text, and then the file's path."""
    return pl.concat_str(*lines, "path", separator="\n", ignore_nulls=True)


def _percent(score: str) -> pl.Expr:
    return pl.format("{}%", (100 * pl.col(score)).round().cast(pl.Int64))


def _ranking(title: str, images: pl.DataFrame, score: str, *lines: pl.Expr) -> Strip:
    """The photographs with the highest `score`, each once."""
    ranked = images.drop_nulls(score).sort(-pl.col(score), ~pl.col("keep"), "path")
    ranked = ranked.filter(pl.col("reason").ne_missing("duplicate"))
    ranked = ranked.unique("group", keep="first", maintain_order=True)
    shown = ranked.head(RANKED)
    return Strip(title, _named(shown, *lines), sampled(len(shown), len(ranked), "highest first"))


def _summary(summary: Summary) -> Iterator[Block]:
    yield Text(summary.headline, "verdict")
    for heading, lines in summary.lists.items():
        yield Text(heading, "heading")
        yield from (Text(line, "item") for line in lines)
    yield Text(f"Next: {summary.step}")
    if summary.commands:
        yield Text("\n".join(summary.commands), "code")


def _off_topic(images: pl.DataFrame) -> Iterator[Block]:
    dropped = len(images.filter(reason="off_topic"))
    yield Text(f"{dropped:,} of {len(images):,} images are clearly foreign to the archive.")
    line = pl.format("{}, {}", _percent("off_topic"), FATE)
    yield _ranking("Most off topic", images, "off_topic", line, LABEL)


def _wrong_labels(images: pl.DataFrame) -> Iterator[Block]:
    judged = images.filter(pl.col("keep") | (pl.col("reason") == "wrong_label")).drop_nulls("doubt")
    line = pl.format("{}, {}", _percent("doubt"), FATE)
    change = pl.coalesce(pl.format("{} → {}", "label", "suggested"), LABEL)
    split = pl.col("split").fill_null("train")
    for name in ("train", "val", "test"):
        if len(own := judged.filter(split == name)):
            wrong = len(own.filter(pl.coalesce("reason", "spared") == "wrong_label"))
            where = f" in {name}" if judged["split"].is_not_null().any() else ""
            title = f"Most doubted{where}"
            yield Text(f"Labels{where} that are probably wrong: {wrong:,} of {len(own):,}.")
            yield _ranking(title, own.filter(pl.col("doubt") >= LEAST_DOUBT), "doubt", line, change)


def _sets(members: pl.DataFrame, title: pl.Expr, line: pl.Expr) -> Iterator[Block]:
    """A strip for each of the largest values of `set`, with its kept images first."""
    sets = members.group_by("set").agg(size=pl.len(), title=title)
    sets = sets.sort("size", "set", descending=[True, False])
    if note := sampled(min(SETS, len(sets)), len(sets), f"the largest. All are in {SOURCE}"):
        yield Text(note, "note")
    for name, size, heading in sets.head(SETS).iter_rows():
        shown = members.filter(set=name).sort(~pl.col("keep"), "path").head(PICTURES)
        yield Strip(heading, _named(shown, line), sampled(len(shown), size, "kept ones first"))


def _conflicts(images: pl.DataFrame) -> Iterator[Block]:
    disputed = pl.col("reason").is_in(["label_conflict", "placeholder"]).any().over("group")
    members = images.filter(disputed, pl.col("reason").ne_missing("duplicate"))
    title = pl.format("In {} classes", pl.n_unique("class"))
    doubt = pl.format("doubt {}", _percent("doubt"))
    line = pl.concat_str(FATE, LABEL, doubt, separator="\n", ignore_nulls=True)
    yield from _sets(members.with_columns(set="group"), title, line)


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
            yield Text(f"Val and test images that {words}: {count:,}", "heading")
            own = images.with_columns(pl.when(leak=kind).then("leaks_from"))
            title = pl.lit("One photograph" if kind == "copy" else f"One {kind}")
            yield from _sets(_pairs(own, "leaks_from"), title, line)


def _copies(images: pl.DataFrame) -> Iterator[Block]:
    if count := len(images.filter(reason="duplicate")):
        yield Text(f"{count:,} of {len(images):,} images are dropped because {WHY['duplicate']}.")
    copies = images.with_columns(better=pl.when(reason="duplicate").then("detail"))
    line = pl.format("{}\n{} × {}", FATE, "width", "height")
    yield from _sets(_pairs(copies, "better"), pl.format("{} copies", pl.len()), line)


def _shortcuts(findings: Findings) -> Iterator[Block]:
    if findings.shortcuts == []:
        yield Text("Neither size, aspect, brightness, format nor sharpness predicts the class.")
    for shortcut in findings.shortcuts or []:
        yield Text(describe_shortcut(shortcut))
        title = f"Classes that {shortcut.trait} predicts"
        yield from table(title, shortcut.classes, most=len(shortcut.classes))


def _quality(images: pl.DataFrame) -> Iterator[Block]:
    flagged = images.with_columns(pl.col("flags").str.split(" ")).explode("flags")
    for files in flagged.drop_nulls("flags").sort("flags").partition_by("flags"):
        flag = files["flags"][0]
        title = f"{len(files):,} of {len(images):,} flagged {flag}: {describe_flag(flag)}"
        yield random_strip(title, files, 2 * PICTURES, _caption(FATE))


def _other_files(findings: Findings) -> Iterator[Block]:
    unchecked = findings.table.filter(pl.col("group").is_null())
    unchecked = unchecked.sort(pl.col("status") != "unreadable", "reason", "path")
    yield from table("Files that were not checked", unchecked["path", "reason", "detail"], SOURCE)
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
