from dataclasses import replace

import numpy as np
import polars as pl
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


def test_the_steps_lead_from_the_scrape_to_the_largest_model_and_add_up():
    counts = {"raw": 500, "rescored": 600, "retrained": 610, "cleansed": 680}
    probe = {"scraped": 360, "deduplicated": 350, "on_topic": 380, "raw": 400}
    found = results(mid=counts, s={"raw": 450}, largest={"cleansed": 700}, probe=probe)
    steps = break_down(found, "mid")
    assert [(s.source, round(1000 * s.gain.value)) for s in steps] == [
        ("copies and conflicts", -10),
        ("off-topic and filtered", 30),
        ("your decisions", 20),
        ("model", 50),
        ("model", 50),
        ("scoring", 100),
        ("retraining", 10),
        ("cleaner data", 70),
        ("model", 20),
    ]
    assert steps[-1].top1 == pytest.approx(0.36 + sum(s.gain.value for s in steps))
    assert break_down(found, "s")[3].before == ("probe", "raw")


def test_a_backbone_with_no_raw_arm_joins_the_probes_path_where_it_can():
    probe = {"scraped": 390, "raw": 400, "rescored": 450, "retrained": 460}
    steps = break_down(results(big={"retrained": 600}, probe=probe), "big")
    assert [step.source for step in steps[1:]] == ["scoring", "retraining", "model"]
    assert sum(step.gain.value for step in steps) == pytest.approx(0.21)


def test_an_accuracys_interval_counts_scenes_and_not_their_frames():
    alone = results(probe={"raw": 500})
    assert alone.interval("probe", "raw") == pytest.approx((0.469, 0.531), abs=1e-3)
    low, high = replace(alone, scenes=np.arange(1000) // 10).interval("probe", "raw")
    assert (low, high) == pytest.approx((0.403, 0.597), abs=3e-3)  # Wilson's for 50 of 100.


@pytest.mark.parametrize(
    ("cleansed", "random", "words"),
    [
        (700, 590, "a clear gain. The test set is never cleansed"),
        (601, 590, "). 1,000 test images are too few to call that a gain."),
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


@pytest.mark.parametrize(("lost", "won"), [(0.005, 0.025), (0.02, 0.02), (0.01, 0.05)])
def test_a_cleaning_steps_interval_covers_when_few_predictions_change(lost, won):
    rng, images, held = np.random.default_rng(0), np.arange(100), []
    for draws in rng.random((300, 100)):
        right = {"retrained": draws > won, "cleansed": draws < 1 - lost}
        found = Results({"probe": {None: Scored({}, right)}}, {}, images, images, Evaluate())
        gain = found.gain(("probe", "retrained"), ("probe", "cleansed"))
        held.append(gain.low <= won - lost <= gain.high or not (gain.lost or gain.won))
    assert np.mean(held) >= 0.95


def test_two_models_that_get_the_same_images_right_may_still_differ():
    images, arm = np.arange(50), pl.DataFrame({"md5": ["a", "b"], "target": "x", "fate": "train"})
    runs = {"probe": {None: Scored({}, dict.fromkeys(["retrained", "cleansed"], images < 40))}}
    for cleansed, differs in ((arm, False), (arm[:1], True)):
        arms = {"canonical": arm, "cleansed": cleansed}
        found = Results(runs, {}, images, images, Evaluate(), arms=arms)
        gain = found.gain(("probe", "retrained"), ("probe", "cleansed"))
        assert gain.value == 0 and (gain.low < 0 < gain.high) == differs
        # Folds have no one training set, so their probabilities tell.
        sure = {"retrained": np.full(50, 0.8), "cleansed": np.full(50, 0.8 + differs / 10)}
        folds = {"probe": {None: Scored({}, runs["probe"][None].right, sure=sure)}}
        found = Results(folds, {}, images, images, Evaluate())
        assert (found.gain(("probe", "retrained"), ("probe", "cleansed")).low < 0) == differs


def test_four_images_won_and_none_lost_do_not_exclude_zero():
    found = results(probe={"scraped": 500, "raw": 504, "rescored": 508, "retrained": 508})
    cleaning, scoring, _ = (step.gain for step in break_down(found, "probe"))
    assert cleaning.low < 0 < cleaning.value < cleaning.high and not cleaning.clear
    assert scoring.low > 0  # The paper's bootstrap.
