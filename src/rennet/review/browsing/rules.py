"""Drop images like these: show what a rule would drop, and turn it into rows."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from rennet.base.errors import RennetError
from rennet.base.spelling import label_key
from rennet.base.wording import counted
from rennet.curation.decisions import Change
from rennet.filtering.example_rules import DECIMALS, among_themselves
from rennet.project.paths import FILTER_LABELS
from rennet.review.browsing import features
from rennet.review.browsing.decided import Decided
from rennet.review.browsing.deciding import HAS_PICTURE, Plan, filter_rows, with_copies
from rennet.review.browsing.next_run import warn_of_lost_classes

# The threshold that is offered first, unless the examples are more alike than that among
# themselves, and the lowest that can be chosen. On Sports, an example of junk has 3.5 more junk
# images and 0.4 good ones above the first.
FIRST_LIKENESS, LEAST_LIKENESS = 0.3, 0.05


def preview(decided: Decided, selected: pl.DataFrame) -> dict[str, Any]:
    """The images that a rule with these examples could drop, the most alike first.

    Of the hidden images only the likenesses are given, so that the page can count them.
    """
    examples = _examples(decided, selected)
    files = _with_likeness(decided, examples)
    own = files.join(examples, on="path", how="semi")["alike"].to_numpy()
    others = files.join(selected, on="group", how="anti")
    others = others.filter("stays", ~pl.col("spared"), pl.col("alike") >= LEAST_LIKENESS)
    others = others.sort(-pl.col("alike"), "path")
    shown = others.drop_nulls("id")
    return {
        "examples": examples["md5"].head(8).to_list(),
        "ids": shown["id"].to_list(),
        "likeness": shown["alike"].to_list(),
        "hidden": others.filter(pl.col("id").is_null())["alike"].to_list(),
        "least": round(min(1, max(FIRST_LIKENESS, among_themselves(own))), DECIMALS),
        "lowest": LEAST_LIKENESS,
    }


def drop_like(
    decided: Decided, selected: pl.DataFrame, least: float, spared_ids: Sequence[int]
) -> Plan:
    """Drop the `selected` images, and each with a likeness of at least `least` but the spared."""
    if not 0 < (least := round(least, DECIMALS)) <= 1:
        raise RennetError(f"The likeness is {least}.", "Choose one above 0 and at most 1.")
    examples = _examples(decided, selected)
    rule = {"rule": _free_name(decided, examples["path"][0]), "likeness": str(least)}
    # An example that the filter's probe has learned to drop stays among its labels.
    taught = [label.md5 for label in decided.labels if label.teaches and not label.keep]
    teach = pl.when(pl.col("md5").is_in(taught)).then(pl.lit("yes")).otherwise(pl.lit("no"))
    rows = examples.select("path", pl.lit("no").alias("keep"), "md5", teach=teach).to_dicts()
    files = _with_likeness(decided, examples).drop_nulls("id")
    spared = files.filter(pl.col("id").is_in(list(spared_ids)))
    matches = (pl.col("alike") >= least) & ~pl.col("spared") & ~pl.col("id").is_in(list(spared_ids))
    # A copy that is just too unlike the examples must not take the place of one that leaves.
    all_leave = matches.any().over("group") & (matches | ~pl.col("stays")).all().over("group")
    missed = files.filter(all_leave, ~matches, ~pl.col("spared"))
    by_hand = pl.concat([with_copies(decided, selected), missed.drop("alike")])
    changes = [
        Change(
            FILTER_LABELS,
            [row | rule for row in rows]
            + filter_rows(decided, by_hand.join(examples, on="md5", how="anti"), keep=False)
            + filter_rows(decided, spared, keep=True),
        )
    ]
    after = decided.after(changes)
    leaving = after.files.filter(decided.files["stays"], pl.col("decision") == "like")
    said = f"Drop {counted(len(selected.filter(HAS_PICTURE)), 'image')}"
    said += f" and {counted(shown, 'look-alike')}" if (shown := leaving["id"].count()) else ""
    said += f", with {hidden:,} hidden" if (hidden := leaving["id"].null_count()) else ""
    warning = warn_of_lost_classes(decided, after)
    if unseen := len(
        with_copies(decided, selected).filter("stays").join(selected, on="id", how="anti")
    ):
        warning += (
            f" With your examples, {counted(unseen, 'kept copy', 'kept copies')} would leave."
        )
    return Plan(changes, said, warning=warning.strip())


def _examples(decided: Decided, selected: pl.DataFrame) -> pl.DataFrame:
    """The distinct pictures among `selected`, without any that another rule needs."""
    taken = [md5 for rule in decided.rules for md5 in rule.examples]
    examples = selected.filter(HAS_PICTURE, ~pl.col("md5").is_in(taken))
    if examples.is_empty():
        raise RennetError(
            "Each of these images is already an example in a rule, or has no picture.",
            "Select other images. To end a rule, keep its examples.",
        )
    return examples.unique("md5", keep="first", maintain_order=True)


def _with_likeness(decided: Decided, examples: pl.DataFrame) -> pl.DataFrame:
    likeness = decided.run.once(features.likeness)
    alike = pl.DataFrame({"md5": likeness.md5s, "alike": likeness.to(examples["md5"])})
    return decided.files.filter(HAS_PICTURE).join(alike, on="md5", maintain_order="left")


def _free_name(decided: Decided, path: str) -> str:
    taken, name = {label_key(label.rule) for label in decided.labels}, f"like {path}"
    while label_key(name) in taken:
        name += "+"
    return name
