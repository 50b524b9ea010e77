"""The report's first screen, and the checks behind its verdict."""

from collections.abc import Iterator

import polars as pl

from rennet.report import problems
from rennet.report.accuracies import describe_choice, headline_measures
from rennet.report.answer import Answer, answer_for
from rennet.report.fitness import Check, Fitness
from rennet.report.page.blocks import Banner, Block, Figure, Item, Items, Panels, Text
from rennet.report.page.tables import table
from rennet.report.run import Run
from rennet.report.state import what_is_kept

TONES = {Fitness.FIT: "good", Fitness.WITH_CARE: "warn", Fitness.UNFIT: "bad"}
OUTCOMES = {Fitness.FIT: "passes", Fitness.WITH_CARE: "needs care", Fitness.UNFIT: "not fit"}
SECTION_OF = {
    problems.LEAKS: "Leaks",
    problems.WRONG_LABELS: "Wrong labels",
    problems.UNLEARNT: "Results by class",
    problems.OFF_TOPIC: "Off topic",
    problems.UNWANTED: "Files",
    problems.COPIES: "Copies and scenes",
    problems.CONFLICTS: "Label conflicts",
    problems.UNUSABLE: "Files",
    problems.SMALL_CLASSES: "Classes",
}


def verdict(run: Run) -> Iterator[Block]:
    answer = answer_for(run)
    yield Banner(answer.verdict, f"{what_is_kept(run)} {answer.reason}", TONES[answer.fitness])
    largest = [Item(p.text, f"{p.title}.", SECTION_OF[p.title]) for p in answer.problems]
    steps = [Item(step[0].upper() + step[1:]) for step in answer.steps]
    yield Panels(
        {
            "Largest problems": [Items(largest, True) if largest else Text("None was found.")],
            "Accuracy (top-1)": list(_accuracy(run, answer)),
            "What to do next": [Items(steps, True)],
        }
    )


def _accuracy(run: Run, answer: Answer) -> Iterator[Block]:
    first, *others = headline_measures(run.project, answer.model, answer.space)
    yield Figure(f"{first.top1:.1%}", f"{first.interval_in_words}, {first.name}.")
    for other in others:
        yield Text(f"{other.top1:.1%} ({other.interval_in_words}) {other.name}.")
    yield Text(describe_choice(run.project), "note")


def checks(run: Run) -> Iterator[Block]:
    yield Text(
        "The verdict judges what remains after cleaning, and follows the worst of these checks. "
        "The shares of wrong labels and of off-topic images are the classifiers' estimates. They "
        "can be too low where classes are hard to tell apart."
    )
    yield from table("", pl.DataFrame(map(_row, answer_for(run).checks)))
    wrong, tested = run.truth["wrong_labels"], run.truth["test_images"]
    if wrong["low"] is not None:
        yield Text(
            f"By your answers, {wrong['low'] / tested:.1%} to {wrong['high'] / tested:.1%} of the "
            "test labels are wrong (95% interval). The check uses the best estimate.",
            "note",
        )


def _row(check: Check) -> dict[str, str]:
    rule = check.rule
    row = {"check": rule.measure, "result": OUTCOMES[check.fitness]}
    if rule.care == 1:
        return row | {"found": "no" if check.share else "yes", "care from": "", "not fit from": ""}
    unfit = f"{rule.unfit:.0%}" if rule.unfit else ""
    return row | {
        "found": f"{check.share:.1%}",
        "care from": f"{rule.care:.0%}",
        "not fit from": unfit,
    }
