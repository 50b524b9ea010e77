"""Score each image, and keep the wanted ones."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

import polars as pl

from rennet.archive.inventory import labelled_images
from rennet.base.arrays import Floats
from rennet.base.errors import RennetError
from rennet.base.progress import note
from rennet.config import Filter
from rennet.curation.files import read_curation
from rennet.encoders.feature_table import read_features
from rennet.encoders.zero_shot import prompt_odds
from rennet.filtering.example_rules import Likeness, Rule, first_matches, rules_of
from rennet.filtering.filter_labels import labels_by_md5, parse_filter_labels, with_md5s
from rennet.filtering.filter_probe import FOLDS, Filtered, run_filter, starting_odds
from rennet.filtering.subset import (
    choose_subset,
    drop_off_topic,
    flagged_images,
    overrule,
    retention,
)
from rennet.images.quality import parse_quality
from rennet.project.csv_outputs import write_table
from rennet.project.paths import (
    FILES,
    FILTER_LABELS,
    FILTERED,
    FLAGGED,
    OFF_TOPIC,
    RETENTION,
    TO_LABEL,
    Project,
)
from rennet.sample.bundle import sample_filter_labels


def run(project: Project) -> None:
    files, params = project.read(FILES), project.params.filter
    quality = parse_quality(project.params.quality)
    off_topic = project.read(OFF_TOPIC).select("path", "off_topic")
    images = labelled_images(files).join(off_topic, on="path", maintain_order="left")
    sample_answers = labels_by_md5(sample_filter_labels(project), files)
    table = read_curation(project, FILTER_LABELS)
    rows = with_md5s(parse_filter_labels(table, FILTER_LABELS), files)
    user_answers = labels_by_md5(rows, files)
    taught = labels_by_md5([row for row in rows if row.teaches], files)
    answers = sample_answers | taught
    features = read_features(project, images["md5"])
    odds = None
    if params.keep:
        odds = prompt_odds(features, params.keep, params.drop, project.params.embed)

    def apply(labels: Mapping[str, bool]) -> tuple[Filtered, pl.DataFrame]:
        result, scored = run_filter(images, features, odds, labels, params), images
        subset = choose_subset(images, result.scores, labels, params.threshold, quality)
        if project.params.off_topic.drop and not result.scores.has_nulls():
            from rennet.filtering.off_topic import among_wanted  # Numba is slow to import.

            scored = among_wanted(images, features, subset["keep"], project.params.embed)
        return result, drop_off_topic(subset, scored, labels, project.params.off_topic)

    result, subset = apply(answers)
    _say_if_untrained(result, bool(answers), bool(rows), params)
    # What the filter would keep without the user's labels, to measure what those changed.
    unaided = apply(sample_answers)[1] if taught else subset
    matches = _match_rules(images, features, rules_of(rows))
    subset = overrule(subset, images, sample_answers | user_answers, matches)
    start = starting_odds(images, odds, params)
    for_later_stages = {
        "verdict": images["md5"].replace_strict(
            user_answers, default=None, return_dtype=pl.Boolean
        ),
        "keep_unaided": unaided["keep"],
        "prompt_odds": pl.lit(None, pl.Float32) if start is None else start,
    }
    project.write(FILTERED, subset.with_columns(**for_later_stages))
    write_table(project / RETENTION, retention(subset))
    write_table(project / FLAGGED, flagged_images(subset, images))
    undecided = ~pl.col("md5").is_in(list(user_answers))
    write_table(project / TO_LABEL, result.to_label.filter(undecided))
    flags = subset["flags"].explode().drop_nulls().value_counts().sort("flags")
    counts = {"images": len(subset), "kept": int(subset["keep"].sum()), "flags": dict(flags.rows())}
    project.write_metrics("filter", counts | asdict(result.report))


def _match_rules(images: pl.DataFrame, features: Floats, rules: Sequence[Rule]) -> pl.DataFrame:
    if not rules:
        return first_matches([])
    # In the stored table's order, as in review, so that a rule drops just what review showed.
    distinct = images.select("md5").with_row_index().unique("md5", keep="first").sort("md5")
    likeness = Likeness(distinct["md5"], features[distinct["index"].to_numpy()], images)
    return first_matches(map(likeness.matches, rules))


def _say_if_untrained(result: Filtered, has_labels: bool, has_rows: bool, params: Filter) -> None:
    """Explain why the filter learned nothing, if so. With `require_labels`, too few is an error."""
    if result.report.no_pattern:
        why = f"the images labelled no in {FILTER_LABELS} have nothing in common yet"
        note(f"The filter keeps every other image, since {why}.")
    elif result.scores.has_nulls():
        lack = f"fewer than {FOLDS} labels of one kind" if has_labels else "no labels"
        why = f"{FILTER_LABELS} has {lack}{' to learn from' if has_rows and not has_labels else ''}"
        if params.require_labels:
            raise RennetError(
                f"filter.require_labels is set, and {why}.",
                "Add about 100 rows such as `brie/001.jpg,yes` for images to keep, and 100 such\n"
                "as `brie/002.jpg,no` for packaging, from many folders. Then run `dvc repro`.",
            )
        unwanted = "off topic or labelled no" if has_labels or has_rows else "off topic"
        note(f"The filter keeps every image that is not {unwanted}, since {why}.")
