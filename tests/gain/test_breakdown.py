import numpy as np
import pytest

from rennet.config import Evaluate
from rennet.gain.breakdown import break_down, describe_model_and_cleansing
from rennet.gain.evaluation import Scored
from rennet.gain.results import Results


def results(**models):
    """Each setting gets the first so many of 1,000 images right, in both of two seeds."""
    runs = {
        model: {
            seed: Scored({}, {space: np.arange(1000) < n for space, n in counts.items()})
            for seed in ([None] if model == "probe" else [0, 1])
        }
        for model, counts in models.items()
    }
    sizes = {model: len(model) for model in models if model != "probe"}
    return Results(runs, sizes, np.zeros(1000, int), np.arange(1000), Evaluate(resamples=200))


def verdict(found, removed=9):
    return " ".join(
        describe_model_and_cleansing(found, "probe", break_down(found, "probe"), removed)
    )


def test_the_steps_lead_from_the_smallest_model_to_the_largest_and_add_up():
    counts = {"raw": 500, "rescored": 600, "retrained": 610, "cleansed": 680}
    found = results(mid=counts, s={"raw": 450}, largest={"cleansed": 700}, probe={"raw": 400})
    steps = break_down(found, "mid")
    assert [s.source for s in steps] == ["model", "scoring", "retraining", "cleaner data", "model"]
    assert [s.gain.value for s in steps] == pytest.approx([0.05, 0.1, 0.01, 0.07, 0.02])
    assert steps[-1].top1 == pytest.approx(0.45 + sum(s.gain.value for s in steps))
    assert break_down(found, "s")[0].before == ("probe", "raw")


@pytest.mark.parametrize(
    ("cleansed", "random", "words"),
    [
        (700, 590, "a clear gain. The test set is never cleansed"),
        (601, 590, "not shown to help"),
        (700, 699, "not shown to help"),
        (500, 490, "did harm"),
    ],
)
def test_the_verdict_says_when_cleansing_does_not_help(cleansed, random, words):
    found = results(probe={"retrained": 600, "cleansed": cleansed, "random_removal": random})
    assert words in verdict(found) and "removed no image" in verdict(found, removed=0)


def test_without_the_canonical_arm_nothing_is_attributed_to_cleaner_data():
    found = results(probe={"raw": 500, "rescored": 600, "cleansed": 700})
    assert [step.source for step in break_down(found, "probe")] == ["scoring"]
    assert "not known without the canonical arm" in verdict(found)
