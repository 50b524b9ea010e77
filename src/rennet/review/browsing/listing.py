"""Filter the catalog by its facets, count their values, and name what it can be sorted by."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from rennet.images.checks import SCORES
from rennet.project.fates import KEPT
from rennet.review.browsing.catalog import MANIFEST

# A facet offers this many values at most, the commonest.
MOST_VALUES = 5000
MOST_SCENES = 200
JUNK = "junk"
SORTS = {
    JUNK: "Likely junk",
    "off_topic": "Off topic",
    "doubt": "Doubt of label",
    "score": "Filter's score",
    **{name: name.capitalize() for name in SCORES},
    "pixels": "Pixels",
    "size": "File size",
}


def facets_of(shown: pl.DataFrame) -> dict[str, tuple[str, list[pl.Expr]]]:
    """Each facet's title, and the expressions that give an image's values, or null."""

    def when(holds: pl.Expr, value: str) -> pl.Expr:
        return pl.when(holds).then(pl.lit(value))

    cleansed, decision = pl.col("reason") == "cleansed", pl.col("decision")
    flags = shown["flags"].explode().drop_nulls().unique().sort()
    facets = {
        "label": ("Class", [pl.col("label")]),
        "fate": ("Fate", [when(KEPT, "kept"), pl.col("fate"), when(cleansed, "cleansed")]),
        "reason": ("Reason", [pl.col("reason")]),
        "flag": ("Flag", [when(pl.col("flags").list.contains(flag), flag) for flag in flags]),
        "decision": (
            "Decision",
            [
                when(decision.is_null(), "undecided"),
                when(decision.is_not_null(), "decided"),
                when(pl.col("pending"), "pending"),
            ],
        ),
        "scene": ("Scene", [pl.col("scene")]),
    }
    if (shown["canonical"] != shown["label"]).any():
        facets["canonical"] = "Merged class", [pl.col("canonical")]
    if "user_group" in shown:
        facets["user_group"] = "Your group", [pl.col("user_group")]
    for name in _manifest_columns(shown):
        facets[name] = name.removeprefix(MANIFEST), [pl.nth(shown.get_column_index(name))]
    return {
        name: (title, [value.cast(pl.String) for value in values])
        for name, (title, values) in facets.items()
    }


def matching(shown: pl.DataFrame, where: Mapping[str, str]) -> pl.Series:
    """Which images have the value that `where` gives for each facet. Other keys are ignored."""
    facets, matches = facets_of(shown) if where else {}, pl.col("id").is_not_null()
    for name in where.keys() & facets.keys():
        matches &= pl.any_horizontal(False, *(v.eq_missing(where[name]) for v in facets[name][1]))
    return shown.select(matches).to_series()


def count_facets(shown: pl.DataFrame, where: Mapping[str, str]) -> list[dict[str, Any]]:
    """Each facet's values, as (value, text, images), among the images that the others leave."""
    counted = []
    for name, (title, values) in facets_of(shown).items():
        if not values:
            continue
        matches = matching(shown, {key: where[key] for key in where if key != name})
        rows = shown.select("path", *(v.alias(str(i)) for i, v in enumerate(values))).filter(
            matches
        )
        counts = (
            rows.unpivot(index="path")
            .drop_nulls("value")
            .group_by("value")
            .agg(text=pl.col("path" if name == "scene" else "value").min(), images=pl.len())
            .sort("images", "text", descending=[True, False])
        )
        if name == "scene":
            counts = counts.filter(pl.col("images") > 1).head(MOST_SCENES)
        elif name not in ("fate", "reason"):
            counts = counts.head(MOST_VALUES).sort(pl.col("text").str.to_lowercase(), "text")
        if len(counts) or name in where:
            counted.append({"name": name, "title": title, "values": counts.rows()})
    return counted


def sorts_of(shown: pl.DataFrame) -> dict[str, str]:
    """The title of each score that some image has, among them the manifest's numbers."""
    titles = SORTS | {name: name.removeprefix(MANIFEST) for name in _manifest_columns(shown)}
    return {
        name: title
        for name, title in titles.items()
        if name == JUNK
        or (name in shown and 0 < as_numbers(shown[name]).count() == shown[name].count())
    }


def as_numbers(column: pl.Series) -> pl.Series:
    return column.cast(pl.Float64, strict=False)


def _manifest_columns(shown: pl.DataFrame) -> list[str]:
    return [name for name in shown.columns if name.startswith(MANIFEST)]
