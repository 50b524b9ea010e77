"""The report's sections on accuracy: the verdict, the merges, and the paper's tables."""

from collections.abc import Iterator
from importlib.metadata import version

import polars as pl

from rennet.base.wording import points
from rennet.project.code_digests import installed_version
from rennet.project.formats import dump_yaml
from rennet.report import charts
from rennet.report.accuracies import accuracy_table, cross_validated_verdict, steps_table
from rennet.report.blocks import Block, Strip, Text, sampled, table, tiles
from rennet.report.run import Run
from rennet.report.state import next_step, what_is_kept, what_is_still_wrong

MERGED, MEMBERS = 12, 8
LIBRARIES = "dvc", "torch", "timm", "open_clip_torch", "scikit-learn", "pillow", "polars"
PAPER_TABLES = {
    "table2": "Recognisers, on raw labels",
    "table3": "The decomposition",
    "table4": "Paired comparisons",
    "interaction": "Capacity × label space",
    "controls": "Further arms, beside the canonical one",
}


def verdict(run: Run) -> Iterator[Block]:
    """The state of the data set, as the closing output has it, and where the points came from."""
    project, model = run.project, run.analysis["model"]
    yield Text(" ".join([what_is_kept(project), *what_is_still_wrong(project)]), "verdict")
    space = next(iter(project.read_metrics("evaluation")[model]))
    yield from table("Accuracy", accuracy_table(project, model, space))
    yield Text(f"Next: {next_step(project)}")
    yield from table("The breakdown, with 95% intervals", steps_table(project, model))
    yield Text(f"{model}: {run.analysis.get('verdict', 'There is one arm, so no gain.')}")
    if folded := cross_validated_verdict(project):
        yield Text(folded)
    if not run.analysis.get("merged_classes"):
        return
    scores = run.result_table("figure3a")
    names = [f"{model} {space}" for model, space in scores["model", "label_space"].iter_rows()]
    yield from charts.bars(
        "Test top-1 in each label space", names[:24], [100 * v for v in scores["top1"][:24]], "%"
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
        yield Text("No labels are merged." if merged == [] else "No model has the raw arm.")
        return
    yield Text(
        f"Rescoring gains {points(run.analysis['comparisons']['observed']['rescored'])} points. A "
        "class's share is what leaving it unmerged would cost, so the shares need not add up."
    )
    shown = merged[:MERGED]
    names, gains = [merge["canonical"] for merge in shown], [100 * merge["gain"] for merge in shown]
    yield from charts.bars("Each merged class's share of the gain", names, gains, "points")
    if note := sampled(len(shown), len(merged), "the largest shares first"):
        yield Text(note, "note")
    images = run.kept.join(run.merge_map, left_on="label", right_on="raw")
    images = images.sort("label", "md5", "path")
    images = images.with_columns(turn=pl.int_range(pl.len()).over("label"))
    for merge in shown:
        members = images.filter(canonical=merge["canonical"]).sort("turn", "label").head(MEMBERS)
        unconfirmed = ", not confirmed" if merge["origin"] == "rule" else ""
        note = f"{merge['entries']:,} labels: {merge['kind']}{unconfirmed}. Each is shown in turn."
        yield Strip(f"{merge['canonical']}: {points(merge['gain'])} points", tiles(members), note)
    nulls = run.result_table("nulls").select(
        "merges", points=100 * pl.col("gain"), share="share_of_draws"
    )
    real = pl.col("merges") == "the real map"
    marks = dict(nulls.filter(real)["merges", "points"].iter_rows())
    drawn = nulls.filter(~real).rename({"points": "gain, points", "share": "share of draws"})
    yield from charts.histogram(
        "The real map against random merges",
        drawn,
        "gain, points",
        "share of draws",
        marks,
        "merges",
    )


def paper(run: Run) -> Iterator[Block]:
    yield Text("Accuracies are percentages, gains are points, and intervals are at 95%.")
    for name, title in PAPER_TABLES.items():
        yield from table(title, run.result_table(name), f"data/result_tables/{name}.csv", 60)
    if len(curves := run.result_table("figure4")):
        curves = curves.with_columns((100 * pl.col("val_top1")).alias("val top-1, %"))
        yield from charts.lines(
            "Validation curves, first seed", curves, "epoch", "val top-1, %", "cell"
        )
    radius = run.audit_table("radius").rename({"largest_group": "largest group"})
    yield from charts.lines(
        "The hash rule's largest group, by radius", radius, "radius", "largest group"
    )


def provenance(run: Run) -> Iterator[Block]:
    versions = {"rennet": installed_version()} | {name: version(name) for name in LIBRARIES}
    versions["test set"] = run.project.read_metrics("split")["test_digest"]
    yield Text(", ".join(f"{name} {number}" for name, number in versions.items()))
    yield Text(
        dump_yaml(
            run.project.params.model_dump(exclude={"label_space", "cluster"}), flow=None
        ).decode(),
        "code",
    )
