"""Break the gain from the scrape as it came to the best model into steps that add up."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from itertools import pairwise, takewhile
from typing import Any

from rennet.gain.evaluation import BEFORE_RAW, ONE_ENCODER
from rennet.gain.results import Findings, Results, Setting
from rennet.gain.verdict import describe_test_set, join_sentences, state_gain
from rennet.numerics.statistics import Gain
from rennet.split.arms import Change
from rennet.split.scrape import BASELINES

# For each baseline, label space or arm: what the step into it is attributed to.
SOURCES = {
    "scraped": "model",
    "deduplicated": "copies and conflicts",
    "on_topic": "off-topic and filtered",
    "under_cap": "class cap",
    "raw": "your decisions",
    "rescored": "scoring",
    "retrained": "retraining",
    "cleansed": "cleaner data",
}
# The settings of one model, each of which starts from the one before.
SPACES = ("raw", "rescored", "retrained", "cleansed")


@dataclass(frozen=True)
class Step:
    """One step, and the `top1` accuracy after it. `source` is `model`, or a name in `SOURCES`.

    `images` is what it does to the training set, if the results know their arms.
    """

    source: str
    before: Setting
    after: Setting
    top1: float
    gain: Gain
    images: Change | None


def break_down(results: Results, model: str) -> list[Step]:
    """List the steps from the probe on the scrape to `model`'s last label space.

    The first gives the probe its further encoders, and the cleaning up to the raw arm is priced on
    that probe. For a fine-tuned model, the path then goes through the smallest backbone, and ends
    with a step to the largest.
    """
    if not (spaces := _unbroken(results, model)):
        return []
    path = [(model, space) for space in spaces]
    if model in results.sizes:
        path = [(results.by_size[0], spaces[0]), *path, (results.by_size[-1], spaces[-1])]
        if spaces[0] in (of_probe := _unbroken(results, "probe")):
            path = [("probe", space) for space in of_probe[: of_probe.index(spaces[0]) + 1]] + path
    if path[0] == ("probe", "raw"):
        path = [("probe", name) for name in BEFORE_RAW if results.right("probe", name)] + path
    steps = []
    for before, after in pairwise(dict.fromkeys(path)):
        if gain := results.gain(before, after):
            source = SOURCES[after[1]] if before[0] == after[0] else "model"
            images = results.change(before, after)
            steps.append(Step(source, before, after, results.top1(*after), gain, images))
    return steps


def _unbroken(results: Results, model: str) -> list[str]:
    """The model's `SPACES`, from the first that it has until one is missing."""
    has = [space for space in SPACES if results.right(model, space)]
    return list(takewhile(has.__contains__, SPACES[SPACES.index(has[0]) :])) if has else []


def explain_models(
    findings: Findings, steps: Mapping[str, list[Step]], removed: int
) -> dict[str, dict[str, Any]]:
    """Return each model's decomposition, full verdict and breakdown, as values for JSON.

    `steps` is by model, and `removed` is the number of images that cleansing removed. A model with
    no verdict is left out.
    """
    explained = {}
    for model, model_steps in steps.items():
        sentences = describe_cleaning(findings, model_steps)
        decomposition = findings.decompositions.get(model)
        if decomposition and decomposition.merged_classes:
            sentences.append(decomposition.verdict)
        sentences += describe_model_and_cleansing(findings, model, model_steps, removed)
        if sentences:
            gain = findings.gain((model, "random_removal"), (model, "cleansed"))
            explained[model] = (decomposition.to_dict() if decomposition else {}) | {
                "verdict": join_sentences(sentences),
                "breakdown": [asdict(step) for step in model_steps],
                "over_random_removal": gain and asdict(gain),
            }
    return explained


def describe_cleaning(results: Results, steps: list[Step]) -> list[str]:
    """Write the verdict's sentences on all the steps from the scrape to the raw arm."""
    ends = ("probe", BASELINES[0]), ("probe", "raw")
    if not any(step.before == ends[0] for step in steps):
        return []
    change, gain = results.change(*ends), results.gain(*ends)
    if change is None or gain is None:
        return []
    if not change.any:
        return ["No training image was dropped as a copy, as off-topic or by your decisions."]
    done = [f"dropping {change.removed:,}"] if change.removed else []
    done += [f"relabelling {change.relabelled:,}"] if change.relabelled else []
    done += [f"adding {change.added:,}"] if change.added else []
    cause = f"Cleaning the scrape's {change.before:,} training images, by {' and '.join(done)}"
    return state_gain(cause, gain, describe_test_set(results.scenes, results.units))


def describe_model_and_cleansing(
    results: Results, model: str, steps: list[Step], removed: int
) -> list[str]:
    """Write the verdict's sentences on changing the model and on cleansing.

    `removed` is the number of images that cleansing removed.
    """
    tested, sentences = describe_test_set(results.scenes, results.units), []
    for step in steps:
        if step.source == "model":
            cause = f"Going from {step.before[0]} to {step.after[0]}"
            if step.before[1] == ONE_ENCODER:
                cause = "Giving the probe more than one encoder"
            sentences += state_gain(cause, step.gain, tested)
    if not results.right(model, "cleansed"):
        return sentences
    if not removed:
        return [*sentences, "Cleansing removed no image."]
    gain, over_random = (
        results.gain((model, other), (model, "cleansed"))
        for other in ("retrained", "random_removal")
    )
    if gain is None:
        return [*sentences, "What cleansing adds is not known without the canonical arm."]
    labels = "image whose label is" if removed == 1 else "images whose labels are"
    sentences += state_gain(f"Cleansing {removed:,} training {labels} probably wrong", gain, tested)
    if over_random:
        sentences += state_gain("Against removing as many at random", over_random, tested)
    if gain.clear and gain.value < 0:
        sentences.append("So cleansing did harm here.")
    elif gain.clear and over_random and not (over_random.clear and over_random.value > 0):
        sentences.append("So cleansing is not shown to help more than chance.")
    return [*sentences, "The test set is never cleansed: its wrong labels hide part of any gain."]
