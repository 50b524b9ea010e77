import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from rennet.config import Filter
from rennet.filtering.active_learning import ask, fit_from_prompts, with_prompts
from rennet.filtering.filter_probe import run_filter

RNG = np.random.default_rng(0)
KINDS = RNG.choice(8, 600, p=[0.5, 0.2, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05])
FEATURES = RNG.normal(size=(8, 64))[KINDS] + 0.5 * RNG.normal(size=(600, 64))
WANTED = KINDS % 2 == 0
IMAGES = pl.DataFrame({"md5": [f"{i:03}" for i in range(600)], "label": "x"}).with_columns(
    path="md5"
)


def filtered(odds, labelled):
    return run_filter(IMAGES, FEATURES, odds, {f"{i:03}": WANTED[i] for i in labelled}, Filter())


def test_with_no_labels_the_scores_are_the_prompts():
    odds = np.linspace(-4, 4, 600)
    found = filtered(odds, [])
    assert found.scores.to_numpy() == pytest.approx(expit(odds), abs=1e-6)
    assert found.report.prompted and found.report.out_of_fold is None


def test_labels_take_over_even_from_prompts_that_are_backwards():
    odds = np.where(WANTED, -3.0, 3.0)
    right = [
        np.mean((filtered(odds, range(n)).scores.to_numpy() > 0.5) == WANTED) for n in (1, 100)
    ]
    assert right[0] < 0.5 and right[1] > 0.98


def test_labels_of_one_kind_leave_the_prompts_in_charge():
    found = filtered(np.where(WANTED, 2.0, -2.0), np.flatnonzero(~WANTED)[:50])
    assert np.array_equal(found.scores.to_numpy() > 0.5, WANTED)


def test_too_few_labels_and_no_prompts_score_nothing():
    assert filtered(None, range(6)).scores.null_count() == 600


def test_labels_in_rennets_order_teach_more_than_as_many_at_random():
    inputs, asked = with_prompts(FEATURES, None), []
    for _ in range(6):
        asked += ask(inputs, {row: WANTED[row] for row in asked}, [], 4)[0].tolist()
    assert len(set(asked)) == 24 and len(set(KINDS[asked])) == 8

    def errors(rows):
        [model] = fit_from_prompts(inputs[rows], WANTED[rows].astype(int), [0.01])
        return np.sum(model.probs(inputs).argmax(axis=1) != WANTED)

    at_random = np.mean([errors(np.arange(start, start + 24)) for start in range(0, 240, 24)])
    assert errors(asked) < at_random / 2


def test_the_list_to_label_leaves_out_what_has_a_label():
    listed = filtered(None, range(20)).to_label["md5"].cast(int)
    assert listed.n_unique() == 100 and listed.min() >= 20
