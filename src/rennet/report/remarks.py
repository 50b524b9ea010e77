"""The remarks that end the closing output: what the data set lacks, and how to mend it."""

from collections.abc import Iterator

import polars as pl

from rennet.base.errors import some
from rennet.config import read_yaml
from rennet.merges.merge_map import pending_merges
from rennet.merges.tables import read_merge_map
from rennet.project.csv_outputs import read_output
from rennet.project.fates import KEPT
from rennet.project.paths import (
    AUDIT_TABLES,
    CLEANSE,
    DEPARTED,
    FLAGGED,
    LABEL_FIXES,
    LEDGER,
    MERGE_MAP,
    MERGES,
    REPORT,
    RESULT_TABLES,
    UNMATCHED_ROWS,
    Project,
)
from rennet.report.about_groups import describe_user_groups
from rennet.report.facts import commonest_mistake
from rennet.report.reasons import REASONS
from rennet.split.losses import classes_without, dropped_classes
from rennet.split.units import has_user_groups

# Enough to name every class that is concerned, in all but a scrape of thousands of queries.
MOST_CLASSES = 100


def remarks(project: Project) -> Iterator[str]:
    """Yield the sentences that follow the tables.

    Losses come first, since a user who expects none would not look for them.
    """
    ledger = project.read(LEDGER)
    yield from _departures(project, ledger)
    yield from _dropped(ledger)
    yield from _unmatched_rows(project)
    yield from _gaps(ledger)
    yield from _conflicts(project, ledger)
    if project.read_metrics("cleanse")["ran"]:
        removed = project.read(CLEANSE).filter(~pl.col("keep"))
        yield from commonest_mistake(removed["canonical"], removed["preferred"])
    yield from _merges(project, ledger)
    yield from _filter(project)
    yield from _leaks(project)
    if groups := project.read_metrics("audit").get("user_groups"):
        yield from describe_user_groups(groups, ledger)
    stages = read_yaml(project / "dvc.yaml")["stages"]
    if frozen := [name for name, stage in stages.items() if stage.get("frozen")]:
        yield (
            f"Frozen, so changes to their inputs are not seen: {', '.join(frozen)}. "
            f"Undo that with `dvc unfreeze {' '.join(frozen)}`."
        )
    yield f"Every file's fate is in {LEDGER}, and more results in {RESULT_TABLES}/."
    yield f"Open {REPORT} to see the pictures."


def _counted(column: pl.Series, most: int = 5) -> str:
    """Count a column's values, the commonest first, as in "12 'brie', 3 'feta'"."""
    counts = column.value_counts(name="n").sort("n", column.name, descending=[True, False])
    listed = ", ".join(f"{count:,} {value!r}" for value, count in counts.head(most).iter_rows())
    return listed if len(counts) <= most else f"{listed} and {len(counts) - most:,} more"


def _departures(project: Project, ledger: pl.DataFrame) -> Iterator[str]:
    departed = read_output(project / DEPARTED, ["path", "label", "md5", "was", "reason"])
    if gone := sorted(set(departed["label"]) - set(ledger.filter(KEPT)["label"])):
        yield f"Classes that have left since the last run: {some(gone, MOST_CLASSES)}."
    if len(departed):
        yield (
            f"Images that have left since the last run: {len(departed):,}. By class: "
            f"{_counted(departed['label'])}. By reason: {_counted(departed['reason'])}. "
            f"They are listed in {DEPARTED}."
        )


def _dropped(ledger: pl.DataFrame) -> Iterator[str]:
    for (reason,), classes in dropped_classes(ledger).group_by("reason", maintain_order=True):
        why = "no image is left, and the commonest reason is that " + REASONS[str(reason)]
        if reason == "small_class":
            why = "they have fewer distinct images than split.min_images"
        yield f"Classes dropped ({reason}: {why}): {some(classes['label'], MOST_CLASSES)}."
    folders = ledger.filter(reason="no_label")["path"].str.extract(r"(?s)^(.+)/").fill_null(".")
    if len(folders):
        yield f"Images in no class folder, by where they lie: {_counted(folders)}."
    labels = set(ledger["label"].drop_nulls())
    if nested := sorted(
        label for label in labels if "/" in label and set(label.split("/")) <= labels
    ):
        yield f"These look like one class's folder misfiled inside another's: {some(nested)}."


