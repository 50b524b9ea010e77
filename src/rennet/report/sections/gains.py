"""The report's sections on accuracy: where it came from, the merges, and the user's decisions."""

from collections.abc import Iterator

import polars as pl

from rennet.project.paths import DECOMPOSITION, LEDGER
from rennet.report.accuracies import (
    accuracy_table,
    cross_validated_verdict,
    settings_table,
    steps_table,
)
from rennet.report.answer import answer_for
from rennet.report.page import charts
from rennet.report.page.blocks import Block, Strip, Text, sampled
from rennet.report.page.pictures import ROW, outside_test, tiles
from rennet.report.page.tables import table
from rennet.report.run import Run
from rennet.report.terms import NULLS

MERGED = 8
STEPS = {
    "definitional": "scoring the same model in the merged labels",
    "residual": "retraining on them",
    "total": "both",
}
KINDS = {"alias": "names for one thing", "coarsening": "kinds of one thing"}


def accuracy(run: Run) -> Iterator[Block]:
    project, model = run.project, run.model
    if project.params.probe.arms:
        encoders = " and ".join([project.params.embed.model, *project.params.probe.more_encoders])
        yield Text(f"The probe is a linear classifier on frozen features from {encoders}.")
    yield from table("", accuracy_table(project, model, answer_for(run).space))
    note = "Each step's gain is in points, with its 95% interval."
    yield from table("The breakdown", steps_table(project, model), note=note)
    if verdict := run.analysis.get("verdict"):
        yield Text(verdict)
    if folded := cross_validated_verdict(project):
        yield Text(folded)
    if run.analysis.get("merged_classes") or len(project.read_metrics("evaluation")) > 1:
        yield from table(
            "Every model on the test set",
            settings_table(project),
            note="Merged labels are an easier task than raw ones, so compare within one setting.",
            bars="top1",
        )


def decisions(run: Run) -> Iterator[Block]:
    influence = run.project.read_metrics("split")["decisions"]
    if not any(influence["made"].values()):
        yield Text("There are none yet. `rennet review` is the quickest way to make some.")
        return
    yield Text(
        f"Decisions that change the test set: {sum(influence['changing_test'].values()):,}. "
        "Against a run with no decisions, it gains "
        f"{influence['test_images_added']:,} images and loses "
        f"{influence['test_images_removed']:,}. A decision on the filter or on copies is counted "
        "if any test image of its class changed, since it can change what the filter learns and "
        "how the rest of its class is drawn. Pins hold in both runs. Accuracies on two different "
        "test sets are not comparable."
    )
    rows = [
        (kind, count, influence["changing_test"][kind]) for kind, count in influence["made"].items()
    ]
    yield from table(
        "By kind", pl.DataFrame(rows, ["about", "made", "changing_the_test_set"], orient="row")
    )


def merges(run: Run) -> Iterator[Block]:
    if not (merged := run.analysis.get("merged_classes")):
        return
    gains, tested = run.analysis["gains"], run.analysis["images"]
    rows = pl.DataFrame(
        {"step": step, "gain": gains[name]["value"]}
        | {key: gains[name][key] for key in ("low", "high", "won", "lost", "clear")}
        for name, step in STEPS.items()
        if name in gains
    )
    note = f"Won and lost count the test images, of {tested:,}, that turn right and wrong. "
    note += "A gain that is not clear may be chance."
    yield from table("", rows, note=note, headings={"gain": "gain, points"})
    shown = merged[:MERGED]
    yield Text(
        "Each class counts the test images that its merge puts right, less those that it puts "
        "wrong. The counts describe this test set alone, and need not add up. "
        + sampled("The first", len(shown), len(merged), DECOMPOSITION),
        "note",
    )
    images = outside_test(run.images).with_columns(canonical=run.canonical)
    images = images.sort("label", "md5", "path").with_columns(
        turn=pl.int_range(pl.len()).over("label")
    )
    for merge in shown:
        members = images.filter(canonical=merge["canonical"]).sort("turn", "label")
        unconfirmed = ", merged by name and not confirmed" if merge["origin"] == "rule" else ""
        note = f"{merge['entries']:,} labels, taken as {KINDS[merge['kind']]}{unconfirmed}. "
        note += sampled("From each label in turn,", min(ROW, len(members)), len(members), LEDGER)
        title = (
            f"{merge['canonical']}: {round(merge['gain'] * tested):+,} of {tested:,} test images"
        )
        yield Strip(title, tiles(members.head(ROW), "label"), note)
    # One merged class can't be regrouped, so every draw of that null would be the real map.
    if len(merged) > 1:
        yield from _nulls(run.result_table("nulls"))


def _nulls(nulls: pl.DataFrame) -> list[Block]:
    x, y = "gain on this test set, points", "share of draws"
    nulls = nulls.select(
        pl.col("merges").replace(NULLS),
        (100 * pl.col("gain")).alias(x),
        pl.col("share_of_draws").alias(y),
    )
    real = pl.col("merges") == "the real map"
    marks = dict(nulls.filter(real)["merges", x].iter_rows())
    title, note = "The real map against random merges", "Even a random merge gains something."
    return charts.histogram(title, nulls.filter(~real), x, y, marks, "merges", note)
