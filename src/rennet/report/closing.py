"""The output that ends a run: the answer on the data set, where the points came from, remarks."""

import io
import re
from functools import partial
from typing import Any

import polars as pl
from rich.console import Console
from rich.table import Table

from rennet.base.wording import points
from rennet.project.formats import read_json
from rennet.project.paths import DECOMPOSITION, Project
from rennet.report.accuracies import (
    accuracy_table,
    cross_validated_verdict,
    describe_choice,
    steps_table,
)
from rennet.report.answer import answer_for
from rennet.report.facts import Facts
from rennet.report.reasons import REASONS
from rennet.report.remarks import remarks
from rennet.report.state import what_is_kept, what_is_still_wrong
from rennet.report.text import plain_console, plain_table

SPACES = ("raw", "rescored", "retrained")
GAINS = ("definitional", "residual")


def closing_text(project: Project) -> str:
    """The tables and remarks as plain text, the same whatever the terminal."""
    console, summary = plain_console(text := io.StringIO()), project.read_metrics("summary")
    _write_state(console, project, summary)
    _write_gains(console, project, summary)
    for remark in remarks(project):
        console.print(remark, soft_wrap=True)
    return re.sub(r"\n{3,}", "\n\n", re.sub(r" +\n", "\n", text.getvalue()))


def _write_state(console: Console, project: Project, summary: dict[str, Any]) -> None:
    title = "Synthetic sample" if summary["synthetic"] else "Archive"
    facts = Facts(project)
    answer, say = answer_for(facts), partial(console.print, soft_wrap=True)
    say(f"{what_is_kept(facts)}\n{answer.verdict}. {answer.reason}")
    if answer.problems:
        say("\nLargest problems:")
    for number, problem in enumerate(answer.problems, 1):
        say(f"  {number}. {problem.title}. {problem.text}")
    console.print(_funnel(facts.split, title))
    for sentence in what_is_still_wrong(facts):
        say(sentence)
    say(f"\n{describe_choice(project)}")
    if summary["cleansed"]:
        say("`rennet predict` and `rennet export-model` use its cleansed arm.")
    console.print(_plain(accuracy_table(project, summary["model"], summary["label_space"])))
    say("Next: " + "\nThen: ".join(answer.steps) + "\n")


def _write_gains(console: Console, project: Project, summary: dict[str, Any]) -> None:
    classes, models = project.read_metrics("split")["classes"], project.read_metrics("evaluation")
    if classes["canonical"] < classes["raw"]:
        console.print(_by_label_space(models, SPACES, GAINS, summary["synthetic"]))
    elif len(models) > 1:
        console.print(_by_label_space(models, ("raw", "cleansed"), (), summary["synthetic"]))
    if len(steps := steps_table(project, summary["model"])):
        console.print(_plain(steps))
    if decomposition := read_json(project / DECOMPOSITION).get(summary["model"]):
        console.print(f"{summary['model']}: {decomposition['verdict']}")
    console.print(f"{cross_validated_verdict(project)}\n".lstrip(), soft_wrap=True)


def _funnel(split: dict[str, Any], title: str) -> Table:
    table = plain_table(title, "count")
    table.add_column("because" if split["dropped"] else "")
    table.add_row("files in", f"{split['files']:,}")
    for reason, count in sorted(split["dropped"].items(), key=lambda item: -item[1]):
        table.add_row(f"  dropped: {reason}", f"{count:,}", REASONS.get(reason))
    for fate, count in split["images"].items():
        table.add_row(f"  {fate}", f"{count:,}")
    classes = split["classes"]
    if classes["canonical"] < classes["raw"]:
        for space, count in classes.items():
            table.add_row(f"{space} classes", f"{count:,}")
    if (tested := split["tested_classes"]) != classes:
        table.add_row("raw classes in test", f"{tested['raw']:,}")
    return table


def _by_label_space(
    models: dict[str, Any], spaces: tuple[str, ...], gains: tuple[str, ...], synthetic: bool
) -> Table:
    table = plain_table("Test top-1, synthetic" if synthetic else "Test top-1", *spaces, *gains)
    for model, scores in models.items():
        table.add_row(
            model,
            *(f"{scores[space]['top1']:.1%}" if space in scores else "-" for space in spaces),
            *(points(scores[gain]) if gain in scores else "-" for gain in gains),
        )
    return table


def _plain(rows: pl.DataFrame) -> Table:
    table = plain_table(*rows.columns)
    for row in rows.iter_rows():
        table.add_row(*row)
    return table
