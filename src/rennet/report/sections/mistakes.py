"""The report's sections on where the cross-validated probe fails. They show no test image."""

from collections.abc import Iterator

import polars as pl

from rennet.project.paths import CV_PREDICTIONS, MISTAKE_TABLES
from rennet.report.page import charts
from rennet.report.page.blocks import Block, Sets, Strip, Text, sampled
from rennet.report.page.pictures import ROW, percent, ranked_strip, shuffled, tiles
from rennet.report.page.tables import table
from rennet.report.run import Run
from rennet.report.terms import setting_name

BY_CLASS, CONFUSIONS, CONFIDENT, GAINS = (
    f"{MISTAKE_TABLES}/{name}.csv"
    for name in ("by_class", "confusions", "confident_mistakes", "gains_by_class")
)
CLASSES, WEAKEST, PAIRS, GAINERS = 40, 3, 6, 10
PREDICTED = pl.format("→ {}, {}", "predicted", percent("probability"))


def by_class(run: Run) -> Iterator[Block]:
    metrics = run.project.read_metrics("mistakes")
    if metrics["why_not"]:
        yield Text(f"There are none, since nothing was cross-validated. {metrics['why_not']}")
        return
    yield Text(
        f"Cross-validated, the model ({setting_name('probe', metrics['space'])}) gets "
        f"{metrics['mistakes']:,} of {metrics['images']:,} train and val images wrong. This "
        "section and the next three use no test image, so acting on them can't bias the test."
    )
    classes, mistakes = run.mistake_table("by_class"), run.mistake_table("confident_mistakes")
    instead = pl.format("{} ({})", "confused_with", "confused_images")
    yield from table(
        "Weakest first",
        classes.select("label", "images", instead.alias("most taken for"), pl.col("^top1.*$")),
        BY_CLASS,
        note="The order of classes whose intervals overlap may be chance.",
        headings={"label": "class"},
        bars="top1",
        most=CLASSES,
    )
    weakest = classes.filter(pl.col("right") < pl.col("images")).head(WEAKEST)
    for label, images, right in weakest["label", "images", "right"].iter_rows():
        title = f"{label}: {images - right:,} of {images:,} wrong, the most confident first"
        yield ranked_strip(title, mistakes.filter(label=label), CONFIDENT, PREDICTED, most=ROW)


def confused_pairs(run: Run) -> Iterator[Block]:
    if (confusions := run.mistake_table("confusions")).is_empty():
        return
    # Each pair once, in the direction that has more mistakes.
    both = pl.col("images") + pl.col("reverse")
    pairs = confusions.sort(both, "images", descending=True, maintain_order=True)
    ends = "label", "predicted"
    pairs = pairs.filter(
        pl.struct(a=pl.min_horizontal(ends), b=pl.max_horizontal(ends)).is_first_distinct()
    )
    note = sampled("The most confused", min(PAIRS, len(pairs)), len(pairs), CONFUSIONS)
    yield Text(
        "Each row has a pair's most confident mistakes, beside random images of each class that "
        f"the probe gets right. If the two classes look the same, merge them. {note}"
    )
    mistakes = run.mistake_table("confident_mistakes")
    right = shuffled(_cross_validated(run).join(mistakes, on="path", how="anti"))
    for label, other, count, reverse in pairs[*ends, "images", "reverse"].head(PAIRS).iter_rows():
        wrong = mistakes.filter(pl.col("label").is_in([label, other]))
        wrong = wrong.filter(pl.col("predicted").is_in([label, other])).head(ROW // 2)
        boxes = [Strip("Mistakes", tiles(wrong, "label", PREDICTED))]
        for name in (label, other):
            if len(examples := right.filter(target=name).head(ROW // 4)):
                boxes.append(Strip("Classified rightly", tiles(examples, "target")))
        yield Sets(f"{label} → {other}: {count:,}, and {reverse:,} the other way", boxes)


def _cross_validated(run: Run) -> pl.DataFrame:
    """The images that were scored, with the class that the mistakes give each as its `target`."""
    scored = run.project.read(CV_PREDICTIONS).select("path")
    images = run.images.join(scored, on="path", how="semi", maintain_order="left")
    if run.project.read_metrics("mistakes")["space"] == "raw":
        return images.with_columns(target="label")
    return images.with_columns(target=run.canonical)


def confident_mistakes(run: Run) -> Iterator[Block]:
    if len(mistakes := run.mistake_table("confident_mistakes")):
        yield Text("Where the probe is sure and wrong, check the label first.")
        title = "Each image's label → the probe's class, and its probability"
        yield ranked_strip(title, mistakes, CONFIDENT, "label", PREDICTED, most=3 * ROW)


def learning_curve(run: Run) -> Iterator[Block]:
    if not (more := run.project.read_metrics("mistakes")["more_images"]):
        return
    yield Text(more["sentence"])
    if len(curve := run.mistake_table("learning_curve")) < 2:
        return
    x, y = "training images", "cross-validated top-1, %"
    curve = curve.select(
        pl.col("training_images").alias(x),
        (100 * pl.col("top1")).alias(y),
        low=100 * pl.col("top1_low"),
        high=100 * pl.col("top1_high"),
    )
    yield from charts.lines("The learning curve", curve, x, y, note="With its 95% interval.")
    gains = run.mistake_table("gains_by_class")
    yield from table(
        "What the last doubling of the training images gave each class",
        gains.drop("top1_half", "top1"),
        GAINS,
        note="A gain is clear only if it holds after correcting for the number of classes.",
        headings={"label": "class", "gain": "gain, points"},
        most=GAINERS,
    )
