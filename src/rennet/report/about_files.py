"""The report's sections on which files were kept: the funnel, the filter, and the classes."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from rennet.images.checks import describe_flag
from rennet.project.fates import KEPT, SPLITS
from rennet.project.paths import OFF_TOPIC
from rennet.report import charts
from rennet.report.blocks import PICTURES, Block, Strip, Text, random_strip, table, tiles
from rennet.report.reasons import REASONS
from rennet.report.run import Run
from rennet.split.units import has_user_groups

FILE_NAME = pl.col("path").str.extract(r"([^/]*)$")


def funnel(run: Run) -> Iterator[Block]:
    """Example files for each reason to drop one, and for each split."""
    total = len(run.files)
    yield Text(f"The archive has {total:,} files, and {len(run.kept):,} are in the data set.")
    dropped = run.files.filter(fate="dropped").partition_by("reason", as_dict=True)
    parts = {f"dropped: {reason}": dropped[reason,] for reason in REASONS if (reason,) in dropped}
    parts |= {fate: run.kept.filter(fate=fate) for fate in SPLITS}
    for name, files in parts.items():
        caption = (
            pl.when(pl.col("md5").is_null())
            .then(FILE_NAME)
            .otherwise(pl.coalesce("label", FILE_NAME))
        )
        strip = random_strip(f"{len(files):,} {name}", files, PICTURES, caption)
        why = f"Because {REASONS[files['reason'][0]]}. " if name.startswith("dropped") else ""
        yield replace(strip, note=why + strip.note, share=len(files) / total)


def off_topic(run: Run) -> Iterator[Block]:
    """The images on both sides of the threshold, where a mistake is likeliest."""
    ranked = run.files.drop_nulls("off_topic").sort("off_topic", "md5", "path")
    ranked = ranked.unique("md5", keep="first", maintain_order=True)
    yield Text(
        f"{len(run.files.filter(reason='off_topic')):,} of {run.files['off_topic'].count():,} "
        f"images left as foreign to the archive. Every score is in {OFF_TOPIC}."
    )
    caption = pl.format("{}%: {}", (100 * pl.col("off_topic")).round().cast(pl.Int64), "label")
    dropped, kept = ranked.filter(reason="off_topic"), ranked.filter(KEPT).reverse()
    yield Strip("The least foreign that left", tiles(dropped.head(2 * PICTURES), caption))
    yield Strip("The most foreign that stayed", tiles(kept.head(2 * PICTURES), caption))


def the_filter(run: Run) -> Iterator[Block]:
    """The filter's accuracy and scores, and example images for each quality flag."""
    metrics, threshold = run.project.read_metrics("filter"), run.project.params.filter.threshold
    scored = run.files.drop_nulls("score").unique("md5", keep="first").sort("score", "md5")
    if scored.is_empty():
        yield Text(
            "The filter is off. Give it prompts in params.yaml, or labels in `rennet review`."
        )
    else:
        sources = []
        if metrics["prompted"]:
            sources.append("your prompts")
        if metrics["labels"]:
            sources.append(f"{metrics['labels']:,} labels")
        kept = f"{metrics['kept']:,} of {metrics['images']:,} images"
        yield Text(f"From {' and '.join(sources)}, it keeps {kept}.")
        yield from table("How well it does on labels that it did not see", _estimates(metrics, run))
        counts = run.audit_table("filter_scores")
        yield from charts.histogram("Scores", counts, "score", "images", {"threshold": threshold})
        score = pl.format("{}%: {}", (100 * pl.col("score")).round().cast(pl.Int64), "label")
        yield Strip("Lowest scores", tiles(scored.head(PICTURES), score))
        band = scored.filter((pl.col("score") - threshold).abs() <= 0.1)
        yield random_strip(f"{len(band):,} within 0.1 of the threshold", band, 2 * PICTURES, score)
        yield Strip("Highest scores", tiles(scored.tail(PICTURES).reverse(), score))
    flagged = run.files.explode("flags").drop_nulls("flags").sort("flags")
    for files in flagged.partition_by("flags"):
        flag = files["flags"][0]
        strip = random_strip(f"{len(files):,} flagged {flag}", files, PICTURES)
        yield replace(strip, note=f"Flagged because {describe_flag(flag)}. {strip.note}")


def _estimates(metrics: dict[str, Any], run: Run) -> pl.DataFrame:
    def shown(rate: dict[str, float | None]) -> str:
        known = rate["value"] is not None
        return f"{rate['value']:.1%} [{rate['low']:.1%}, {rate['high']:.1%}]" if known else ""

    whole = "your groups" if has_user_groups(run.files) else "folder"
    names = {"out_of_fold": "out of fold", "nested": f"nested, by {whole}"}
    return pl.DataFrame(
        {"estimate": name} | {rate: shown(metrics[key][rate]) for rate in ("precision", "recall")}
        for key, name in names.items()
        if metrics[key]
    )


def classes(run: Run) -> Iterator[Block]:
    """How many images and scenes each raw class has."""
    sizes = run.audit_table("scenes")
    ranked = sizes.sort("images", "scenes", descending=True)
    ranked = ranked.with_row_index("class, by size", offset=1)
    yield Text(
        f"There are {len(sizes):,} raw classes, of {min(sizes['images']):,} to "
        f"{max(sizes['images']):,} images. Those that show a single scene, and so can't be "
        f"tested: {len(sizes.filter(scenes=1)):,}."
    )
    counts = ranked.unpivot(["images", "scenes"], index="class, by size", value_name="count")
    yield from charts.lines("Class sizes", counts, "class, by size", "count", "variable")
    yield from table("Classes, fewest scenes first", sizes, "data/audit_tables/scenes.csv")
    yield from table("The archive at each step", run.audit_table("table1"))