def _unmatched_rows(project: Project) -> Iterator[str]:
    reasons = read_output(project / UNMATCHED_ROWS, ["image", "label", "reason"])["reason"]
    for reason, what in (("no_file", "no file"), ("several_files", "several files")):
        if count := (reasons == reason).sum():
            yield f"Rows of the manifest that name {what}: {count:,}. They are in {UNMATCHED_ROWS}."


def _gaps(ledger: pl.DataFrame) -> Iterator[str]:
    """Name the classes that have no images in a split, and say why."""
    untested = classes_without(ledger, "test")
    if single := untested.filter(scenes=1)["label"].to_list():
        yield f"Never tested, since each shows a single scene: {some(single, MOST_CLASSES)}."
    if single := untested.filter(pl.col("scenes") > 1, units=1)["label"].to_list():
        yield (
            "Never tested, since each lies in one of your groups, or in groups that are tied "
            f"together: {some(single, MOST_CLASSES)}."
        )
    for split, least in (("test", 2), ("val", 3), ("train", 1)):
        labels = classes_without(ledger, split).filter(pl.col("units") >= least)["label"]
        if labels.is_empty():
            continue
        how = set(ledger.filter(fate=split)["reason"])
        if split != "train" and "pinned" in how:
            why = f", because the {split} set is pinned. To draw some, run `rennet pin --extend`"
        elif "archive_split" in how and split != "train":
            why = f", because the archive's own {split} set has none"
        elif split != "train" and has_user_groups(ledger):
            why = ", because each of your groups stays in one split"
        elif split != "train":
            why = ", because their scenes hold other classes too, and a scene stays in one split. "
            why += f"See {AUDIT_TABLES}/scenes.csv"
        else:
            why = ""
        yield f"Classes with no {split} images: {some(labels, MOST_CLASSES)}{why}."


def _conflicts(project: Project, ledger: pl.DataFrame) -> Iterator[str]:
    lost = ledger.filter(pl.col("reason") == "label_conflict", ~KEPT.any().over("group"))
    if count := lost["group"].n_unique():
        yield (
            f"Photographs dropped for being in several classes: {count:,}. They are in "
            f"{AUDIT_TABLES}/conflicts.csv. To keep one, confirm its label in {LABEL_FIXES}, or "
            f"merge the classes in {MERGES}."
        )
    if count := project.read_metrics("audit")["conflicts"]["test_images_in_them"]:
        yield f"Test images whose photograph is also tested under another class: {count:,}."
    several = pl.col("label").n_unique().over("group") > 1
    if aliased := len(ledger.filter(fate="test").filter(several)) - count:
        yield (
            "Test images whose photograph is also tested under another label of its merged class: "
            f"{aliased:,}. In raw labels only one of them can be right, so merging gains the rest."
        )


def _merges(project: Project, ledger: pl.DataFrame) -> Iterator[str]:
    merge_map = read_merge_map(project / MERGE_MAP)
    classes = merge_map.filter(pl.col("raw").is_in(ledger.filter(KEPT)["label"].implode()))
    if project.read_metrics("split")["unconfirmed_merges"]:
        yield f"The merges by name are in {MERGE_MAP}. Confirm or undo them in {MERGES}."
    if pending := pending_merges(classes)["raw", "proposed"].rows():
        shown = ", ".join(f"{raw!r} into {name!r}" for raw, name in pending[:3])
        more = f" and {len(pending) - 3:,} more" if len(pending) > 3 else ""
        yield (
            f"Merges that the names suggest, and that are not applied: {shown}{more}. Try them "
            "with `dvc exp run --temp -S canonicalize.accept=all`, or accept some in "
            "`rennet review`."
        )


def _filter(project: Project) -> Iterator[str]:
    metrics = project.read_metrics("filter")
    if metrics["no_pattern"]:
        yield (
            "The filter drops only the images that you labelled no, since they have nothing in "
            "common yet. Label more in `rennet review`."
        )
    if flags := metrics["flags"]:
        counts = ", ".join(f"{count:,} {flag}" for flag, count in flags.items())
        yield f"Flagged, of {metrics['images']:,} images: {counts}. See {FLAGGED}."


def _leaks(project: Project) -> Iterator[str]:
    test = project.read_metrics("audit")["leaks"]["test"]
    total = project.read_metrics("split")["images"]["test"]
    yield (
        f"Leak audit: {test['exact'] + test['copy']:,} of {total:,} test images have a copy in "
        f"train, and {test['scene']:,} share a scene with it."
        + (f" They are in {AUDIT_TABLES}/leaks.csv." if any(test.values()) else "")
    )
