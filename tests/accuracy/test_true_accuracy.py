"""The true accuracy, against planted true labels."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import stats

from rennet.accuracy.true_accuracy import JudgedTest, true_accuracies
from rennet.accuracy.truth_answers import match_answers
from rennet.accuracy.truth_estimate import Outcomes, estimate_accuracy, estimate_mean
from rennet.accuracy.truth_sample import Sample, find_sample, lots_of, queue_order, strata_of
from rennet.cleansing.evidence import Judged
from rennet.config import Evaluate

SIZE = 600


def population(judge, rng):
    """A model's outcomes, and whether the given labels call it right."""
    chance = rng.beta(0.25, 0.06, SIZE)
    right = rng.random(SIZE) < chance
    predicted = {
        "calibrated": chance,
        "overconfident": chance.round(),
        "useless": rng.permutation(chance),
        "blind to junk": chance,
    }[judge]
    if judge == "blind to junk":
        right &= rng.random(SIZE) > 0.06
    agrees = right & (rng.random(SIZE) > 0.2)
    return Outcomes(agrees * 1.0, predicted, np.zeros(SIZE), np.ones(SIZE), right * 1.0), agrees


def simulate(judge, user, draws=100):
    """The errors, the share of the intervals that cover, and their mean width."""
    rng = np.random.default_rng(0)
    outcomes, agrees = population(judge, rng)
    strata = strata_of(np.maximum(outcomes.predicted, 1 - outcomes.predicted))
    truth, labels, found = outcomes.observed.mean(), np.arange(SIZE) % 10, []
    for lots in rng.random((draws, SIZE)):
        queue = queue_order(lots, strata)
        first, mistakes = queue[:100], queue[:100][outcomes.observed[queue[:100]] == 0]
        rows = {
            "skips hard ones": np.setdiff1d(first, mistakes[:6]),
            "random": rng.permutation(SIZE)[:100],
            "mistakes": np.flatnonzero(~agrees),
            "two classes": np.flatnonzero(labels < 2),
            "old queue": queue_order(lots, np.where(labels < 2, 2 - strata, strata))[:100],
        }.get(user)
        answered = np.isin(np.arange(SIZE), queue[:user] if rows is None else rows)
        sample = find_sample(lots, strata, answered, agrees[:, None] * 1.0, labels)
        seen = replace(outcomes, observed=np.where(answered, outcomes.observed, np.nan))
        estimate = estimate_mean(seen, sample)
        found.append((estimate.value - truth, estimate.low - truth, estimate.high - truth))
    errors, lows, highs = np.array(found).T
    return errors, np.mean((lows <= 0) & (highs >= 0)), np.mean(highs - lows)


@pytest.mark.parametrize("judge", ["calibrated", "overconfident", "useless", "blind to junk"])
def test_the_interval_covers_for_any_number_and_choice_of_answers(judge):
    users = ["skips hard ones", "random", "mistakes", "two classes", "old queue"]
    for user in [1, 5, 10, 30, 100, SIZE - 1, *users]:
        assert simulate(judge, user, 40)[1] >= 0.95, user


@pytest.mark.parametrize("count", [100, SIZE])
def test_the_wider_interval_covers_the_accuracy_of_the_source(count):
    rng, rows, covered = np.random.default_rng(0), np.arange(SIZE), []
    for _ in range(300):
        outcomes, _ = population("calibrated", rng)
        seen = replace(outcomes, observed=np.where(rows < count, outcomes.observed, np.nan))
        found = estimate_accuracy(seen, Sample(0 * rows, rows < count, "queue"), rows)
        covered.append(found.population_low <= 0.25 / (0.25 + 0.06) <= found.population_high)
    assert np.mean(covered) > 0.93


def test_a_hundred_answers_beat_a_plain_random_sample():
    errors, _, width = simulate("calibrated", 100)
    assert np.mean(abs(errors) < 0.03) > 0.9 and width < 0.13  # Wilson's interval is 0.15 wide.
    assert simulate("calibrated", "random")[2] < 0.16


def test_answering_only_the_mistakes_does_not_flatter_the_model():
    assert simulate("calibrated", "mistakes", 10)[0].max() < 0.01


