"""One path from the plainest setting to the last, in steps whose gains add up."""

from dataclasses import dataclass
from itertools import pairwise

from rennet.gain.results import Results, Setting
from rennet.gain.verdict import judged
from rennet.numerics.statistics import Gain

# What the step into each label space or arm is put down to, and the one that it must follow.
SOURCES = {
    "rescored": ("scoring", "raw"),
    "retrained": ("retraining", "rescored"),
    "cleansed": ("cleaner data", "retrained"),
}


@dataclass(frozen=True)
class Step:
    """`top1` is the accuracy after it. `source` is `model`, or one of `SOURCES`."""

    source: str
    before: Setting
    after: Setting
    top1: float
    gain: Gain


def break_down(results: Results, model: str) -> list[Step]:
    """The path starts at the smallest backbone, or else the probe, and ends at the largest."""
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


def price_the_rest(results: Results, model: str, steps: list[Step], removed: int) -> list[str]:
    """The verdict's sentences on the model and on cleaner data. `removed` counts images."""
    sentences = [
        f"Going from {step.before[0]} to {step.after[0]} adds {judged(step.gain)}."
        for step in steps
        if step.source == "model"
    ]
    if not results.right(model, "cleansed"):
        return sentences
    if not removed:
        return [*sentences, "Cleansing removed no image, so it did not help here."]
    gain, beyond = (
        results.gain((model, other), (model, "cleansed"))
        for other in ("retrained", "random_removal")
    )
    if gain is None:
        return [*sentences, "What cleansing adds is not known without the canonical arm."]
    sentences.append(f"Cleansing removes {removed:,} of the images, which adds {judged(gain)}.")
    if beyond:
        sentences.append(f"Over removing as many at random, it adds {judged(beyond)}.")
    else:
        sentences.append("Without the arm random_removal, that is not checked against chance.")
    if gain.clear and gain.value < 0:
        sentences.append("So cleansing did harm here.")
    elif not gain.clear or (beyond and not (beyond.clear and beyond.value > 0)):
        sentences.append("So cleansing is not shown to help here.")
    return [*sentences, "The test set is never cleansed: its wrong labels hide part of any gain."]
