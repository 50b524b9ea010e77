"""The short table that ends a run."""

import io
from typing import Any

from rich.console import Console
from rich.table import Table

from rennet.base.wording import points
from rennet.project.formats import read_json
from rennet.project.paths import DECOMPOSITION, Project
from rennet.report.remarks import remarks
from rennet.report.text import plain_console, plain_table

SPACES = ("raw", "rescored", "retrained")
GAINS = ("definitional", "residual")


def closing_text(project: Project) -> str:
    """The tables and remarks as plain text, the same whatever the terminal."""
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
    for remark in remarks(project):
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
