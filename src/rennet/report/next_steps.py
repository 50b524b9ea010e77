"""What to do next with a data set, the most useful step first."""

from collections.abc import Collection, Iterator

from rennet.base.errors import some
from rennet.base.wording import points
from rennet.project.paths import AUDIT_TABLES, COPY_FIXES
from rennet.report import fitness
from rennet.report.facts import Facts

# A problem is worth a step if it concerns this share of the images.
WORTH_A_STEP = 0.02
# So many filter labels or true labels give most of what more would.
ENOUGH_LABELS = 100
EXPORT = "run `rennet export DIR` for the data set, or `rennet export-model DIR` for the model."


def next_steps(facts: Facts, failed: Collection[fitness.Rule]) -> Iterator[str]:
    """Yield each step as a clause. Those that can change the test set come first."""
    project, truth = facts.project, facts.truth
    if fitness.LEAKS in failed:
        yield (
            f"check the pairs in {AUDIT_TABLES}/leaks.csv, and add the true ones to {COPY_FIXES}, "
            "so that the next run keeps them out of different splits."
        )
    if fitness.UNLEARNT in failed:
        yield "browse each class in `rennet review`, to see whether its images fit its label."
    many_suspects = facts.split["suspects"] >= WORTH_A_STEP * facts.kept
    unasked = project.read_metrics("filter")["labels"] < ENOUGH_LABELS
    if fitness.OFF_TOPIC in failed or (many_suspects and unasked):
        yield "run `rennet review`, and drop the junk that is left."
    if fitness.TRAINING_LABELS in failed:
        yield "run `rennet review`, and confirm or correct the most doubted labels."
    wrong, tested = facts.wrong_labels["test"]
    in_doubt = wrong >= WORTH_A_STEP * tested or not truth["learnt"] or facts.unexplained_mistakes
    unanswered = min(ENOUGH_LABELS, tested) - truth["answers"] - truth["skipped"]
    if in_doubt and unanswered > 0:
        yield f"check {unanswered:,} test labels in `rennet review`, for the true accuracy."
    yield from _more_images(facts, failed)
    if "drawn" in facts.ledger.filter(fate="test")["reason"]:
        yield "run `rennet pin` and commit, so `rennet diff` scores later runs on this test set."


def _more_images(facts: Facts, failed: Collection[fitness.Rule]) -> Iterator[str]:
    curve = facts.project.read_metrics("mistakes")["more_images"]
    if fitness.THIN in failed or fitness.UNTESTED in failed:
        smallest = facts.class_sizes.sort("train", "class")["class"].head(3)
        yield f"add images to the smallest classes, such as {some(smallest)}."
    elif curve and curve["verdict"] == "help":
        yield (
            f"add images. Their last doubling gained {points(curve['gain'])} points (95% interval "
            f"{points(curve['gain_low'])} to {points(curve['gain_high'])})."
        )
    elif fitness.WIDTH in failed:
        yield "add images, so that the test set is large enough to compare models on."
