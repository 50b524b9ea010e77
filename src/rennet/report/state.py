"""The state of the data set in a few sentences, for the closing output and the report."""

from collections.abc import Iterator

from rennet.project.paths import LEDGER, TRUTH, TRUTH_QUEUE, Project

# A problem is worth the next step if it concerns this share of the images.
WORTH_A_STEP = 0.02
# So many filter labels or true labels give most of what more would.
ENOUGH_LABELS = 100


def what_is_kept(project: Project) -> str:
    split = project.read_metrics("split")
    kept, classes = sum(split["images"].values()), split["classes"]["canonical"]
    return f"The data set has {kept:,} of the {split['files']:,} files, in {classes:,} classes."


def what_is_still_wrong(project: Project) -> Iterator[str]:
    """Say what cleansing did, and how many wrong labels and foreign images are probably left."""
    cleanse, truth = project.read_metrics("cleanse"), project.read_metrics("truth")
    wrong = [(truth["wrong_labels"]["value"], truth["test_images"], "test")]
    if cleanse["ran"]:
        left = cleanse["images"] - cleanse["removed"]
        wrong[:0] = [
            (cleanse["wrong_in_kept"], left, "training"),
            (cleanse["wrong_in_val"], cleanse["val_images"], "val"),
        ]
    yield _cleansing(project)
    if truth["learnt"]:
        counts = (f"{count:,.0f} of {total:,} {fate} labels" for count, total, fate in wrong)
        yield f"Probably still wrong: about {', '.join(counts)}."
    else:
        yield "How many labels are wrong is not known, since no probe predicts them above chance."
    if suspects := project.read_metrics("split")["suspects"]:
        kept = sum(project.read_metrics("split")["images"].values())
        yield f"Kept, but perhaps off topic: {suspects:,} of the {kept:,} images."
    if not truth["answers"] and not next_step(project).endswith(_how_to_answer(project)):
        yield f"To check the test labels, {_how_to_answer(project)}"
    if truth["design"] == "chosen":
        yield (
            f"The answers in {TRUTH} are no random sample, so the true accuracy's interval is "
            f"wide. Answer {TRUTH_QUEUE} from its top."
        )


def _cleansing(project: Project) -> str:
    metrics = project.read_metrics("cleanse")
    if not metrics["ran"]:
        if "obstacle" in metrics:
            return f"Nothing was cleansed, since {metrics['obstacle']}."
        return "Cleansing is off. To leave wrong labels out, add `cleansed` to probe.arms."
    if metrics["vetoed"]:
        return "Cleansing kept every training image, since val shows that removing any hurts."
    if not metrics["removed"]:
        return "Cleansing found no training label that is probably wrong."
    return (
        f"Cleansing leaves out {metrics['removed']:,} of the {metrics['images']:,} training images "
        "as probably mislabelled."
    )


def next_step(project: Project) -> str:
    """The most useful thing to do now. Review comes first, since it can change the test set."""
    split, truth = project.read_metrics("split"), project.read_metrics("truth")
    many_suspects = split["suspects"] >= WORTH_A_STEP * sum(split["images"].values())
    if many_suspects and project.read_metrics("filter")["labels"] < ENOUGH_LABELS:
        return "run `rennet review`, and answer the filter's questions to drop more junk."
    wrong, tested = truth["wrong_labels"]["value"], truth["test_images"]
    in_doubt = wrong >= WORTH_A_STEP * tested or not truth["learnt"]
    if in_doubt and truth["answers"] < min(ENOUGH_LABELS, tested):
        return f"for the true accuracy, {_how_to_answer(project)}"
    if "drawn" in project.read(LEDGER).filter(fate="test")["reason"]:
        return "run `rennet pin`, so that later runs are scored on this test set."
    return "run `rennet export DIR` for the data set, or `rennet predict PATH` to use the model."


def _how_to_answer(project: Project) -> str:
    truth = project.read_metrics("truth")
    rows = f"the first {ENOUGH_LABELS}" if truth["test_images"] > ENOUGH_LABELS else "the"
    return f"copy {rows} rows of {TRUTH_QUEUE} to {TRUTH}, and fill in `true_label`."
