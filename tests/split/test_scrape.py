from collections import Counter

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from planted import NO_MERGES, file, folder, split_of
from rennet.config import Split
from rennet.split.arms import Change, arm_tables, count_changes, same_training
from rennet.split.label_fixes import LabelFix
from rennet.split.scrape import baseline_arms, scrape_table

BASE = folder("a", 20) + folder("b", 20)
PINNED = [
    one | {"pin": split}
    for one, split in zip(BASE, (["test"] * 2 + ["val"] * 2 + ["train"] * 16) * 2, strict=True)
]


def arms_of(rows, fixes=(), **params):
    files, ledger = split_of(rows, fixes, **params)
    raw = arm_tables(ledger, NO_MERGES, 0)["raw"]
    scrape = scrape_table(ledger, files, NO_MERGES, Split(**params))
    return baseline_arms(scrape, raw) | {"raw": raw}, ledger


def leaving(arms):
    """The MD5s and labels that each step takes out of training."""
    sets = [Counter(arm.filter(fate="train")["md5", "label"].rows()) for arm in arms.values()]
    return {
        name: sorted((before - after).elements())
        for name, before, after in zip(list(arms)[1:], sets, sets[1:], strict=False)
    }


def test_each_image_leaves_at_the_step_of_its_reason():
    junk = {"keep_unaided": False, "keep": False}
    planted = [
        file("a/copy", "a5", md5="small"),
        *(file(f"{label}/both", "both") for label in "ab"),
        *(file(f"a/logo {i}", "logo", **junk) for i in range(2)),
        file("b/refused", "refused", keep=False, verdict=False),
        file("b/rescued", "rescued", keep_unaided=False, verdict=True),
        file("c/alone", "alone"),
    ]
    fixes = [LabelFix("a/6", "", "", False, "b", ""), LabelFix("a/7", "", "", False, "", "")]
    arms, _ = arms_of(PINNED + planted, fixes)
    assert leaving(arms) == {
        "deduplicated": [("both", "a"), ("both", "b"), ("logo", "a"), ("small", "a")],
        "on_topic": [("logo", "a"), ("rescued", "b")],
        "raw": [("a6", "a"), ("a7", "a"), ("refused", "b")],
    }
    assert count_changes(arms["on_topic"], arms["raw"]) == Change(33, 32, 2, 1, 1)


def test_the_cap_has_a_step_of_its_own():
    arms, _ = arms_of(BASE, cap=15)
    assert [len(gone) for gone in leaving(arms).values()] == [0, 0, 10, 0]


def test_a_copy_that_the_user_joined_is_their_decision():
    arms, _ = arms_of([*PINNED, file("a/crop", "a5", md5="crop", group_unaided="crop")])
    assert leaving(arms) == {"deduplicated": [], "on_topic": [], "raw": [("crop", "a")]}


@pytest.mark.parametrize("held", ["a0", "a2"])
def test_no_baseline_trains_on_what_would_leak_into_test_or_val(held):
    junk = {"keep_unaided": False, "keep": False}
    rows = [
        one | {"user_group": one["md5"], "overlaps": ["collage"] if one["md5"] == held else None}
        for one in PINNED
    ]
    rows += [
        file("b/copy", held, md5="copy", **junk),
        file("a/frame", "frame", scene=held, **junk),
        file("a/collage", "collage", overlaps=[held], **junk),
        file("a/same patient", "scan", user_group=held, **junk),
        file("a/copy of that", "scan", md5="small scan", **junk),
        file("a/other patient", "harmless", user_group="a9", **junk),
    ]
    arms, _ = arms_of(rows)
    assert leaving(arms) == {"deduplicated": [], "on_topic": [("harmless", "a")], "raw": []}


@settings(max_examples=25)
@given(
    st.lists(
        st.tuples(
            st.sampled_from("abc"),
            st.integers(0, 11),
            st.integers(0, 1),
            st.booleans(),
            st.sampled_from(["train", "train", "val", "test"]),
        ),
        max_size=40,
    ),
    st.booleans(),
    st.sampled_from([None, 18]),
    st.sampled_from(["drop", "keep"]),
)
def test_with_no_decision_the_last_baseline_is_the_raw_arm(copies, own_split, cap, conflicts):
    rows = BASE + [
        file(f"{label}/x{i}", f"g{group}", md5=f"g{group}:{version}", scene=f"s{group // 2}")
        | {"keep": keep, "keep_unaided": keep, "given": split if own_split else None}
        for i, (label, group, version, keep, split) in enumerate(copies)
    ]
    arms, ledger = arms_of(rows, cap=cap, conflicts=conflicts)
    *_, last, raw = arms.values()
    assert same_training(last, raw)
    held = pl.col("fate").is_in(["val", "test"])
    assert all(arm.filter(held).equals(raw.filter(held)) for arm in arms.values())
    extra = {md5 for gone in leaving(arms).values() for md5, _ in gone}
    scenes = ledger.filter(pl.col("md5").is_in(list(extra)))["scene"]
    assert set(scenes).isdisjoint(ledger.filter(held)["scene"])
