"""The summary that ends a run: a few tables, then what the data set lacks and what to do next."""

import io
from collections.abc import Iterator
from typing import Any

import polars as pl
from rich.console import Console
from rich.table import Table

from rennet.base.errors import some
from rennet.base.wording import points
from rennet.config import read_yaml
from rennet.merges.merge_map import pending_merges
from rennet.merges.tables import read_merge_map
from rennet.project.csv_outputs import read_output
from rennet.project.fates import KEPT
from rennet.project.formats import read_json
from rennet.project.paths import (
    AUDIT_TABLES,
    DECOMPOSITION,
    DEPARTED,
    FILTER_LABELS,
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
from rennet.report.reasons import REASONS
from rennet.report.text import plain_console, plain_table
from rennet.split.losses import classes_without, dropped_classes
from rennet.split.units import has_user_groups

SPACES = ("raw", "rescored", "retrained")
GAINS = ("definitional", "residual")
# Enough to name every class that is concerned, in all but a scrape of thousands of queries.
MOST_CLASSES = 100


def closing_text(project: Project) -> str:
    """The tables and remarks as plain text, the same whatever the terminal."""
    _write(plain_console(text := io.StringIO()), project)
    return text.getvalue()


def _write(console: Console, project: Project) -> None:
    """Print the counts of files and classes, the accuracies, the verdict, and the remarks."""
    split = project.read_metrics("split")
    summary = project.read_metrics("summary")
    synthetic = summary["synthetic"]
    console.print(_funnel(split, "Synthetic sample" if synthetic else "Archive"))
    console.print(_accuracies(project.read_metrics("evaluation"), synthetic))
    if decomposition := read_json(project / DECOMPOSITION).get(summary["model"]):
        if steps := decomposition.get("breakdown"):
            console.print(_breakdown(steps))
        console.print(f"{summary['model']}: {decomposition['verdict']}\n")
    for remark in _remarks(project):
        console.print(remark, soft_wrap=True)


def _funnel(split: dict[str, Any], title: str) -> Table:
    table = plain_table(title, "count")
    dropped = sorted(split["dropped"].items(), key=lambda item: -item[1])
    for name, count in [
        ("files in", split["files"]),
        *((f"  dropped: {reason}", count) for reason, count in dropped),
        *((f"  {fate}", count) for fate, count in split["images"].items()),
        *((f"{space} classes", count) for space, count in split["classes"].items()),
    ]:
        table.add_row(name, f"{count:,}")
    if (tested := split["tested_classes"]) != split["classes"]:
        table.add_row("raw classes in test", f"{tested['raw']:,}")
    return table


def _accuracies(models: dict[str, Any], synthetic: bool) -> Table:
    table = plain_table("Test top-1, synthetic" if synthetic else "Test top-1", *SPACES, *GAINS)
    for model, scores in models.items():
        table.add_row(
            model,
            *(f"{scores[space]['top1']:.1%}" if space in scores else "-" for space in SPACES),
            *(points(scores[gain]) if gain in scores else "-" for gain in GAINS),
        )
    return table


def _breakdown(steps: list[dict[str, Any]]) -> Table:
    table = plain_table("Where the points came from", "points", "95% interval", "top-1")
    start = steps[0]["top1"] - steps[0]["gain"]["value"]
    table.add_row(", ".join(steps[0]["before"]), "", "", f"{start:.1%}")
    for step in steps:
        gain, source = step["gain"], step["source"]
        table.add_row(
            f"  model: {step['after'][0]}" if source == "model" else f"  {source}",
            points(gain["value"]),
            f"[{points(gain['low'])}, {points(gain['high'])}]",
            f"{step['top1']:.1%}",
        )
    return table


def _remarks(project: Project) -> Iterator[str]:
    """Yield the sentences that follow the tables.

    Losses come first, since a user who expects none would not look for them.
    """
    ledger = project.read(LEDGER)
    yield from _departures(project, ledger)
    yield from _dropped(ledger)
    yield from _unmatched_rows(project)
    yield from _gaps(ledger)
    yield from _conflicts(project, ledger)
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
    yield f"Open {REPORT} to see the pictures, and run `rennet review` to decide."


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
    if count := ledger.filter(reason="label_conflict")["group"].n_unique():
        yield (
            f"Photographs dropped for being in several classes: {count:,}. They are in "
            f"{AUDIT_TABLES}/conflicts.csv. To keep one, confirm its label in {LABEL_FIXES}, or "
            f"merge the classes in {MERGES}."
        )
    if count := project.read_metrics("audit")["conflicts"]["test_images_in_them"]:
        yield f"Test images whose photograph is also tested under another class: {count:,}."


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
    elif metrics["c"] is None:
        yield (
            "The filter is off. Give filter.keep and filter.drop prompts in params.yaml, or at "
            f"least five labels of each kind in {FILTER_LABELS}."
        )
    if flags := metrics["flags"]:
        counts = ", ".join(f"{count:,} {flag}" for flag, count in flags.items())
        yield f"Flagged: {counts}. See {FLAGGED}, and quality.drop in params.yaml."


def _leaks(project: Project) -> Iterator[str]:
    test = project.read_metrics("audit")["leaks"]["test"]
    yield (
        f"Leak audit: test images with a copy in train: {test['exact'] + test['copy']:,}. "
        f"With a shared scene: {test['scene']:,}."
        + (f" They are in {AUDIT_TABLES}/leaks.csv." if any(test.values()) else "")
    )
