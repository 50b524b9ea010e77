"""Break a model's total gain into steps that add up: model, scoring, retraining, cleaner data."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import Any

from rennet.gain.results import Findings, Results, Setting
from rennet.gain.verdict import describe_gain
from rennet.numerics.statistics import Gain

# For each label space or arm: what the step into it is attributed to, and where that step starts.
SOURCES = {
    "rescored": ("scoring", "raw"),
    "retrained": ("retraining", "rescored"),
    "cleansed": ("cleaner data", "retrained"),
}


@dataclass(frozen=True)
class Step:
    """One step, and the `top1` accuracy after it. `source` is `model`, or a name in `SOURCES`."""

    source: str
    before: Setting
    after: Setting
    top1: float
    gain: Gain


def break_down(results: Results, model: str) -> list[Step]:
    """List the steps through `model`'s label spaces, from raw to cleansed.

    For a fine-tuned model, a first step comes from the smallest backbone (or from the probe, if
    `model` is the smallest), and a last step goes to the largest.
    """
    spaces = [space for space in ("raw", *SOURCES) if results.right(model, space)]
    path = [(model, space) for space in spaces]
    if model in results.sizes and path:
        smallest, largest = results.by_size[0], results.by_size[-1]
        first = ("probe" if smallest == model else smallest, spaces[0])
        path = [first, *path, (largest, spaces[-1])]
    steps = []
    for before, after in pairwise(dict.fromkeys(path)):
        source, follows = SOURCES[after[1]] if before[0] == after[0] else ("model", before[1])
        if follows == before[1] and (gain := results.gain(before, after)):
            steps.append(Step(source, before, after, results.top1(*after), gain))
    return steps


def explain_models(
    findings: Findings, steps: Mapping[str, list[Step]], removed: int
) -> dict[str, dict[str, Any]]:
    """Return each model's decomposition, full verdict and breakdown, as values for JSON.

    `steps` is by model, and `removed` is the number of images that cleansing removed. A model with
    no verdict is left out.
    """
    explained = {}
    for model, model_steps in steps.items():
        decomposition = findings.decompositions.get(model)
        sentences = [decomposition.verdict] if decomposition else []
        sentences += describe_model_and_cleansing(findings, model, model_steps, removed)
        if sentences:
            explained[model] = (decomposition.to_dict() if decomposition else {}) | {
                "verdict": " ".join(sentences),
                "breakdown": [asdict(step) for step in model_steps],
            }
    return explained


def describe_model_and_cleansing(
    results: Results, model: str, steps: list[Step], removed: int
) -> list[str]:
    """Write the verdict's sentences on changing the model and on cleansing.

    `removed` is the number of images that cleansing removed.
    """
    sentences = [
        f"Going from {step.before[0]} to {step.after[0]} adds {describe_gain(step.gain)}."
        for step in steps
        if step.source == "model"
    ]
    if not results.right(model, "cleansed"):
        return sentences
    if not removed:
        return [*sentences, "Cleansing removed no image, so it did not help here."]
    gain, over_random = (
        results.gain((model, other), (model, "cleansed"))
        for other in ("retrained", "random_removal")
    )
    if gain is None:
        return [*sentences, "What cleansing adds is not known without the canonical arm."]
    sentences.append(
        f"Cleansing removes {removed:,} of the images, which adds {describe_gain(gain)}."
    )
    if over_random:
        sentences.append(f"Over removing as many at random, it adds {describe_gain(over_random)}.")
    else:
        sentences.append("Without the arm random_removal, that is not checked against chance.")
    if gain.clear and gain.value < 0:
        sentences.append("So cleansing did harm here.")
    elif not gain.clear or (over_random and not (over_random.clear and over_random.value > 0)):
        sentences.append("So cleansing is not shown to help here.")
    return [*sentences, "The test set is never cleansed: its wrong labels hide part of any gain."]
