import itertools
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.optimize import approx_fprime, minimize
from scipy.special import expit, softmax
from scipy.stats import norm
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score

from rennet import RennetError
from rennet.cleansing import class_tables
from rennet.cleansing.ablation import ablation_tables
from rennet.cleansing.classifiers import cleanse
from rennet.cleansing.correcting_probes import Probes
from rennet.cleansing.criteria import Opinions, Rule, with_floor
from rennet.cleansing.doubt import score_folds
from rennet.cleansing.evidence import Evidence, judge_labels
from rennet.cleansing.label_noise import Noise, _penalty, fit_weights
from rennet.cleansing.look_alikes import look_alikes
from rennet.cleansing.quick_recognisers import QuickRecognisers
from rennet.cleansing.selection import CannotCleanseError, Training, assess, choose, cleanse_table
from rennet.config import Cleanse, Params
from rennet.encoders.more_features import more_features
from rennet.split.arms import Task, removal_arms


def synthetic(sizes, flipped=0.0, separation=1.0, frames=1, seed=0, looks=None, canonical=None):
    """Make Gaussian classes, as two encoders see them. `sizes` counts each class's scenes.

    `looks` gives the centre that each class uses, so that two classes can share one.
    """
    rng = np.random.default_rng(seed)
    truth = np.repeat(np.arange(len(sizes)), sizes)
    place = np.concatenate([np.arange(size) for size in sizes])
    fates = np.array(["train", "train", "train", "val", "test"])[place % 5]
    wrong = (rng.random(len(truth)) < flipped) & (fates != "test")
    given = np.where(wrong, (truth + rng.integers(1, len(sizes), len(truth))) % len(sizes), truth)
    scene = np.repeat(np.arange(len(truth)), frames)
    shown = np.array(looks or range(len(sizes)))[truth]
    views = [
        (separation * rng.normal(size=(len(sizes), 24))[shown] + rng.normal(size=(len(truth), 24)))[
            scene
        ]
        + 0.3 * rng.normal(size=(len(scene), 24))
        for _ in range(2)
    ]
    table = pl.DataFrame(
        {"label": given[scene], "scene": scene, "fate": fates[scene], "wrong": wrong[scene]}
    ).with_columns(pl.col("label", "scene").cast(pl.String), md5=pl.int_range(pl.len()).cast(str))
    return table.with_columns(
        target=pl.col("label").replace(canonical or {}), path="md5", trusted=False
    ), views


def cleansed(table, views, **settings):
    params, task = Cleanse(**settings), Task.of(table)
    training = Training.of(table.filter(fate="train"), params)
    features = {f"e{i}": view[task.rows["train"]] for i, view in enumerate(views)}
    assessed = assess(
        training, features, np.zeros((len(training.table), len(training.raw.classes))), {}
    )
    scenes = np.unique(table.filter(fate="val")["scene"], return_inverse=True)[1]
    recognisers = QuickRecognisers(views[0], task, ("val",))
    choice = choose(assessed, training, recognisers, scenes, params)
    decided = cleanse_table(training, assessed, choice, params)
    return decided.with_columns(training.table["wrong", "scene"]), assessed, choice


@pytest.mark.parametrize("sizes", [[60] * 8, [150, 150]])
def test_flipped_labels_are_found_and_their_share_is_estimated(sizes):
    table, _, choice = cleansed(*synthetic(sizes, flipped=0.3, frames=2))
    assert roc_auc_score(table["wrong"], table["doubt"]) > 0.99
    assert table["doubt"].mean() == pytest.approx(table["wrong"].mean(), abs=0.03)
    assert choice.rule and (table["keep"] != table["wrong"]).mean() > 0.97
    removed = table.filter(~pl.col("keep"))
    assert set(removed["reason"]) == {"removed"} and not removed["failed"].has_nulls()
    assert (removed["preferred"] != removed["label"]).all()
    assert table.group_by("scene").agg(pl.n_unique("fold"))["fold"].max() == 1