@pytest.mark.parametrize(("right", "count"), [(1, 1), (10, 10), (27, 30), (50, 100)])
def test_with_one_stratum_and_no_prediction_it_is_clopper_and_pearsons_interval(right, count):
    rows = np.arange(100_000)
    observed = np.where(rows < count, rows < right, np.nan)
    ones = np.ones(len(rows))
    outcomes = Outcomes(ones, ones, 0 * ones, ones, observed)
    estimate = estimate_mean(outcomes, Sample(0 * rows, rows < count, "queue"))
    assert estimate.low == pytest.approx(
        stats.binomtest(right, count).proportion_ci().low, abs=1e-3
    )


def test_new_images_and_the_order_of_files_leave_the_queues_order_alone():
    md5s, strata = pl.Series([f"{i:032x}" for i in range(200)]), np.arange(200) % 3
    whole = md5s[queue_order(lots_of(md5s), strata)].to_list()
    part = md5s[149::-1][queue_order(lots_of(md5s[149::-1]), strata[149::-1])].to_list()
    assert part == [md5 for md5 in whole if int(md5, 16) < 150]


CANONICAL = {"a1": "a", "a2": "a", "b": "b"}
# An image's label, its true label, and the predictions: raw for two seeds, and then canonical.
IMAGES = [
    ("a1", "a1", "a1", "a1", "a"),
    ("a1", "a2", "a2", "a1", "a"),
    ("a2", "b", "b", "b", "a"),
    ("b", "none", "b", "b", "b"),
    ("b", "b", "a1", "b", "b"),
    ("b", "a2", "a1", "a1", "a"),
]


def metrics(truths):
    labels, _, first, second, merged = zip(*IMAGES, strict=True)
    md5s = [f"{i:032x}" for i in range(len(IMAGES))]
    images = pl.DataFrame({"path": md5s, "md5": md5s, "unit": md5s, "label": labels})
    images = images.with_columns(fate=pl.lit("test"), target=pl.col("label").replace(CANONICAL))
    own = (images["target"] == "b").to_numpy().astype(int)
    posterior = np.tile([0.75, 0.25], (len(own), 1))
    judged = Judged(
        posterior[:, 1], images["target"], ["a", "b"], np.c_[own, 1 - own], posterior, own
    )
    runs = [
        ("raw", 1, "raw", first),
        ("raw", 2, "raw", second),
        ("rescored", 1, "canonical", merged),
    ]
    predictions = pl.concat(
        images["md5", "label"].with_columns(
            model=pl.lit("m"),
            space=pl.lit(space),
            seed=seed,
            names=pl.lit(names),
            predicted=pl.Series(predicted),
        )
        for space, seed, names, predicted in runs
    )
    text = "md5,true_label\n" + "".join(f"{m},{t}\n" for m, t in zip(md5s, truths, strict=False))
    merge_map = pl.DataFrame(
        {"raw": list(CANONICAL), "canonical": list(CANONICAL.values()), "kind": "coarsening"}
    )
    step = {"source": "scoring", "before": ["m", "raw"], "after": ["m", "rescored"]}
    answers = match_answers(text.encode(), images, merge_map)
    steps = {"m": {"breakdown": [step]}}
    return true_accuracies(JudgedTest(images, judged), answers, predictions, steps, Evaluate())


def ends(estimate):
    return [estimate[key] for key in ("low", "value", "high")]


def test_with_every_answer_each_figure_is_exact():
    found = metrics([image[1] for image in IMAGES])
    raw, rescored = found["top1"]["m"].values()
    assert ends(raw) == pytest.approx([3 / 6] * 3) and ends(rescored) == pytest.approx([4 / 6] * 3)
    gain = found["breakdown"]["m"][0]["gain"]
    assert ends(gain) == pytest.approx([1 / 6] * 3) and ends(found["wrong_labels"]) == [3, 3, 3]
    assert (
        gain["population_low"] < 0 and raw["population_low"] < 0.25 < 0.75 < raw["population_high"]
    )
    assert (found["answers"], found["test_images"], found["none_of_the_classes"]) == (6, 6, 1)


def test_a_merged_class_settles_the_canonical_accuracy_and_bounds_the_raw_one():
    raw, rescored = metrics([*(image[1] for image in IMAGES[:-1]), "a"])["top1"]["m"].values()
    assert ends(rescored) == pytest.approx([4 / 6] * 3)
    assert (raw["low"], raw["high"]) == pytest.approx((3 / 6, 4 / 6))


def test_with_no_answers_only_the_wrong_labels_are_estimated():
    found = metrics([])
    assert found["top1"] == {"m": {"raw": None, "rescored": None}}
    assert found["breakdown"]["m"][0]["gain"] is None
    assert ends(found["wrong_labels"]) == [None, 1.5, None]
