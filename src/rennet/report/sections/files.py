"""The report's sections on which files were kept: the funnel, the filter, and the classes."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from rennet.images.checks import describe_flag
from rennet.project.fates import KEPT, SPLITS
from rennet.project.paths import AUDIT_TABLES, FILTERED, FLAGGED, LEDGER
from rennet.report.facts import Json
from rennet.report.page import charts
from rennet.report.page.blocks import Block, Sets, Strip, Text, sampled
from rennet.report.page.pictures import (
    LABEL,
    ROW,
    SIZE,
    paired,
    percent,
    random_strip,
    ranked_strip,
    shuffled,
)
from rennet.report.page.tables import table
from rennet.report.reasons import REASONS
from rennet.report.run import Run
from rennet.report.sections.copies import FATE
from rennet.split.units import has_user_groups


def funnel(run: Run) -> Iterator[Block]:
    """Example files for each reason to drop one, and for each split."""
    total = len(run.files)
    yield Text(f"The archive has {total:,} files, and {run.kept:,} are in the data set.")
    dropped = run.files.filter(fate="dropped").partition_by("reason", as_dict=True)
    for reason, why in REASONS.items():
        if (files := dropped.get((reason,))) is not None:
            shown = _dropped(f"{len(files):,} dropped: {reason.replace('_', ' ')}", files, run)
            yield replace(shown, note=f"Because {why}. {shown.note}", share=len(files) / total)
    for fate in SPLITS:
        files = run.images.filter(fate=fate)
        strip = random_strip(f"{len(files):,} {fate}", files, LEDGER, LABEL)
        yield replace(strip, share=len(files) / total)


def _dropped(title: str, files: pl.DataFrame, run: Run) -> Strip | Sets:
    """Some files of one reason. If their `detail` is a path, each stands beside that file."""
    others = run.files.select(detail="path", other="path", tested=pl.col("fate") == "test")
    pairs = shuffled(files.join(others, on="detail"))
    if len(pairs) < len(files):
        return random_strip(title, files, LEDGER, LABEL)
    if not pairs["tested"].all():  # If all are, as in a leak, the test images are the finding.
        pairs = pairs.filter(tested=False)
    sets = paired(title, pairs, run.files, LEDGER, FATE, SIZE, most=ROW // 2)
    return replace(sets, note=sampled("A random", len(sets.sets), len(files), LEDGER))


def off_topic(run: Run) -> Iterator[Block]:
    """The images on both sides of the threshold, where a mistake is likeliest."""
    ranked = run.files.drop_nulls("off_topic").sort("off_topic", "md5", "path")
    ranked = ranked.unique("md5", keep="first", maintain_order=True)
    yield Text(
        f"{run.dropped('off_topic'):,} of {run.files['off_topic'].count():,} images were dropped "
        f"as foreign to the archive, and {run.split['suspects']:,} that are kept may be."
    )
    lines = pl.format("score {}", percent("off_topic")), LABEL
    dropped, kept = ranked.filter(reason="off_topic"), ranked.filter(KEPT).reverse()
    yield ranked_strip("Dropped, the least foreign first", dropped, FILTERED, *lines)
    yield ranked_strip("Kept, the most foreign first", kept, FILTERED, *lines)


def the_filter(run: Run) -> Iterator[Block]:
    """The filter's accuracy and scores, and example images for each quality flag."""
    scored = run.files.drop_nulls("score").unique("md5", keep="first").sort("score", "md5")
    if scored.is_empty():
        yield Text(
            "The filter is off. Give it prompts in params.yaml, or labels in `rennet review`."
        )
    else:
        yield from _filter_scores(run, scored)
    flagged = run.files.explode("flags").drop_nulls("flags").sort("flags")
    for files in flagged.partition_by("flags"):
        flag = files["flags"][0]
        strip = random_strip(f"{len(files):,} flagged {flag}", files, FLAGGED, LABEL)
        yield replace(strip, note=f"Flagged because {describe_flag(flag)}. {strip.note}")


def _filter_scores(run: Run, scored: pl.DataFrame) -> Iterator[Block]:
    metrics, threshold = run.project.read_metrics("filter"), run.project.params.filter.threshold
    sources = ["your prompts"] if metrics["prompted"] else []
    sources += [f"{metrics['labels']:,} labels"] if metrics["labels"] else []
    kept = f"{metrics['kept']:,} of {metrics['images']:,} images"
    yield Text(f"From {' and '.join(sources)}, the filter keeps {kept}.")
    title = "How well it does on labels that it did not see, with 95% intervals"
    yield from table(title, _estimates(metrics, run))
    counts = run.audit_table("filter_scores")
    yield from charts.histogram("Scores", counts, "score", "images", {"threshold": threshold})
    lines = pl.format("score {}", percent("score")), LABEL
    yield ranked_strip("Lowest scores", scored, FILTERED, *lines, most=ROW)
    band = scored.filter((pl.col("score") - threshold).abs() <= 0.1)
    title = f"{len(band):,} within 10 points of the threshold"
    yield random_strip(title, band, FILTERED, *lines, most=2 * ROW)
    yield ranked_strip("Highest scores", scored.reverse(), FILTERED, *lines, most=ROW)


def _estimates(metrics: Json, run: Run) -> pl.DataFrame:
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
    yield Text(
        f"There are {len(sizes):,} raw classes, of {min(sizes['images']):,} to "
        f"{max(sizes['images']):,} images. Those that show a single scene, and so can't be "
        f"tested: {len(sizes.filter(scenes=1)):,}."
    )
    yield from table("Fewest scenes first", sizes, f"{AUDIT_TABLES}/scenes.csv", most=20)
