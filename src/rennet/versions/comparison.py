"""Everything that differs between two versions."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from rennet.config import Canonicalize
from rennet.merges.tables import read_merge_map
from rennet.project.fates import KEPT
from rennet.project.paths import LEDGER, MERGE_MAP, Project
from rennet.versions.image_changes import count_by_class, list_changes, match_images, renamed_labels
from rennet.versions.paired_models import Models, compare_models
from rennet.versions.pending import pending_files
from rennet.versions.settings import changed_decisions, changed_merges, changed_params
from rennet.versions.storage import open_storage
from rennet.versions.stored_model import StoredModel, read_model
from rennet.versions.version import Version


@dataclass(frozen=True)
class Diff:
    """What changed from the version `old` to `new`. docs/diff.md describes each table.

    `models` is None if a version has no model. `notes` are caveats about the versions themselves.
    """

    old: str
    new: str
    images: pl.DataFrame
    by_class: pl.DataFrame
    splits: pl.DataFrame
    renamed_labels: pl.DataFrame
    merges: pl.DataFrame
    cleansing: pl.DataFrame
    params: pl.DataFrame
    decisions: pl.DataFrame
    models: Models | None
    notes: list[str]

    @property
    def verdict(self) -> str | None:
        """`better`, `worse` or `no clear difference`. None if the models can't be compared."""
        return self.models.paired.verdict if self.models and self.models.paired else None


def compare_versions(project: Project, old_name: str, new_name: str) -> Diff:
    with open_storage(project) as storage, TemporaryDirectory(prefix="rennet-") as scratch:
        old = Version.open(old_name, project, storage, Path(scratch, "old"))
        new = Version.open(new_name, project, storage, Path(scratch, "new"))
        return _compare(old, new)


def _compare(old: Version, new: Version) -> Diff:
    ledgers = old.table(LEDGER), new.table(LEDGER)
    pairs = match_images(*ledgers)
    images, renamed = list_changes(pairs), renamed_labels(pairs)
    before, after = read_model(old), read_model(new)
    name_columns = new.params.get("canonicalize.name_columns", Canonicalize().name_columns)
    return Diff(
        old.title,
        new.title,
        images,
        count_by_class(pairs, images),
        _split_sizes(*ledgers),
        renamed,
        changed_merges(*(read_merge_map(version.fetch(MERGE_MAP)) for version in (old, new))),
        _changed_cleansing(pairs, before, after),
        changed_params(old.params, new.params),
        changed_decisions(old.tracked, new.tracked, name_columns),
        compare_models(before, after, renamed) if before and after else None,
        list(dict.fromkeys([*_notes(old, before), *_notes(new, after)])),
    )


def _notes(version: Version, model: StoredModel | None) -> Iterator[str]:
    if version.staleness:
        yield f"In {version.title}, {version.staleness}. That run is shown."
    if not version.commit and (count := pending_files(version)):
        yield (
            f"The workspace is out of date: {count:,} of the archive's files changed after its "
            "last run. To see those changes here, run `dvc repro`."
        )
    if model is None:
        yield f"{version.title} has no finished model, so the models are not compared."


def _split_sizes(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    both = pl.concat(
        ledger.filter(KEPT).select(split="fate", before=is_old, after=not is_old)
        for ledger, is_old in ((old, True), (new, False))
    )
    sizes = both.group_by("split").agg(pl.all().sum().cast(pl.Int64))
    return sizes.sort(pl.col("split").cast(pl.Enum(["train", "val", "test"])))


def _changed_cleansing(
    pairs: pl.DataFrame, old: StoredModel | None, new: StoredModel | None
) -> pl.DataFrame:
    """The images of the new training set that only the new model has `left_out`, or only the old.

    Cleansing drops nothing from the ledger, so these are not among the changed images.
    """

    def unused(model: StoredModel | None, side: str) -> pl.Expr:
        if not (old and new and model):
            return pl.lit(False)
        images = model.arm.filter(fate="unused").select(pl.concat_str("md5", "label")).to_series()
        return pl.concat_str("md5", f"{side}_label").is_in(images.implode()).fill_null(False)

    training = pairs.filter(new_fate="train").with_columns(
        before=unused(old, "old"), left_out=unused(new, "new")
    )
    changed = training.filter(pl.col("before") != pl.col("left_out"))
    return changed.select(path="new_path", label="new_label", left_out="left_out").sort("path")
