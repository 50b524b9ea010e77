import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from rennet import RennetError
from rennet.filtering.estimate import estimate
from rennet.filtering.filter_labels import FilterLabel, labels_by_md5
from rennet.filtering.filter_probe import fit_filter, nested_scores
from rennet.filtering.subset import choose_subset
from rennet.images.checks import SCORES
from rennet.images.quality import parse_quality


def test_the_papers_counts_give_the_papers_figures():
    passed = np.repeat([True, True, False, False], [94, 10, 11, 93])
    wanted = np.repeat([True, False, True, False], [94, 10, 11, 93])
    found = estimate(passed, wanted, kept_share=0.375)
    for rate, expected in [
        (found.precision, (90.4, 83.2, 94.7)),
        (found.recall, (89.5, 82.2, 94.0)),
    ]:
        assert tuple(round(100 * x, 1) for x in (rate.value, rate.low, rate.high)) == expected
    assert (round(found.prevalence, 3), round(found.precision_in_use, 2)) == (0.348, 0.83)


def test_a_filter_that_passes_nothing_has_no_precision():
    found = estimate(np.zeros(10, bool), np.arange(10) < 5, kept_share=0.0)
    assert (found.precision.value, found.recall.value, found.prevalence) == (None, 0.0, None)


def test_rates_that_contradict_the_share_kept_give_no_prevalence():
    passed = np.repeat([True, False, True, False], [45, 14, 15, 26])
    assert estimate(passed, np.arange(100) < 59, kept_share=0.86).prevalence is None


def test_scores_equal_scikit_learns_own_pipeline():
    rng = np.random.default_rng(0)
    wanted = rng.random(120) < 0.3
    features = rng.normal(size=(120, 20)) * rng.uniform(0.1, 9, 20) + wanted[:, None]
    model, held_out = fit_filter(features, wanted, [0.01, 0.1, 1.0], seed=3)
    plain = make_pipeline(StandardScaler(), LogisticRegression(C=model.c, class_weight="balanced"))
    folds = StratifiedKFold(5, shuffle=True, random_state=3)
    expected = cross_val_predict(plain, features, wanted, cv=folds, method="predict_proba")
    assert held_out == pytest.approx(expected[:, 1], abs=0.01)
    assert model.probs(features) == pytest.approx(
        plain.fit(features, wanted).predict_proba(features), abs=0.01
    )


def test_the_nested_estimate_sees_through_a_filter_that_only_knows_folders():
    rng = np.random.default_rng(0)
    folders = np.repeat(np.arange(40), 5)
    features = rng.normal(size=(40, 64))[folders] + rng.normal(size=(200, 64)) * 0.1
    wanted = folders % 2 == 0
    _, held_out = fit_filter(features, wanted, [1.0], seed=0)
    nested = nested_scores(features, wanted, folders.tolist(), [1.0], seed=0)
    assert np.mean((held_out >= 0.5) == wanted) > 0.95
    assert np.mean((nested >= 0.5) == wanted) < 0.7


def test_the_threshold_is_inclusive_the_user_comes_first_and_no_score_touches_the_test_set():
    md5s, given = list("abcdef"), [None] * 4 + ["test"] * 2
    images = pl.DataFrame({"path": md5s, "label": "x", "md5": md5s, "given": given})
    scores = pl.Series([0.5, 0.49, 0.9, 0.1, 0.1, 0.9])
    images = images.with_columns(width=99, height=99, **dict.fromkeys(SCORES, 1.0))
    answers = {"c": False, "d": True, "f": False}
    subset = choose_subset(images, scores, answers, 0.5, parse_quality({}))
    assert subset["keep"].to_list() == [True, False, False, True, True, False]
    assert subset["detail"][1] == "its score is 0.49, below 0.5"


FILES = pl.DataFrame({"path": ["x/brie/1.jpg", "x/feta/1.jpg", "x/feta/2.jpg"], "md5": list("abb")})


def filter_labels(*rows):
    labels = [FilterLabel(path, "", keep, f"line {i + 2}") for i, (path, keep) in enumerate(rows)]
    return labels_by_md5(labels, FILES)


@pytest.mark.parametrize(
    "path", ["x/brie/1.jpg", "brie/1.jpg", "./Brie/1.JPG", r"C:\scrape\x\brie\1.jpg"]
)
def test_a_path_is_found_as_people_type_it(path):
    assert filter_labels((path, True)) == {"a": True}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("brie/9.jpg", True)], "line 2: the archive has no file 'brie/9.jpg'"),
        ([("1.jpg", True)], "could mean any of 'x/brie/1.jpg', 'x/feta/1.jpg'"),
        ([("feta/1.jpg", True), ("feta/2.jpg", False)], "line 2 and line 3 disagree"),
    ],
)
def test_unclear_labels_are_refused(rows, message):
    with pytest.raises(RennetError, match=message):
        filter_labels(*rows)
