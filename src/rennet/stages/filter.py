"""Score each image, and keep the wanted ones."""

from dataclasses import asdict

import polars as pl

from rennet.archive.inventory import labelled_images
from rennet.base.errors import RennetError
from rennet.base.progress import note
from rennet.curation.files import read_curation
from rennet.encoders.feature_table import features_of
from rennet.encoders.zero_shot import prompt_odds
from rennet.filtering.filter_labels import labels_by_md5, parse_filter_labels
from rennet.filtering.filter_probe import FOLDS, run_filter
from rennet.filtering.subset import choose_subset, flagged_images, retention
from rennet.project.csv_outputs import write_table
from rennet.project.paths import (
    FEATURES,
    FILES,
    FILTER_LABELS,
    FILTERED,
    FLAGGED,
    RETENTION,
    TO_LABEL,
    Project,
)
from rennet.sample.bundle import sample_filter_labels


def run(project: Project) -> None:
    files, params = project.read(FILES), project.params.filter
    images = labelled_images(files)
    samples = labels_by_md5(sample_filter_labels(project), files)
    rows = parse_filter_labels(read_curation(project, FILTER_LABELS), FILTER_LABELS)
    verdicts = samples | (users := labels_by_md5(rows, files))
    features = features_of(project.read(FEATURES), images["md5"])
    odds = None
    if params.keep:
        odds = prompt_odds(features, params.keep, params.drop, project.params.embed)

    found = run_filter(images, features, odds, verdicts, params)
    if found.report.no_pattern:
        lack = f"the images labelled no in {FILTER_LABELS} have nothing in common yet"
        note(f"The filter keeps every other image, since {lack}.")
    elif found.scores.has_nulls():
        lack = f"{FILTER_LABELS} has " + (
            f"fewer than {FOLDS} labels of one kind" if verdicts else "no labels"
        )
        if params.require_labels:
            raise RennetError(
                f"filter.require_labels is set, and {lack}.",
                "Add about 100 rows such as `brie/001.jpg,yes` for images to keep, and 100 such\n"
                "as `brie/002.jpg,no` for packaging, from many folders. Then run `dvc repro`.",
            )
        note(f"The filter keeps every image{' not labelled no' * bool(verdicts)}, since {lack}.")

    limits = params.threshold, project.params.quality
    subset = choose_subset(images, found.scores, verdicts, *limits)
    unaided = run_filter(images, features, odds, samples, params) if users else found
    for_later_stages = {
        "verdict": images["md5"].replace_strict(users, default=None, return_dtype=pl.Boolean),
        "keep_unaided": choose_subset(images, unaided.scores, samples, *limits)["keep"],
        "prompt_odds": pl.lit(None, pl.Float32) if odds is None else odds,
    }
    project.write(FILTERED, subset.with_columns(**for_later_stages))
    write_table(project / RETENTION, retention(subset))
    write_table(project / FLAGGED, flagged_images(subset, images))
    write_table(project / TO_LABEL, found.to_label)
    flags = subset["flags"].explode().drop_nulls().value_counts().sort("flags")
    counts = {"images": len(subset), "kept": int(subset["keep"].sum()), "flags": dict(flags.rows())}
    project.write_metrics("filter", counts | asdict(found.report))
