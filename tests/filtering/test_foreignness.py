"""Planted junk among synthetic features. test_off_topic.py has the same with real pictures."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from rennet.filtering.foreignness import CLEAR, measure_foreignness
from rennet.numerics.neighbours import unit

WIDTH, KINDS = 64, 5
TOPIC, ELSEWHERE, *SUBJECTS = np.linalg.qr(np.random.default_rng(0).normal(size=(WIDTH, WIDTH)))[0]


def cloud(centre, count, kind=0, spread=0.05, seed=0):
    """Features around a `centre`, and logits that favour one `kind`."""
    rng = np.random.default_rng([seed, count])
    features = centre / np.linalg.norm(centre) + spread * rng.normal(size=(count, WIDTH))
    return features, rng.normal(size=(count, KINDS)) + 5 * np.eye(KINDS)[kind]


def archive(kind=0, size=60):
    """Five classes of one topic."""
    return [(*cloud(TOPIC + SUBJECTS[k], size, kind, seed=k), [k] * size) for k in range(5)]


def spread_over_classes(part):
    return (*part, np.arange(len(part[0])) % 5)


def measured(*parts, text=True):
    features, logits, classes = (np.concatenate(column) for column in zip(*parts, strict=True))
    photographs = (logits.argmax(axis=1) == 0) | (not text)
    return measure_foreignness(
        unit(features.astype(np.float32)), classes, logits if text else None, photographs
    )


@pytest.mark.parametrize("text", [True, False])
@pytest.mark.parametrize("count", [5, 40, 150])
def test_a_cluster_of_look_alike_junk_is_clear_at_any_size(count, text):
    junk = spread_over_classes(cloud(ELSEWHERE, count, kind=2, spread=0.01))
    found = measured(*archive(), junk, text=text)
    assert np.array_equal(found.evidence >= CLEAR, np.arange(300 + count) >= 300)


def test_junk_that_fills_most_of_one_class_does_not_become_that_class():
    junk = (*cloud(ELSEWHERE, 90, kind=2, spread=0.01), [0] * 90)
    assert np.array_equal(measured(*archive(), junk).evidence >= CLEAR, np.arange(390) >= 300)


def test_a_tight_cluster_of_photographs_that_is_half_of_one_class_is_ranked_first():
    junk = (*cloud(ELSEWHERE, 60, spread=0.01), [0] * 60)
    evidence = measured(*archive(), junk).evidence
    assert evidence[:300].max() < CLEAR and roc_auc_score(np.arange(360) >= 300, evidence) > 0.99


def test_a_photograph_is_foreign_to_an_archive_of_drawings():
    found = measured(*archive(kind=3), spread_over_classes(cloud(ELSEWHERE, 10, kind=0)))
    assert np.array_equal(found.evidence >= CLEAR, np.arange(310) >= 300)


@pytest.mark.parametrize("count", [3, 12])
def test_a_rare_class_of_another_kind_is_not_junk(count):
    rare = (*cloud(ELSEWHERE, count, kind=2), [5] * count)
    assert measured(*archive(), rare).evidence.max() < CLEAR


def test_other_photographs_that_only_one_class_has_are_ranked_but_not_clear():
    """As cartons are in a class "not an apple". Spread over the classes, they are junk."""
    cartons = cloud(ELSEWHERE, 25)
    found = measured(*archive(), (*cartons, [0] * 25))
    assert found.spared == 25 and found.evidence.max() < CLEAR
    assert found.evidence[300:].min() > found.evidence[:60].max()
    assert measured(*archive(), spread_over_classes(cartons)).evidence[300:].min() >= CLEAR


@pytest.mark.parametrize(("kind", "clear"), [(0, 0), (2, 50)])
def test_without_labels_a_second_subject_stays_and_a_cluster_of_logos_leaves(kind, clear):
    parts = [*archive(), cloud(ELSEWHERE, 50, kind)]
    found = measured(*((*part[:2], [0] * len(part[0])) for part in parts))
    assert (found.evidence >= CLEAR).sum() == clear


def test_a_wrong_label_is_no_evidence():
    """Or the images that a model gets wrong would leave the test set, and flatter it."""
    mislabelled = (*cloud(TOPIC + SUBJECTS[0], 40, seed=9), np.arange(40) % 4 + 1)
    evidence = measured(*archive(), mislabelled).evidence
    assert evidence.max() < CLEAR
    assert 0.35 < roc_auc_score(np.arange(340) >= 300, evidence) < 0.65


def test_a_second_style_that_follows_the_classes_is_ranked_but_not_clear():
    sketches = [(*cloud(2 * ELSEWHERE + SUBJECTS[9 + k], 25, 3), [k] * 25) for k in range(5)]
    found = measured(*archive(), *sketches)
    assert found.spared > 100 and found.evidence.max() < CLEAR
    assert found.evidence[300:].min() > found.evidence[:300].max()


@pytest.mark.parametrize("count", [1, 2, 3, 11])
@pytest.mark.parametrize("spread", [0, 0.05])
def test_a_handful_of_images_has_no_junk_and_no_nan(count, spread):
    found = measured((*cloud(TOPIC, count, spread=spread), np.arange(count) % 2))
    assert (found.evidence < CLEAR).all()


def test_a_few_photographs_stay_if_the_archive_has_nothing_else_that_is_foreign():
    guitars = (*cloud(ELSEWHERE, 6), [0] * 6)
    assert measured(*archive(), guitars).spared == 6
    logos = spread_over_classes(cloud(-ELSEWHERE, 10, kind=2))
    assert (measured(*archive(), guitars, logos).evidence >= CLEAR).sum() == 16


@pytest.mark.parametrize("kind", [0, 3])
def test_a_class_too_small_to_set_its_baseline_is_not_junk(kind):
    rare = (*cloud(ELSEWHERE, 2, kind), [5] * 2)
    found = measured(*archive(), rare)
    assert found.spared == 2 and found.evidence.max() < CLEAR