@pytest.mark.parametrize("seed", range(3))
def test_clean_but_hard_data_is_left_nearly_whole_where_the_plain_rule_would_gut_it(seed):
    data = synthetic([40] * 12, separation=0.35, seed=seed)
    assert cleansed(*data)[0]["keep"].mean() > 0.97
    plain = cleansed(*data, least_doubts=[0.0], may_keep_all=False, votes=["all"], thresholds=[0.0])
    assert plain[0]["keep"].mean() < 0.5


@pytest.mark.parametrize("seed", range(3))
def test_rounding_in_the_features_moves_no_doubt(seed):
    """Each kind of CPU rounds products in its own way, by about this much."""
    table, views = synthetic([100] * 6, flipped=0.3, seed=seed)
    rng = np.random.default_rng(0)
    rounded = [view * (1 + 1e-6 * rng.normal(size=view.shape)) for view in views]
    first, second = (cleansed(table, one)[0]["doubt"].log().to_numpy() for one in (views, rounded))
    assert first == pytest.approx(second, abs=0.01)


@pytest.mark.parametrize("seed", range(5))
def test_flips_among_a_few_distinct_classes_are_not_taken_for_an_unsure_classifier(seed):
    table, _, _ = cleansed(*synthetic([40] * 3, flipped=0.2, separation=4, seed=seed))
    assert (table["doubt"] > 0.5).equals(table["wrong"])


def test_no_label_of_a_fold_reaches_its_own_probabilities():
    table, views = synthetic([30] * 4, flipped=0.2)
    labels = table["label"].cast(int).to_numpy()
    scenes = np.arange(len(labels))
    folds, changed = scenes % 3, np.where(scenes % 3 == 0, (labels + 1) % 4, labels)
    first, second = (
        list(score_folds(views, [], one, 4, scenes, folds)) for one in (labels, changed)
    )
    assert np.array_equal(first[0].by_probe, second[0].by_probe)
    assert np.array_equal(first[0].together, second[0].together)
    assert not np.allclose(first[1].together, second[1].together)


def test_the_left_out_scores_are_those_of_refitting_without_the_row():
    rng = np.random.default_rng(0)
    x, labels = rng.normal(size=(30, 8)).astype(np.float32), np.arange(30) % 3
    probes = Probes([x], [], np.ones(30, bool), labels, 3)
    [scores] = probes._left_out_scores(np.arange(30))
    targets = np.eye(3)[labels]
    for row in range(30):
        rest = np.arange(30) != row
        model = Ridge(alpha=15).fit(x[rest], targets[rest])
        above_mean = model.predict(x[[row]])[0] - targets[rest].mean(axis=0)
        expected = above_mean / np.sqrt(targets[rest].sum(axis=0) + 1)
        assert scores[row] == pytest.approx(expected, abs=1e-5)


def test_planted_weights_and_a_planted_rate_are_recovered():
    rng = np.random.default_rng(0)
    evidence = rng.normal(size=(2, 6000, 5)).astype(np.float32)
    truth = (3 * evidence[0] + rng.gumbel(size=(6000, 5))).argmax(axis=1)
    labels = np.where(rng.random(6000) < 0.25, (truth + rng.integers(1, 5, 6000)) % 5, truth)
    found = fit_weights(Noise.first_guess(2, 5), evidence, labels)
    assert found.weights == pytest.approx([3, 0], abs=0.3)
    assert found.rate == pytest.approx(0.25, abs=0.03)


@pytest.mark.parametrize("most_rate", [0.7, 0.1])
def test_the_weights_and_the_rate_are_where_scipy_finds_the_peak(most_rate):
    rng, rows = np.random.default_rng(0), np.arange(400)
    evidence = rng.normal(size=(3, 400, 4))
    truth = (4 * evidence[0] - evidence[1] + rng.gumbel(size=(400, 4))).argmax(axis=1)
    labels = np.where(rng.random(400) < 0.25, (truth + rng.integers(1, 4, 400)) % 4, truth)

    def loss(values):
        weights, rate = values[:-1], values[-1]
        own = softmax(np.tensordot(weights, evidence, 1), axis=1)[rows, labels]
        prior = np.log(rate * (1 - rate) * (1 + weights[:-1].sum())) - weights @ weights / 200
        return -np.log(own * (1 - rate) + (1 - own) * rate / 3).sum() - prior

    bounds = [(0, None)] * 3 + [(0.005, most_rate)]
    expected = minimize(loss, [1, 1, 1, 0.05], bounds=bounds, tol=1e-12).x
    found = fit_weights(Noise.first_guess(3, 4), evidence, labels, most_rate=most_rate)
    assert [*found.weights, found.rate] == pytest.approx(expected, abs=1e-3)
    assert found.weights[1] == 0


