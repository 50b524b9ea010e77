"""The short table that ends a run."""

import io
from typing import Any

from rich.console import Console
from rich.table import Table

from rennet.config import read_yaml
from rennet.core.wording import points
from rennet.report.text import plain_console, plain_table
from rennet.store.formats import read_json
from rennet.store.project import (
    AUDIT_TABLES,
    DECOMPOSITION,
    FILTER_LABELS,
    FLAGGED,
    LEDGER,
    MERGE_MAP,
    MERGES,
    REPORT,
    RESULT_TABLES,
    Project,
)

SPACES = ("raw", "rescored", "retrained")
GAINS = ("definitional", "residual")


def print_closing_table(project: Project) -> None:
    _write(plain_console(), project)


def closing_text(project: Project) -> str:
    """The same table, whatever the terminal's width and encoding."""
    _write(plain_console(text := io.StringIO()), project)
    return text.getvalue()


def _write(console: Console, project: Project) -> None:
    """Files in, dropped by reason, classes, and each recogniser's three accuracies."""
    split = project.read_metrics("split")
    summary = project.read_metrics("summary")
    synthetic = summary["synthetic"]
    console.print(_funnel(split, "Synthetic sample" if synthetic else "Archive"))
    console.print(_accuracies(project.read_metrics("evaluation"), synthetic))
    if found := read_json(project / DECOMPOSITION).get(summary["model"]):
        if steps := found.get("breakdown"):
            console.print(_breakdown(steps))
        console.print(f"{summary['model']}: {found['verdict']}\n")
    for remark in _remarks(project, split):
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


def _remarks(project: Project, split: dict[str, Any]) -> list[str]:
    remarks = []
    found = project.read_metrics("filter")
    if found.get("c") is None:
        remarks.append(
            f"The filter is off. Give filter.keep and filter.drop prompts in params.yaml, or at "
            f"least five labels of each kind in {FILTER_LABELS}."
        )
    if flags := found.get("flags"):
        counts = ", ".join(f"{count:,} {flag}" for flag, count in flags.items())
        remarks.append(f"Flagged: {counts}. See {FLAGGED}, and quality.drop in params.yaml.")
    if split["unconfirmed_merges"]:
        remarks.append(f"The merges are in {MERGE_MAP}. Confirm or undo them in {MERGES}.")
    if count := split["classes_missing_a_split"]:
        remarks.append(f"Classes that are missing from train, val or test: {count}.")
    if count := split.get("single_scene_classes"):
        remarks.append(
            f"Classes that show one scene, and so can't be tested honestly: {count}. "
            f"They head {AUDIT_TABLES}/scenes.csv."
        )
    if leaks := project.read_metrics("audit").get("leaks"):
        test = leaks["test"]
        remarks.append(
            f"Leak audit: test images with a copy in train: {test['exact'] + test['copy']:,}. "
            f"With a shared scene: {test['scene']:,}."
            + (f" They are in {AUDIT_TABLES}/leaks.csv." if any(test.values()) else "")
        )
    stages = read_yaml(project / "dvc.yaml")["stages"]
    if frozen := [name for name, stage in stages.items() if stage.get("frozen")]:
        remarks.append(
            f"Frozen, so changes to their inputs are not seen: {', '.join(frozen)}. "
            f"Undo that with `dvc unfreeze {' '.join(frozen)}`."
        )
    remarks.append(f"Every file's fate is in {LEDGER}, and more results in {RESULT_TABLES}/.")
    if "report" in stages:
        remarks.append(f"Open {REPORT} to see the pictures, and run `rennet review` to decide.")
    return remarks
