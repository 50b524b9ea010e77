import numpy as np
import polars as pl
import pytest

from rennet import RennetError
from rennet.filtering.example_rules import (
    RIDGE,
    Likeness,
    Rule,
    among_themselves,
    first_matches,
    rules_of,
)
from rennet.filtering.filter_labels import parse_filter_labels
from rennet.filtering.subset import overrule

HEADER = "md5;keep;teach;rule;likeness\n"
FEATURES = np.random.default_rng(0).normal(size=(60, 6)).astype("f4") * [1, 2, 3, 1, 1, 1]
CLASSES = np.arange(60) % 3
IMAGES = pl.DataFrame({"md5": [f"{i:02}" for i in range(60)], "label": CLASSES.astype(str)})


def likeness_of(features, tested=()):
    given = pl.when(pl.col("md5").is_in(list(tested))).then(pl.lit("test"))
    return Likeness(IMAGES["md5"], features, IMAGES.with_columns(given=given))


def labels(rows):
    return parse_filter_labels((HEADER + rows).encode(), "t")


def test_likeness_is_the_cosine_under_the_inverse_covariance():
    means = np.array([FEATURES[c == CLASSES].mean(axis=0) for c in range(3)])
    centred = FEATURES - (means[CLASSES] + FEATURES.mean(axis=0)) / 2
    covariance = np.cov(centred.T, bias=True)
    white = centred @ np.linalg.cholesky(
        np.linalg.inv(covariance + RIDGE * covariance.trace() * np.eye(6))
    )
    white /= np.linalg.norm(white, axis=1, keepdims=True)

    def cosines(rows):
        return white @ white[rows].sum(axis=0) / np.linalg.norm(white[rows].sum(axis=0))

    found = likeness_of(FEATURES).to(["00", "01", "02", "gone"])
    assert found == pytest.approx(cosines([0, 1, 2]), abs=1e-3)
    left_out = [cosines([other for other in range(3) if other != row])[row] for row in range(3)]
    assert among_themselves(found[:3]) == pytest.approx(np.median(left_out), abs=5e-3)
    assert not likeness_of(FEATURES).to(["gone"]).any()


def test_the_archives_own_test_set_changes_no_other_likeness():
    changed = FEATURES * np.where(np.arange(60) == 59, 50, 1)[:, None]
    first, second = (likeness_of(one, tested=["59"]).to(["00"]) for one in (FEATURES, changed))
    assert (first[:59] == second[:59]).all()


def test_a_rule_lasts_until_all_of_its_examples_are_kept():
    rows = labels("a;no;;r;0,3\nb;yes;;r;0.3\nc;yes;;ended;0.5\nd;no;no;;\ne;no;;;\n")
    assert rules_of(rows) == [Rule("r", ("a", "b"), 0.3)]
    assert [row.teaches for row in rows] == [False, False, False, False, True]


@pytest.mark.parametrize("likeness", ["", "much", "0", "30", "nan"])
def test_a_rule_needs_a_likeness(likeness):
    with pytest.raises(RennetError, match="t, line 2 has a rule, and its likeness is"):
        labels(f"a;no;;r;{likeness}\n")


def test_a_rule_spares_the_archives_test_set_and_the_images_that_the_user_keeps():
    names = ["matches", "kept", "tested", "other", "dropped", "put back"]
    images = pl.DataFrame({"path": names, "md5": names, "given": [None, None, "test", *[None] * 3]})
    reason = pl.when(pl.col("path") == "put back").then(pl.lit("off_topic"))
    subset = images.drop("given").with_columns(keep=reason.is_null(), reason=reason, detail=reason)
    matches = first_matches([pl.DataFrame({"md5": names[:3], "likeness": 0.5, "rule": "r"})])
    result = overrule(subset, images, {"kept": True, "dropped": False, "put back": True}, matches)
    assert result["reason"].to_list() == ["filtered", None, None, None, "filtered", None]
    assert result["keep"].to_list() == result["reason"].is_null().to_list()