def test_the_priors_gradient_and_hessian_are_its_slopes():
    def penalty(values):
        return _penalty(Noise(values[:-1], expit(values[-1]), flips=None))

    at = np.array([3, 0.5, 1, -1.4])
    for order in (1, 2):
        slope = approx_fprime(at, lambda x, order=order: penalty(x)[order - 1])
        assert penalty(at)[order] == pytest.approx(slope, abs=1e-5)


def test_tables_too_large_to_hold_give_the_same_doubts(monkeypatch):
    table, views = synthetic([25] * 12, flipped=0.2, frames=2, looks=[0, 0, *range(2, 12)])
    table = table.with_columns(fate=pl.col("fate").replace("test", "val"))
    evidence = replace(evidence_of(table, views), by_name=views[1][:, :12].astype(np.float32))
    whole = cleanse(table, views[0], evidence, {}, Params(archive="unused"))
    monkeypatch.setattr(class_tables, "MOST_HELD", 0)
    monkeypatch.setattr(class_tables, "LIKELIEST_KEPT", 5)
    monkeypatch.setattr(class_tables, "BLOCK", 1000)
    lean = cleanse(table, views[0], evidence, {}, Params(archive="unused"))
    assert lean.assessed.doubt == pytest.approx(whole.assessed.doubt, abs=0.02)
    assert lean.val["doubt"].to_numpy() == pytest.approx(whole.val["doubt"].to_numpy(), abs=0.02)
    pairs = (one.assessed.look_alikes["label", "other"].rows() for one in (lean, whole))
    assert next(pairs) == next(pairs) != []


def test_names_of_one_thing_are_look_alikes_and_no_doubt_once_merged():
    looks = [0, 0, 2, 3, 4]
    _, found, _ = cleansed(*synthetic([50] * 5, looks=looks))
    assert found.look_alikes["label", "other"].rows() == [("0", "1")]
    merged = synthetic([50] * 5, looks=looks, canonical={"1": "0"})
    table, found, _ = cleansed(*merged, least_doubts=[0.0], may_keep_all=False, thresholds=[0.5])
    assert table["keep"].mean() > 0.97 and table["doubt"].max() < 0.5
    assert found.look_alikes.is_empty()


def test_the_auroc_of_a_pair_matches_scikit_learn():
    probs, targets = np.random.default_rng(0).dirichlet([1, 1], 40), np.arange(40) % 2
    expected = roc_auc_score(targets == 0, probs[:, 0])
    assert look_alikes(probs, targets, "ab")["auroc"].item() == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("sizes", [[1, 40, 40], [1, 5], [2, 2, 2, 5]])
def test_tiny_classes_work_and_none_is_emptied(sizes):
    table, _, _ = cleansed(
        *synthetic(sizes), least_doubts=[0.0], may_keep_all=False, thresholds=[1.0]
    )
    counts = table.group_by("label").agg(kept=pl.sum("keep"), least=pl.len().clip(0, 3))
    assert (counts["kept"] >= counts["least"]).all() and table["doubt"].is_between(0, 1).all()


def test_a_class_of_one_scene_is_not_doubted_for_being_unknown():
    table, _, _ = cleansed(*synthetic([1, 60, 60, 60], frames=5))
    assert table.filter(label="0")["doubt"].max() < 0.1


