"""Mark the training images whose label is probably wrong. If no arm needs that, keep them all."""

import polars as pl

from rennet.archive.snapshot import Snapshot
from rennet.base.progress import note
from rennet.cleansing.tables import Outcome, train_and_val_images, with_scenes_without_test
from rennet.encoders.feature_table import read_features
from rennet.project.paths import (
    CLEANSE,
    LEDGER,
    LINKS,
    LOOK_ALIKES,
    SNAPSHOT,
    VAL_DOUBTS,
    Project,
    arm_file,
)
from rennet.split.arms import removal_arms


def run(project: Project) -> None:
    arm, ledger, params = project.read(arm_file("canonical")), project.read(LEDGER), project.params
    images = train_and_val_images(arm, ledger)
    if params.cleanses:
        outcome = _cleanse(project, with_scenes_without_test(images, ledger, project.read(LINKS)))
    else:
        outcome = Outcome.skipped(images)

    project.write(CLEANSE, outcome.table)
    project.write(VAL_DOUBTS, outcome.val_doubts)
    project.write(LOOK_ALIKES, outcome.look_alikes)
    keep = outcome.table["keep"].to_numpy()
    for name, table in removal_arms(arm, keep, params.cleanse.seed).items():
        project.write(arm_file(name), table)
    project.write_metrics("cleanse", outcome.metrics())


def _cleanse(project: Project, images: pl.DataFrame) -> Outcome:
    # These import SciPy and Numba, which are slow.
    from rennet.cleansing.classifiers import cleanse
    from rennet.cleansing.evidence import stored_evidence
    from rennet.cleansing.selection import CannotCleanseError

    features = read_features(project, images["md5"])
    evidence, params = stored_evidence(project, images), project.params
    sources = Snapshot(project / SNAPSHOT).by_md5(images["md5"])
    try:
        return cleanse(images, features, evidence, sources, params).outcome(params)
    except CannotCleanseError as error:
        note(f"Cleansing keeps every image: it can't judge the labels, since {error.cause}.")
        return Outcome.skipped(images, error.cause)
