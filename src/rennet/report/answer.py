"""The answer that opens the report and the closing output, so that the two always agree."""

from dataclasses import dataclass
from itertools import islice

from rennet.report.facts import Facts
from rennet.report.fitness import Check, Fitness, check_fitness
from rennet.report.next_steps import EXPORT, next_steps
from rennet.report.problems import Problem, find_problems

MOST_PROBLEMS = MOST_STEPS = 3
VERDICTS = {
    Fitness.FIT: "Fit to train on",
    Fitness.WITH_CARE: "Fit to train on, with care",
    Fitness.UNFIT: "Not fit to train on yet",
}


@dataclass(frozen=True)
class Answer:
    """The verdict's `checks` and `reason`, the largest `problems`, and the next `steps`.

    `model` and `space` are those of the accuracy that was checked.
    """

    model: str
    space: str
    checks: list[Check]
    reason: str
    problems: list[Problem]
    steps: list[str]

    @property
    def fitness(self) -> Fitness:
        return max(check.fitness for check in self.checks)

    @property
    def verdict(self) -> str:
        return VERDICTS[self.fitness]


def answer_for(facts: Facts) -> Answer:
    """Judge the data set by its first model, in that model's first label space.

    A problem that makes it unfit comes first. The others are ranked by their share, so a leak that
    was removed counts as much as one that remains.
    """
    model, scores = next(iter(facts.project.read_metrics("evaluation").items()))
    space = next(iter(scores), "raw")
    checks = check_fitness(facts, scores[space])
    blocking = {check.rule.problem for check in checks if check.fitness == Fitness.UNFIT}
    problems = sorted(find_problems(facts), key=lambda problem: problem.title not in blocking)
    last = [] if blocking else [EXPORT]
    steps = next_steps(facts, [check.rule for check in checks if check.fitness])
    first = islice(steps, MOST_STEPS - len(last))
    reason = _reason(checks, facts)
    return Answer(model, space, checks, reason, problems[:MOST_PROBLEMS], [*first, *last])


def _reason(checks: list[Check], facts: Facts) -> str:
    """State each failed check, the worst first, and warn against a split that leaked."""
    failed = sorted((check for check in checks if check.fitness), key=lambda check: -check.fitness)
    findings = "; ".join(check.finding for check in failed)
    reason = f"After cleaning, {findings or f'it passes all {len(checks)} checks'}."
    if leaked := len(facts.removed_leaks.filter(fate="test")):
        reason += (
            f" The archive's own split leaked {leaked:,} of {facts.split['images']['test']:,} test "
            "images, so train on the cleaned one."
        )
    return reason