@pytest.mark.parametrize(
    ("column", "cause"), [("scene", "one scene"), ("target", "one class"), ("unit", "group 's'")]
)
def test_what_cannot_be_cross_validated_is_named(column, cause):
    with pytest.raises(CannotCleanseError, match=cause):
        Training.of(synthetic([5, 5])[0].with_columns(pl.lit("s").alias(column)), Cleanse())


def evidence_of(table, views):
    names = table["label"].unique().sort().to_list()
    features = dict(zip(Cleanse().probes, views, strict=True))
    return Evidence(features, names, np.zeros((len(table), len(names)), np.float32))


def outcome_of(table, views):
    seen, params = (table["fate"] != "test").to_numpy(), Params(archive="unused")
    evidence = evidence_of(table, views).rows(seen)
    return cleanse(table.filter(seen), views[0][seen], evidence, {}, params).outcome(params)


@pytest.mark.parametrize("val_images", [0, 3])
def test_wrong_labels_leave_though_val_is_too_small_to_show_a_gain(val_images):
    table, views = synthetic([60] * 4, flipped=0.15, separation=2)
    spare = (pl.col("fate") == "val") & ((pl.col("fate") == "val").cum_sum() > val_images)
    table = table.with_columns(fate=pl.when(spare).then(pl.lit("test")).otherwise("fate"))
    outcome = outcome_of(table, views)
    assert (~outcome.table["keep"]).equals(table.filter(fate="train")["wrong"])
    assert len(outcome.val_doubts) == val_images and not outcome.metrics()["vetoed"]


@pytest.mark.parametrize(("doubted", "vetoed"), [(3, False), (120, True)])
def test_val_vetoes_only_a_removal_that_clearly_hurts(doubted, vetoed):
    """The classifiers are made to reject some of the 120 right training labels of class 0."""
    table, views = synthetic([200] * 3, separation=0.5)
    assessed = cleansed(table, views)[1]
    assessed.doubt[:doubted], assessed.opinions.preferred[:doubted] = 1, 1
    training = Training.of(table.filter(fate="train"), Cleanse())
    shown = assessed, training, QuickRecognisers(views[0], Task.of(table), ("val",)), np.arange(120)
    choice = choose(*shown, Cleanse())
    assert (choice.rule is None) == choice.keep.all() == vetoed
    assert not choose(*shown, Cleanse(may_keep_all=False)).keep.all()


def test_val_is_judged_and_the_counts_are_those_planted():
    table, views = synthetic([100] * 5, flipped=0.2, separation=2)
    outcome, (train, val) = (
        outcome_of(table, views),
        (table.filter(fate=f) for f in ("train", "val")),
    )
    assert (outcome.val_doubts["doubt"] > 0.5).equals(val["wrong"])
    counts = outcome.metrics()
    assert counts["wrong_in_train"] == pytest.approx(train["wrong"].sum(), abs=3)
    assert counts["wrong_in_val"] == pytest.approx(val["wrong"].sum(), abs=2)
    assert counts["wrong_in_kept"] < 1 and counts["val_images"] == len(val)


def test_rows_that_are_not_fitted_are_judged_and_change_nothing_for_the_rest():
    table, views = synthetic([50] * 4, flipped=0.2, separation=2, frames=2)
    fitted = (table["fate"] == "train").to_numpy()
    judged = judge_labels(table, evidence_of(table, views), fitted, Cleanse())
    assert np.array_equal(~judged.keep, table["wrong"])
    assert np.array_equal(judged.likeliest[:, 0], np.repeat(range(4), 100))
    assert judged.posterior.sum(axis=1) == pytest.approx(1)

    new = pl.when(fate="train").then("label").otherwise(pl.lit("00"))
    other = table.with_columns(label=new, target=new)
    moved = [np.where(fitted[:, None], view, -3 * view) for view in views]
    again = judge_labels(other, evidence_of(other, moved), fitted, Cleanse())
    assert again.doubt[fitted] == pytest.approx(judged.doubt[fitted], abs=1e-6)
    assert again.keep[~fitted].all()


