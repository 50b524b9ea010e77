"""Synthetic features: good images vary in a few directions, and junk lies off to one side."""

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import Ridge

from rennet.config import Filter
from rennet.filtering.active_learning import ask, with_prompts
from rennet.filtering.filter_probe import run_filter
from rennet.filtering.odd_labels import _leave_one_out

RNG = np.random.default_rng(0)
JUNK, OTHER_JUNK = np.arange(500) % 5 == 0, np.arange(500) % 25 == 1
FEATURES = RNG.normal(size=(500, 12)) @ RNG.normal(size=(12, 128)) / 4 + RNG.normal(size=(500, 128))
FEATURES += np.outer(JUNK, RNG.normal(size=128)) + 1.5 * np.outer(OTHER_JUNK, RNG.normal(size=128))
GOOD = np.flatnonzero(~JUNK & ~OTHER_JUNK)
IMAGES = pl.DataFrame({"md5": list(map(str, range(500))), "label": "x"}).with_columns(path="md5")


def filtered(yes, no, **params):
    filter_labels = {str(row): True for row in yes} | {str(row): False for row in no}
    return run_filter(IMAGES, FEATURES, None, filter_labels, Filter(**params))


def kept(*labels, **params):
    return filtered(*labels, **params).scores.fill_null(1).to_numpy() >= 0.5


def forty_labels(seed):
    rng = np.random.default_rng(seed)
    good = rng.permutation(GOOD)
    return good[:35], rng.choice(np.flatnonzero(JUNK), 5, replace=False), good[35:38], good[38:]


def test_three_drops_of_good_images_take_hardly_any_others_with_them():
    lost = {True: [], False: []}
    for yes, no, odd, rest in map(forty_labels, range(6)):
        for robust, counts in lost.items():
            before, after = kept(yes, no, robust=robust), kept(yes, [*no, *odd], robust=robust)
            counts.append((before & ~after)[rest].mean())
            assert after[JUNK].mean() < before[JUNK].mean() + 0.01 < 0.2 or not robust
    assert max(lost[True]) < 0.005 and max(lost[False]) > 0.03


def test_a_few_labels_of_another_kind_of_junk_still_teach():
    yes, no, *_ = forty_labels(0)
    assert kept(yes, no)[OTHER_JUNK].mean() > 0.8
    assert kept(yes, [*no, *np.flatnonzero(OTHER_JUNK)[:3]])[OTHER_JUNK].mean() < 0.1


def test_a_few_drops_with_nothing_in_common_start_no_filter():
    found = filtered(GOOD[:32], GOOD[32:40])
    assert found.report.no_pattern and found.scores.null_count() == 500
    assert kept(GOOD[:32], GOOD[32:40], robust=False)[GOOD[40:]].mean() < 0.9


def test_prevalence_is_given_for_random_labels_and_for_no_others():
    asked = ask(with_prompts(FEATURES, None), {}, [], 100)[0]
    found = filtered(asked[~JUNK[asked]], asked[JUNK[asked]]).report.out_of_fold
    assert found.recall.value > 0.9 and found.prevalence is found.precision_in_use is None
    rows = np.arange(100)
    found = filtered(rows[~JUNK[rows]], rows[JUNK[rows]], random_labels=True).report.out_of_fold
    assert found.prevalence == pytest.approx(0.8, abs=0.03)


def test_leave_one_out_scores_equal_those_of_refitted_models():
    rows, targets, weights = FEATURES[:20, :8], RNG.normal(size=20), RNG.uniform(0.1, 2, 20)
    expected = [
        Ridge(3).fit(rows[keep], targets[keep], weights[keep]).predict(rows[~keep])[0]
        for keep in ~np.eye(20, dtype=bool)
    ]
    design, penalty = np.column_stack([rows, np.ones(20)]), np.diag([3] * 8 + [0])
    assert _leave_one_out(design, targets, weights, penalty) == pytest.approx(expected)
