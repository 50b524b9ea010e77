"""Score each image, and keep the wanted ones."""

from dataclasses import asdict

import polars as pl

from rennet.base.errors import RennetError
from rennet.base.progress import note
from rennet.core.filter_labels import verdicts_by_content
from rennet.core.inventory import labelled_images
from rennet.core.subset import choose_subset, retention
from rennet.sample.bundle import Bundle
from rennet.store.curation import parse_filter_labels, read_curation
from rennet.store.features import features_of
from rennet.store.project import (
    FEATURES,
    FILES,
    FILTER_LABELS,
    FILTERED,
    RETENTION,
    SNAPSHOT,
    Project,
)
from rennet.store.snapshot import Snapshot
from rennet.store.tables import write_table


def run(project: Project) -> None:
    files = project.read(FILES)
    images = labelled_images(files)
    samples = Bundle(Snapshot(project / SNAPSHOT)).filter_labels()
    users = parse_filter_labels(read_curation(project, FILTER_LABELS), FILTER_LABELS)
    verdicts = verdicts_by_content(samples, files) | verdicts_by_content(users, files)

    if verdicts:
        from rennet.core.filtering import run_filter  # scikit-learn takes a second to import.

        features = features_of(project.read(FEATURES), images["md5"])
        scores, found = run_filter(images, features, verdicts, project.params.filter)
        report = asdict(found)
    elif project.params.filter.require_labels:
        raise RennetError(
            f"filter.require_labels is set, and {FILTER_LABELS} has no labels.",
            "Add about 100 rows such as `brie/001.jpg,yes` for images to keep, and 100 such as\n"
            "`brie/002.jpg,no` for packaging, from many folders. Then run `dvc repro` again.",
        )
    else:
        note(f"The filter keeps every image, since {FILTER_LABELS} has no labels.")
        scores, report = pl.Series([None] * len(images), dtype=pl.Float64), {"labels": 0}

    subset = choose_subset(images, scores, verdicts, project.params.filter.threshold)
    project.write(FILTERED, subset)
    write_table(project / RETENTION, retention(subset))
    counts = {"images": len(subset), "kept": int(subset["keep"].sum())}
    project.write_metrics("filter", counts | report)
