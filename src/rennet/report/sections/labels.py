"""The report's sections on labels that may be wrong."""

from collections.abc import Iterator

import polars as pl

from rennet.project.fates import KEPT
from rennet.project.paths import AUDIT_TABLES, CLEANSE, LOOK_ALIKES
from rennet.report.facts import Json
from rennet.report.page.blocks import Block, Text
from rennet.report.page.pictures import ROW, largest_sets, percent, ranked_strip
from rennet.report.page.tables import table
from rennet.report.run import Run
from rennet.report.sections.copies import FATE
from rennet.report.state import what_is_still_wrong

VOTES = {
    "all": "every classifier",
    "majority": "a majority of the classifiers",
    "any": "some classifier",
}
CONFUSED = {"confused": "taken for each other"}


def conflicts(run: Run) -> Iterator[Block]:
    files = run.files.join(run.audit_table("conflicts"), on="path", how="semi")
    yield Text(f"Photographs that sit under several labels: {files['group'].n_unique():,}.")
    yield largest_sets(
        "",
        files.with_columns(set="group", keep=KEPT),
        pl.format("Under {} labels", pl.n_unique("label")),
        f"{AUDIT_TABLES}/conflicts.csv",
        "label",
        FATE,
    )
    shared = {"shared": "shared photographs", "share": "of the first label's"}
    yield from table(
        "Labels that share photographs",
        run.audit_table("label_pairs"),
        f"{AUDIT_TABLES}/label_pairs.csv",
        headings=shared | {"other": "other label"},
        most=10,
    )
    yield from table(
        "Suggested merges, from no held-out image",
        run.audit_table("merge_suggestions").drop("origin"),
        f"{AUDIT_TABLES}/merge_suggestions.csv",
        headings=shared | CONFUSED | {"raw": "label", "canonical": "into"},
        most=10,
    )


def cleansing(run: Run) -> Iterator[Block]:
    yield Text(" ".join(what_is_still_wrong(run)))
    if not run.cleanse["ran"]:
        return
    if rule := run.cleanse["rule"]:
        yield Text(_describe_rule(rule), "note")
    assessed = run.project.read(CLEANSE).sort(-pl.col("doubt"), "path")
    removed = assessed.filter(keep=False)
    disputed = assessed.filter(pl.col("preferred") != pl.col("canonical"))
    title = "Left out of training" if len(removed) else "Most doubted, but kept"
    yield ranked_strip(
        f"{title}: each image's label → the one that the classifiers prefer",
        removed if len(removed) else disputed,
        CLEANSE,
        "label",
        pl.format("→ {}", "preferred"),
        pl.format("doubt {}", percent("doubt")),
        most=(4 if len(removed) else 1) * ROW,
    )
    yield from table(
        "Classes that can't be told apart",
        run.project.read(LOOK_ALIKES),
        LOOK_ALIKES,
        note="An AUROC of 0.5 is chance.",
        headings=CONFUSED | {"label": "class", "other": "other class"},
    )


def _describe_rule(rule: Json) -> str:
    margin = f", by a margin of {rule['threshold']:g} or more" if rule["threshold"] else ""
    return (
        f"An image with a doubt of {rule['least_doubt']:.0%} or more is left out, unless "
        f"{VOTES[rule['vote']]} prefers its label{margin}."
    )
