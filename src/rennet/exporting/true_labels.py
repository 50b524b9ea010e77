"""Give the exported test images the true labels in `curation/truth.csv`."""

from dataclasses import dataclass

import polars as pl

from rennet.accuracy.truth_answers import Answers, match_answers
from rennet.base.errors import RennetError, some
from rennet.curation.decisions import restore_decisions
from rennet.curation.files import read_optional
from rennet.merges.tables import read_merge_map
from rennet.project.paths import MERGE_MAP, TRUTH, TRUTH_QUEUE, Project


@dataclass(frozen=True)
class Corrections:
    """How many test `images` there were, and how many the answers `relabelled` or `left_out`."""

    images: int
    relabelled: int
    left_out: int

    def describe(self) -> str:
        return (
            f"Test has its true labels. Of its {self.images:,} images, {self.relabelled:,} got "
            f"another label, and {self.left_out:,} that show none of the classes were left out."
        )


def current_answers(project: Project, ledger: pl.DataFrame) -> Answers:
    """The answers as they are now, which may be newer than the last run."""
    if (project / ".dvc/tmp").is_dir():  # Without it, DVC has applied no experiment here.
        restore_decisions(project)
    return match_answers(read_optional(project, TRUTH), ledger, read_merge_map(project / MERGE_MAP))


def with_true_labels(
    images: pl.DataFrame, answers: Answers, canonical: bool
) -> tuple[pl.DataFrame, Corrections]:
    """Relabel the test rows of `images`, and drop those that show none of the classes."""
    test = answers.table.with_columns(true=pl.col("canonical" if canonical else "raw"))
    if missing := test.filter(~pl.col("answered"))["path"].to_list():
        raise RennetError(
            f"{len(missing):,} of {len(test):,} test images have no true label in {TRUTH}: "
            f"{some(missing, 3)}.",
            f"Answer every row of {TRUTH_QUEUE}, or export without --true-labels.",
        )
    test = test.filter(pl.col("canonical").is_not_null())
    if vague := test.filter(pl.col("true").is_null())["path"].to_list():
        raise RennetError(
            f"{TRUTH} gives {some(vague, 3)} a merged class, which has several raw labels.",
            "Answer with one of those, or export with --labels canonical.",
        )
    test = test.select("path", "true", true_raw="raw")
    joined = images.join(test, on="path", how="left", maintain_order="left")
    kept = joined.filter((pl.col("fate") != "test") | pl.col("true").is_not_null())
    relabelled = int((kept["true"] != kept["label"]).sum())
    corrections = Corrections(len(answers.table), relabelled, len(images) - len(kept))
    kept = kept.with_columns(label=pl.coalesce("true", "label"), raw=pl.coalesce("true_raw", "raw"))
    return kept.drop("true", "true_raw"), corrections
