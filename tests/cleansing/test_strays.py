"""Wrong labels that go from one class to one other, planted in synthetic features."""

import numpy as np
import polars as pl
import pytest

from rennet.cleansing.doubt import score_folds, score_rows
from rennet.cleansing.evidence import _likeliest
from rennet.report.facts import commonest_mistake


def doubts(views, labels, by_folds=False, hints=()):
    rows, doubt = np.arange(len(labels)), np.zeros(len(labels))
    given = views, list(hints), labels, labels.max() + 1, rows
    for scores in score_folds(*given, rows // 5 % 5) if by_folds else score_rows(*given, rows >= 0):
        doubt[scores.rows] = scores.doubt
    return doubt


def seen_twice(points, rng):
    return [(points + 0.2 * rng.normal(size=points.shape)).astype(np.float32) for _ in range(2)]


@pytest.mark.parametrize("by_folds", [False, True])
@pytest.mark.parametrize(("sources", "share"), [([0], 0.3), ([0], 0.4), ([0, 1, 2, 3, 4], 0.2)])
def test_a_share_of_a_class_under_one_other_label_is_found(sources, share, by_folds):
    rng, truth = np.random.default_rng(0), np.arange(750) % 5
    views = seen_twice(rng.normal(size=(5, 48))[truth] + rng.normal(size=(750, 48)), rng)
    wrong = np.isin(truth, sources) & (rng.random(750) < share)
    found = doubts(views, np.where(wrong, (truth + 1) % 5, truth), by_folds) >= 0.5
    assert found[wrong].mean() >= 0.95 and wrong[found].mean() >= 0.95


def test_a_class_that_is_also_shown_in_anothers_setting_keeps_those_images():
    """Two clusters, one per setting. But within a cluster, the classes can be told apart."""
    rng, labels = np.random.default_rng(0), np.arange(600) % 2
    points = rng.normal(size=(600, 48))
    points[:, 0] += 12 * (labels & (rng.random(600) < 0.6))
    points[:, 1] += 1.5 * labels
    assert (doubts(seen_twice(points, rng), labels) >= 0.5).mean() <= 0.02


def test_fewer_right_labels_leave_where_the_encoder_does_not_know_the_classes():
    rng, truth = np.random.default_rng(0), np.arange(1200) % 4
    points = 2.3 * np.eye(4, 32)[truth] + rng.normal(size=(1200, 32))
    views, wrong = seen_twice(points, rng), rng.random(1200) < 0.15
    labels = np.where(wrong, (truth + rng.integers(1, 4, 1200)) % 4, truth)
    # Both hints hold only what the probes see, but the second matches no class.
    named, coded = (
        doubts(views, labels, hints=[hint]) >= 0.5 for hint in (points[:, :4], points[:, 4:8])
    )
    assert wrong[coded].mean() > wrong[named].mean() + 0.04 and coded[wrong].mean() > 0.7


def test_a_label_that_is_surely_wrong_leaves_only_real_classes_as_the_likeliest():
    probs = np.array([[0.9, 0.1, 0], [0.9, 0.1, 0]])
    classes, _ = _likeliest(probs, np.array([1, 0.5]), np.array([2, 7]), 3)
    assert classes.tolist() == [[0, 1, 2], [7, 0, 1]]


def test_the_pair_behind_many_removals_is_named():
    labels, suggested = pl.Series(["animal"] * 7 + ["dog"]), pl.Series(["dog"] * 7 + ["house"])
    [said] = commonest_mistake(labels, suggested)
    assert "7 of the 8" in said and "labelled 'animal' and look like 'dog'" in said
    assert not any([*commonest_mistake(labels[:n], suggested[:n])] for n in (0, 5))
