"""The report's sections on accuracy: the verdict, the merges, and the paper's tables."""

from collections.abc import Iterator
from importlib.metadata import version

import polars as pl

from rennet.base.wording import points
from rennet.project.code_digests import installed_version
from rennet.project.formats import dump_yaml
from rennet.report import charts
from rennet.report.blocks import Block, Strip, Text, sampled, table, tiles
from rennet.report.run import Run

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
    model, split = run.account["model"], run.project.read_metrics("split")
    yield Text(f"{model}: {run.account.get('verdict', 'There is one arm, so no gain.')}", "verdict")
    steps = run.result_table("breakdown").filter(model=model)
    yield from table(
        f"Where the points came from ({split['images']['test']:,} test images, 95% intervals)",
        steps.select("source", "gain", "low", "high", "clear", "top1", "before", "after"),
    )
    scores = run.result_table("figure3a")
    names = [f"{model} {space}" for model, space in scores["model", "label_space"].iter_rows()]
    yield from charts.bars(
        "Test top-1 in each label space", names[:24], [100 * v for v in scores["top1"][:24]], "%"
    )


def decisions(run: Run) -> Iterator[Block]:
    found = run.project.read_metrics("split")["decisions"]
    if not any(found["made"].values()):
        yield Text("There are none yet. `rennet review` is the quickest way to make some.")
        return
    yield Text(
        f"Decisions that change the test set: {sum(found['changing_test'].values()):,}. Against a "
        f"run with no decisions, it gains {found['test_images_added']:,} images and loses "
        f"{found['test_images_removed']:,}. That includes what the filter learned, and images that "
        "moved because their class changed in size, so every decision on the filter or on copies "
        "counts if its class's test images changed. Pins hold in both runs. Accuracies on two test "
        "sets are not comparable."
    )
    rows = [(kind, count, found["changing_test"][kind]) for kind, count in found["made"].items()]
    yield from table(
        "By kind", pl.DataFrame(rows, ["about", "made", "changing_the_test_set"], orient="row")
    )


def merges(run: Run) -> Iterator[Block]:
    if not (merged := run.account.get("merged_classes")):
        yield Text("No labels are merged." if merged == [] else "No model has the raw arm.")
        return
    yield Text(
        f"Rescoring gains {points(run.account['comparisons']['observed']['rescored'])} points. A "
        "class's share is what leaving it unmerged would cost, so the shares need not add up."
    )
    shown = merged[:MERGED]
    names, gains = [one["canonical"] for one in shown], [100 * one["gain"] for one in shown]
    yield from charts.bars("Each merged class's share of the gain", names, gains, "points")
    if note := sampled(len(shown), len(merged), "those with the largest share"):
        yield Text(note, "note")
    images = run.kept.join(run.merge_map, left_on="label", right_on="raw")
    images = images.sort("label", "md5", "path")
    images = images.with_columns(turn=pl.int_range(pl.len()).over("label"))
    for one in shown:
        own = images.filter(canonical=one["canonical"]).sort("turn", "label").head(MEMBERS)
        unconfirmed = ", not confirmed" * (one["origin"] == "rule")
        note = f"{one['entries']:,} labels: {one['kind']}{unconfirmed}. They take turns below."
        yield Strip(f"{one['canonical']}: {points(one['gain'])} points", tiles(own), note)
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
    yield Text(", ".join(f"{name} {one}" for name, one in versions.items()))
    yield Text(
        dump_yaml(
            run.project.params.model_dump(exclude={"label_space", "cluster"}), flow=None
        ).decode(),
        "code",
    )
