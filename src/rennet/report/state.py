"""The state of the data set in a few sentences, for the closing output and the report."""

from collections.abc import Iterator

from rennet.project.paths import TRUTH, TRUTH_QUEUE
from rennet.report.facts import HARD_OR_WRONG, Facts
from rennet.report.next_steps import ENOUGH_LABELS


def what_is_kept(facts: Facts) -> str:
    files, classes = facts.split["files"], facts.split["classes"]["canonical"]
    return f"The data set has {facts.kept:,} of the {files:,} files, in {classes:,} classes."


def what_is_still_wrong(facts: Facts) -> Iterator[str]:
    """Say what cleansing did, how many wrong labels are probably left, and how to find out."""
    truth = facts.truth
    yield _cleansing(facts)
    if truth["learnt"]:
        counts = (
            f"{n:,.0f} of {of:,} {fate} labels" for fate, (n, of) in facts.wrong_labels.items()
        )
        yield f"Probably still wrong: about {', '.join(counts)}."
        if mistakes := facts.unexplained_mistakes:
            yield (
                f"The probe disputes {mistakes:,} of the {truth['test_images']:,} test labels. "
                f"{HARD_OR_WRONG}"
            )
    else:
        yield "How many labels are wrong is not known, since no classifier beats chance on them."
    if truth["wrong_labels"]["low"] is not None:
        low, high = (truth["wrong_labels"][end] for end in ("low", "high"))
        span = f"{low:,.0f}" if low == high else f"{low:,.0f} to {high:,.0f} (95% interval)"
        yield f"Your answers put the wrong test labels at {span}."
    if not truth["answers"]:
        rows = f"the first {ENOUGH_LABELS}" if truth["test_images"] > ENOUGH_LABELS else "the"
        yield (
            f"To check the test labels, use `rennet review`, or copy {rows} rows of {TRUTH_QUEUE} "
            f"to {TRUTH} and fill in `true_label`."
        )
    if truth["design"] == "chosen":
        yield (
            f"The answers in {TRUTH} are no random sample, so the true accuracy's interval is "
            f"wide. Answer {TRUTH_QUEUE} from its top."
        )


def _cleansing(facts: Facts) -> str:
    metrics = facts.cleanse
    if not metrics["ran"]:
        if "obstacle" in metrics:
            return (
                f"Cleansing kept every image: it can't judge labels, since {metrics['obstacle']}."
            )
        return "Cleansing is off. To leave wrong labels out, add `cleansed` to probe.arms."
    if metrics["vetoed"]:
        return "Cleansing kept every training image, since val shows that removing any hurts."
    if not metrics["removed"]:
        return "Cleansing found no training label that is probably wrong."
    return (
        f"Cleansing leaves out {metrics['removed']:,} of the {metrics['images']:,} training images "
        "for their doubtful labels."
    )
