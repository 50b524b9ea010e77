"""The short table that ends a run."""

from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from rennet.config import read_yaml
from rennet.store.project import FILTER_LABELS, LEDGER, MERGE_MAP, MERGES, Project

SPACES = ("raw", "rescored", "retrained")
GAINS = ("definitional", "residual")


def print_closing_table(project: Project) -> None:
    """Files in, dropped by reason, classes, and each recogniser's three accuracies."""
    split = project.read_metrics("split")
    synthetic = project.read_metrics("summary")["synthetic"]
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(_funnel(split, "Synthetic sample" if synthetic else "Archive"))
    console.print(_accuracies(project.read_metrics("evaluation"), synthetic))
    for remark in _remarks(project, split):
        console.print(remark, soft_wrap=True)


def _table(first: str, *others: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    table.add_column(first, overflow="fold")
    for header in others:
        table.add_column(header, justify="right", no_wrap=True)
    return table


def _funnel(split: dict[str, Any], title: str) -> Table:
    table = _table(title, "count")
    dropped = sorted(split["dropped"].items(), key=lambda item: -item[1])
    for name, count in [
        ("files in", split["files"]),
        *((f"  dropped: {reason}", count) for reason, count in dropped),
        *((f"  {fate}", count) for fate, count in split["images"].items()),
        *((f"{space} classes", count) for space, count in split["classes"].items()),
    ]:
        table.add_row(name, f"{count:,}")
    return table


def _accuracies(models: dict[str, Any], synthetic: bool) -> Table:
    table = _table("Test top-1, synthetic" if synthetic else "Test top-1", *SPACES, *GAINS)
    for model, scores in models.items():
        table.add_row(
            model + (f", {len(scores['seeds'])} seeds" if "seeds" in scores else ""),
            *(f"{scores[space]['top1']:.1%}" if space in scores else "-" for space in SPACES),
            *(f"{100 * scores[gain]:+z.1f}" if gain in scores else "-" for gain in GAINS),
        )
    return table


def _remarks(project: Project, split: dict[str, Any]) -> list[str]:
    remarks = [
        "definitional: points gained by scoring the raw model in the merged labels.",
        f"residual: points that retraining adds. One test image is worth "
        f"{100 / split['images']['test']:.2g} points.",
    ]
    if not project.read_metrics("filter")["labels"]:
        remarks.append(f"The filter kept every image, since {FILTER_LABELS} has no labels.")
    if count := split["unconfirmed_merges"]:
        remarks.append(
            f"Merged classes that rest on names alone: {count}. "
            f"See {MERGE_MAP}, and confirm or undo them in {MERGES}."
        )
    if count := split["classes_missing_a_split"]:
        remarks.append(f"Classes that are missing from train, val or test: {count}.")
    stages = read_yaml(project / "dvc.yaml")["stages"]
    if frozen := [name for name, stage in stages.items() if stage.get("frozen")]:
        remarks.append(
            f"Frozen, so changes to their inputs are not seen: {', '.join(frozen)}. "
            f"Undo that with `dvc unfreeze {' '.join(frozen)}`."
        )
    return [*remarks, f"Every file's fate is in {LEDGER}."]
