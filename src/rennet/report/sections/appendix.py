"""The end of the report: its terms, the params, and the papers' tables."""

from collections.abc import Iterator
from importlib.metadata import version

import polars as pl

from rennet.project.code_digests import installed_version
from rennet.project.formats import dump_yaml
from rennet.project.paths import RESULT_TABLES
from rennet.report.page import charts
from rennet.report.page.blocks import Block, Text
from rennet.report.page.tables import table
from rennet.report.run import Run
from rennet.report.terms import NAMES, SETTINGS, TERMS, in_words

LIBRARIES = "dvc", "torch", "timm", "open_clip_torch", "scikit-learn", "pillow", "polars"
# Each table's title, and the note that explains its columns.
PAPER_TABLES = {
    "table2": (
        "Recognisers, on raw labels",
        "A zero-shot model is given prompts, and no training image. As in the paper, these "
        "intervals take no account of scenes, so they can be narrower than those above.",
    ),
    "table3": (
        "The decomposition",
        "The definitional gain is from raw labels to rescored, and the residual from rescored to "
        "retrained. The next table has their intervals. sd is the standard deviation over seeds.",
    ),
    "table4": (
        "Paired comparisons",
        "Lost, won and p are the first seed's: the test images that turn wrong and right, and the "
        "paired test on them.",
    ),
    "interaction": (
        "Capacity × label space",
        "What the larger backbone gains on merged labels, less what it gains on raw ones.",
    ),
    "controls": (
        "Further arms, beside the retrained model",
        "The last three columns are the macro recall of each third of the classes, by size. The "
        "paired comparisons say which differences are clear.",
    ),
}
HEADINGS = {
    **NAMES,
    "residual_argmax": "residual, from top label merged",
    "residual_argmax_sd": "its sd",
    "mcnemar_p": "McNemar's p",
    "group_p": "p, by group",
    "seed_sd": "sd over seeds",
    "seed_low": "95% interval over seeds",
    "seed_p": "p over seeds",
}
# The ablation's tables call their ridge regression a probe, but it is not the project's model.
QUICK = {"probe": "ridge", "neighbour": "nearest neighbour"}
REMOVED = {"most doubted": "the most doubted removed", "at random": "random ones removed"}


def terms(run: Run) -> Iterator[Block]:
    used = {space for scores in run.project.read_metrics("evaluation").values() for space in scores}
    meanings = TERMS | dict(named for code, named in SETTINGS.items() if code in used)
    yield from table("", pl.DataFrame({"term": list(meanings), "means": list(meanings.values())}))


def provenance(run: Run) -> Iterator[Block]:
    versions = {"rennet": installed_version()} | {name: version(name) for name in LIBRARIES}
    versions["test set"] = run.split["test_digest"]
    yield Text(", ".join(f"{name} {number}" for name, number in versions.items()))
    yield Text("These are the values of params.yaml, whose comments explain them.", "note")
    params = run.project.params.model_dump(exclude={"label_space", "cluster"})
    yield Text(dump_yaml(params, flow=None).decode(), "code")


def paper(run: Run) -> Iterator[Block]:
    yield Text(
        "These repeat the analyses of the papers that Rennet's method comes from. Accuracies are "
        "on test, and gains are in points."
    )
    yield from table("The archive at each step", run.audit_table("table1"))
    for name, (title, note) in PAPER_TABLES.items():
        rows, source = run.result_table(name), f"{RESULT_TABLES}/{name}.csv"
        named = [column for column in ("model", "before", "after", "arm") if column in rows.columns]
        rows = rows.with_columns(in_words(column) for column in named)
        yield from table(title, rows, source, note=note, headings=HEADINGS, most=60)
    if len(curves := run.result_table("figure4")):
        y, note = "val top-1, %", _margin(run, "val")
        curves = curves.with_columns((100 * pl.col("val_top1")).alias(y))
        yield from charts.lines("Validation curves, first seed", curves, "epoch", y, "cell", note)
    yield from table(
        "Groups of copies under the hash rule, by its radius in bits",
        run.audit_table("radius"),
        note="A jump in the largest group means that unrelated pictures are being joined.",
    )
    if run.cleanse["ran"]:
        yield from _ablation(run)


def _ablation(run: Run) -> Iterator[Block]:
    yield Text(
        "Other ways to cleanse are scored with two quick classifiers on the first encoder's "
        "features. Neither is the probe. Ridge regression tolerates many wrong labels, while the "
        "nearest neighbour repeats every one. Choose a way by its score on val, never on test."
    )
    x, y = "% of train kept", "test top-1, %"
    curve = run.result_table("share_kept").unpivot(
        [f"{name}_test" for name in QUICK], index=["removed", "share_kept"]
    )
    classifier = pl.col("variable").str.strip_suffix("_test").replace(QUICK)
    curve = curve.select(
        pl.format("{}, {}", classifier, pl.col("removed").replace(REMOVED)).alias("line"),
        (100 * pl.col("share_kept")).alias(x),
        (100 * pl.col("value")).alias(y),
    )
    title, note = "Accuracy against the share kept", _margin(run, "test")
    yield from charts.lines(title, curve, x, y, "line", note)
    judges = pl.col("classifiers").replace({"embed": run.project.params.embed.model})
    yield from table(
        "Each criterion alone and both, under one classifier and several",
        run.result_table("criteria").with_columns(judges),
        f"{RESULT_TABLES}/criteria.csv",
        note="Match keeps an image whose label the classifier prefers, and margin one whose "
        f"likeliest class leads the next by the threshold. {note}",
        headings={
            f"{k}_{fate}": f"{v}, {fate}" for k, v in QUICK.items() for fate in ("val", "test")
        },
        most=60,
    )


def _margin(run: Run, fate: str) -> str:
    """Say how uncertain an accuracy on val or test is, where figures have no intervals."""
    images = run.split["images"][fate]
    points = 100 / images**0.5  # Two standard errors of a share of one half.
    return f"On {images:,} {fate} images, an accuracy can be off by about {points:.2g} points."