def test_each_name_is_matched_to_its_own_class_in_any_order():
    """The features are noise, so only the names can show which labels are wrong."""
    table, views = synthetic([50] * 4, flipped=0.2, separation=0)
    table = table.with_columns(fate=pl.col("fate").replace("test", "val"))
    by_name = np.eye(4, dtype=np.float32)[np.repeat(range(4), 50)]
    evidence = Evidence(evidence_of(table, views).features, list("2031"), by_name[:, [2, 0, 3, 1]])
    done = cleanse(table, views[0], evidence, {}, Params(archive="unused"))
    assert roc_auc_score(done.training.table["wrong"], done.assessed.doubt) > 0.99
    assert roc_auc_score(table.filter(fate="val")["wrong"], done.val["doubt"]) > 0.99


def test_many_tiny_hard_classes_are_not_taken_for_wrong_labels():
    table, views = synthetic([4] * 80, separation=0.5)
    every = np.ones(len(table), bool)
    assert judge_labels(table, evidence_of(table, views), every, Cleanse(floor=1)).keep.all()


def overlapping(rows, bayes_accuracy, seed):
    """Make two Gaussian classes with right labels, which nothing tells apart any better."""
    rng, labels = np.random.default_rng(seed), np.arange(rows) % 2
    points = rng.normal(size=(rows, 64))
    points[:, 0] += 2 * norm.ppf(bayes_accuracy) * labels
    table = pl.DataFrame({"label": labels, "md5": range(rows), "wrong": False}).cast(
        {"label": str, "md5": str}
    )
    fate = pl.Series(np.where(np.arange(rows) % 5, "train", "val"))
    table = table.with_columns(target="label", scene="md5", path="md5", trusted=False, fate=fate)
    return table, [points + 0.2 * rng.normal(size=points.shape) for _ in range(2)]


@pytest.mark.parametrize("rows", [100, 400, 1500])
@pytest.mark.parametrize("bayes_accuracy", [0.5, 0.6, 0.7, 0.8])
def test_right_labels_of_classes_that_overlap_stay(rows, bayes_accuracy):
    table, views = overlapping(rows, bayes_accuracy, seed=rows)
    judged = judge_labels(table, evidence_of(table, views), np.ones(rows, bool), Cleanse())
    assert judged.keep.mean() >= 0.99 and judged.doubt.mean() < 0.02
    assert (cleansed(table, views)[0]["doubt"] < 0.5).mean() >= 0.99


@pytest.mark.parametrize("seed", range(4))
def test_random_labels_on_distinct_clusters_are_not_learnt(seed):
    table, views = synthetic([50] * 3, separation=2, seed=seed)
    drawn = table["label"].shuffle(seed)
    table = table.with_columns(label=drawn, target=drawn)
    judged = judge_labels(table, evidence_of(table, views), np.ones(150, bool), Cleanse())
    assert judged.keep.all() and not judged.learnt
    assert (judged.suggested == drawn).mean() < 0.5
    metrics = outcome_of(table, views).metrics()
    assert not metrics["learnt"] and not metrics["removed"] and metrics["expected_wrong"] < 0.01


def test_right_labels_of_pairs_that_look_alike_stay():
    table, views = synthetic([150] * 6, looks=[0, 0, 2, 2, 4, 4], separation=0.5)
    every = np.ones(len(table), bool)
    judged = judge_labels(table, evidence_of(table, views), every, Cleanse())
    assert judged.learnt and judged.keep.mean() >= 0.99


def test_a_class_whose_other_examples_are_all_wrong_keeps_its_one_right_scene():
    table, views = synthetic([1, *[60] * 5], flipped=0.1, separation=2, frames=3, seed=1)
    table = table.with_columns(true=pl.col("scene") == "0")
    planted = pl.col("scene").is_in(["0", "10", "100", "200"])
    label = pl.when(planted).then(pl.lit("0")).otherwise(pl.col("label").replace("0", "1"))
    table = table.with_columns(label=label, target=label)
    every = np.ones(len(table), bool)
    judged = judge_labels(table, evidence_of(table, views), every, Cleanse())
    assert judged.learnt and judged.doubt[table["true"]].max() < 0.5


def test_weights_that_cannot_be_fetched_name_the_way_to_do_without(monkeypatch):
    def offline(*_):
        raise RennetError("The weights could not be downloaded", "Check the network.")

    monkeypatch.setattr("rennet.encoders.more_features.frozen_features", offline)
    md5s, sources = pl.Series(["a"]), {"a": None}
    with pytest.raises(
        RennetError, match=r"(?s)downloaded.*network.*out of probe.more_encoders and cleanse"
    ):
        more_features(md5s, sources, Cleanse().probes, 32)
    assert more_features(md5s, sources, ["embed"], 32)[0].columns == ["md5"]


@pytest.mark.parametrize(
    ("vote", "voters"), list(itertools.product(["all", "majority", "any"], [1, 2, 3]))
)
def test_the_rule_is_the_papers(vote, voters):
    rng = np.random.default_rng(0)
    probs, targets = rng.dirichlet([0.4] * 3, (voters, 200)), rng.integers(3, size=200)
    opinions = Opinions.blank(200, voters)
    opinions.fill(np.arange(200), 0, list(probs), targets)
    counted = {"all": all, "any": any, "majority": lambda votes: sum(votes) > len(votes) / 2}[vote]

    def slow(row, margin=True, match=True):
        gaps = [np.diff(np.sort(p[row]))[-1] >= 0.3 or not margin for p in probs]
        tops = [p[row].argmax() == targets[row] or not match for p in probs]
        return counted([a and b for a, b in zip(gaps, tops, strict=True)])

    rule, shown = Rule(0.3, vote), (opinions.margin, opinions.preferred == targets[:, None])
    assert rule.passes(*shown).tolist() == [slow(row) for row in range(200)]
    words = {(False, True): "margin", (True, False): "match"}
    assert rule.failed(*shown).to_list() == [
        None if slow(i) else words.get((slow(i, match=False), slow(i, margin=False)), "both")
        for i in range(200)
    ]


def test_the_floor_gives_back_the_least_doubted():
    keep, doubt = np.array([0, 0, 0, 1, 1, 1, 0], bool), np.array([0.9, 0.6, 0.7, 0.95, 0, 0, 0.6])
    kept = with_floor(keep, doubt, np.array([0, 0, 0, 0, 1, 1, 1]), floor=2)
    assert np.flatnonzero(kept).tolist() == [1, 3, 4, 5]


def test_the_arms_lose_as_many_of_each_class_and_only_from_train():
    table, _ = synthetic([50] * 4, flipped=0.3)
    arms = removal_arms(table, ~table.filter(fate="train")["wrong"].to_numpy(), seed=0)
    gone = {name: arm.filter(fate="unused") for name, arm in arms.items()}
    assert gone["cleansed"]["md5"].equals(table.filter("wrong", fate="train")["md5"])
    assert sorted(gone["cleansed"]["target"]) == sorted(gone["random_removal"]["target"])
    assert gone["random_removal"]["wrong"].mean() < 0.6
    held = pl.col("fate").is_in(["val", "test"])
    assert all(arm.filter(held).equals(table.filter(held)) for arm in arms.values())


def test_the_ablation_shows_that_the_match_does_the_work_and_random_removal_none():
    """Over 20 seeds of this data, the scores are at most 0.73 and at least 0.99."""
    table, views = synthetic([300] * 6, flipped=0.35, separation=2)
    tables = ablation_tables(cleansed(table, views)[0], table, views[0], Cleanse())
    rows = {row[:3]: row[-1] for row in tables["criteria"].rows()}  # The neighbour, on test.
    assert len(rows) == 2 + 5 * 5
    assert rows["none", "none", None] < 0.8 and rows["e0", "margin", 0.2] < 0.8
    assert min(rows["e0", "match", 0], rows["all of 2", "both", 0.5]) > 0.93
    half = tables["share_kept"].filter(pl.col("share_kept").is_between(0.45, 0.55))
    doubted, random = half["neighbour_test"]
    assert doubted > 0.93 and random < 0.8
