import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rennet import RennetError
from rennet.config import Split
from rennet.merges.merge_map import MERGE_MAP_SCHEMA
from rennet.split.label_fixes import LabelFix, correct_labels, with_label_fixes
from rennet.split.ledger import decide_fates
from rennet.split.pins import extend_split

TEXT = dict.fromkeys(
    ["path", "label", "given", "md5", "group", "scene", "reason", "detail"], pl.String
)


def file(path, group, side=100, given=None, reason=None):
    return {
        **{"path": path, "label": path.split("/")[-2], "given": given, "md5": f"{group}:{side}"},
        **{"group": group, "scene": group, "reason": reason, "detail": None},
        **{"size": 1, "width": side, "height": side},
    }


def folder(label, count, given=None):
    return [file(f"{given}/{label}/{i}", f"{given}{label}{i}", given=given) for i in range(count)]


def fates(files, merges=(), fixes=(), **params):
    merge_map = pl.DataFrame(
        [(*m[:2], "", None, m[2], "", m[1]) for m in merges], MERGE_MAP_SCHEMA, orient="row"
    )
    rows = [{"pin": None, "overlaps": None} | one for one in files]
    schema = TEXT | {"pin": pl.String, "overlaps": pl.List(pl.String)}
    table = pl.DataFrame(rows, schema_overrides=schema, infer_schema_length=None)
    rows = [LabelFix(path, "", "", right, new, path) for path, right, new in fixes]
    table = with_label_fixes(table, rows)
    return correct_labels(decide_fates(table, merge_map, Split(**params)), table)


def outcome(ledger, path):
    return ledger.filter(path=path).select("fate", "reason", "detail").row(0)


BASE = folder("a", 10) + folder("b", 10)
COPY = st.tuples(
    st.sampled_from("abc"),
    st.integers(0, 25),
    st.integers(1, 3),
    st.sampled_from([None, None, None, "filtered"]),
    st.sampled_from(["train", "train", "val", "test"]),
)


@given(st.lists(COPY, max_size=80), st.booleans(), st.randoms(use_true_random=False))
def test_a_group_never_straddles_splits_and_every_file_has_one_row(copies, own_split, rng):
    files = BASE + [
        file(f"{label}/{i}", f"g{group}", side, split if own_split else None, reason)
        for i, (label, group, side, reason, split) in enumerate(copies)
    ]
    ledger = fates(files)
    assert ledger["path"].to_list() == sorted(row["path"] for row in files)
    assert not ledger["reason"].has_nulls()
    kept = ledger.filter(pl.col("fate") != "dropped")
    assert kept.group_by("group").agg(pl.n_unique("fate"))["fate"].max() == 1
    drawn = kept.filter(pl.col("fate") != "test") if own_split else kept
    assert not drawn["group"].is_duplicated().any()
    assert ledger.equals(fates(rng.sample(files, len(files))))


FRAME = st.tuples(
    st.sampled_from("abc"), st.integers(0, 23), st.sampled_from([None] * 6 + ["train", "test"])
)


@settings(max_examples=25)
@given(st.lists(FRAME, max_size=40), st.integers(0, 9), st.sampled_from([None, 12]), st.randoms())
def test_a_scene_never_straddles_splits_and_pinning_then_holds_it(frames, seed, cap, rng):
    pin_of = {group // 3: pin for _, group, pin in frames}
    files = BASE + [
        file(f"{label}/{i}", f"g{group}")
        | {"scene": f"s{group // 3}", "pin": pin and pin_of[group // 3]}
        for i, (label, group, pin) in enumerate(frames)
    ]
    ledger = fates(files, seed=seed, cap=cap)
    kept = ledger.filter(pl.col("fate") != "dropped")
    assert kept.group_by("scene").agg(pl.n_unique("fate"))["fate"].max() == 1
    fate_of = dict(ledger["path", "fate"].rows())
    assert all(fate_of[one["path"]] == one["pin"] for one in files if one.get("pin"))
    again = fates(rng.sample(pinned(files, ledger), len(files)), seed=seed + 1, cap=cap)
    assert again.filter(reason="pinned")["path", "fate"].equals(kept["path", "fate"])


@pytest.mark.parametrize(
    "setting", [{"conflicts": "keep"}, {"merges": [("a", "x", "rule"), ("b", "x", "rule")]}]
)
def test_the_largest_copy_is_kept_in_each_folder_of_one_class_or_by_the_papers_rule(setting):
    copies = [file("a/small", "g", 50), file("a/x-large", "g", 500), file("b/small", "g", 50)]
    ledger = fates(BASE + copies, **setting)
    assert outcome(ledger, "a/small") == ("dropped", "duplicate", "a/x-large")
    assert outcome(ledger, "a/x-large") == outcome(ledger, "b/small")
    assert outcome(ledger, "b/small")[1] == "drawn"


FIVE = [one for label in "abcde" for one in folder(label, 10)]


def under(labels, files=FIVE, **options):
    """What becomes of one photograph in each of these folders: its label, or else its reason."""
    ledger = fates(files + [file(f"{label}/same", "g") for label in labels], **options)
    own = ledger.filter(group="g")
    assert own.filter(pl.col("fate") != "dropped")["fate"].n_unique() <= 1
    return [
        why if fate == "dropped" else label
        for label, fate, why in own["label", "fate", "reason"].rows()
    ]


def test_a_photograph_under_a_few_classes_is_a_conflict_and_under_many_a_placeholder():
    assert under("ab") == ["label_conflict"] * 2 and under("abc") == ["label_conflict"] * 3
    assert under("abcd") == ["placeholder"] * 4
    assert under("abc", FIVE[:30]) == ["placeholder"] * 3


@pytest.mark.parametrize(
    ("fixes", "kept"),
    [
        ([("a/same", True, "")], ["a", "label_conflict"]),
        ([("a/same", False, "")], ["wrong_label", "b"]),
        ([("a/same", False, "c")], ["c", "label_conflict"]),
        ([("a/same", False, "b")], ["wrong_label", "b"]),
        ([("a/same", True, ""), ("b/same", True, "")], ["a", "b"]),
    ],
)
def test_the_user_settles_which_class_keeps_a_photograph(fixes, kept):
    assert under("ab", fixes=fixes) == kept


def test_the_user_can_keep_what_looks_like_a_placeholder():
    assert under("abcd", fixes=[("d/same", True, "")]) == ["placeholder"] * 3 + ["d"]


def test_moving_one_copy_out_of_a_merged_class_leaves_none_behind():
    merges = [("a", "x", "user"), ("b", "x", "user")]
    assert under("ab", merges=merges, fixes=[("a/same", False, "c")]) == ["c", "label_conflict"]


def test_a_folder_that_is_too_small_takes_no_photograph_from_a_class():
    assert under("az") == ["a", "small_class"]


def test_an_image_can_be_moved_out_of_a_folder_that_is_too_small():
    fixes = [("None/z/0", False, "a"), ("None/z/1", True, ""), ("None/a/0", False, "z")]
    ledger = fates(BASE + folder("z", 3), fixes=fixes)
    reasons = [outcome(ledger, path)[1] for path, _, _ in fixes]
    assert reasons == ["relabelled", "small_class", "wrong_label"]


def test_the_class_minimum_counts_no_photograph_that_is_in_conflict():
    ledger = fates([*BASE, *folder("c", 9), file("a/same", "g"), file("c/same", "g")])
    assert set(ledger.filter(label="c")["reason"]) == {"small_class", "label_conflict"}


def test_a_pinned_photograph_keeps_its_class_against_a_new_copy_elsewhere():
    ledger = fates([*BASE, file("a/same", "g") | {"pin": "train"}, file("b/same", "g", 900)])
    assert ledger.filter(group="g")["reason"].to_list() == ["pinned", "label_conflict"]


def test_a_filtered_copy_does_not_displace_a_kept_one():
    ledger = fates([*BASE, file("a/large", "g", 500, reason="filtered"), file("a/small", "g")])
    assert outcome(ledger, "a/small")[1] == "drawn"


def test_the_class_minimum_counts_distinct_photographs():
    ledger = fates(BASE + [file(f"c/{i}", f"g{i % 9}") for i in range(30)])
    assert set(ledger.filter(label="c")["reason"]) == {"duplicate", "small_class"}


@pytest.mark.parametrize(("origin", "reason"), [("user", "drawn"), ("rule", "small_class")])
def test_the_class_minimum_is_counted_after_the_users_merges_alone(origin, reason):
    ledger = fates(BASE + folder("c", 6) + folder("d", 6), [("c", "x", origin), ("d", "x", origin)])
    assert set(ledger.filter(label="c")["reason"]) == {reason}


def test_the_cap_applies_to_each_class():
    ledger = fates(BASE + folder("c", 50), cap=20)
    assert dict(ledger.filter(reason="drawn").group_by("label").len().rows()) == {
        "a": 10,
        "b": 10,
        "c": 20,
    }


def test_the_archives_own_test_set_is_kept_whole():
    test = [file(f"test/a/{i}", "twin", given="test") for i in range(5)] + folder("rare", 1, "test")
    train = folder("a", 20, "train") + folder("b", 20, "train") + folder("rare", 2, "train")
    ledger = fates([*test, *train, file("train/b/leak", "twin", 900, given="train")], cap=4)
    assert set(ledger.filter(fate="test")["path"]) == {row["path"] for row in test}
    assert outcome(ledger, "train/b/leak") == ("dropped", "copy_of_test", "test/a/0")
    assert set(ledger.filter(fate="val")["reason"]) == {"drawn"}
    assert "train" in ledger.filter(label="rare")["fate"]


def test_a_missing_test_set_is_drawn_from_train_and_val_stays():
    files = folder("a", 20, "train") + folder("b", 20, "train") + folder("a", 3, "val")
    ledger = fates(files)
    assert ledger.filter(fate="val")["path"].to_list() == ["val/a/0", "val/a/1", "val/a/2"]
    assert len(ledger.filter(fate="test")) == 6


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (folder("a", 9) + folder("b", 3), "No class has 10 distinct images.*'a' has 9, 'b' has 3"),
        (folder("a", 10) + folder("b", 3), "Only one class has 10"),
        (folder("a", 10, "test") + folder("b", 10, "val"), "No image is left for train"),
    ],
)
def test_too_little_data_is_an_error(files, message):
    with pytest.raises(RennetError, match=message):
        fates(files)


def test_all_frames_of_a_scene_are_kept_in_one_split():
    frames = [file(f"x/a/f{i}", f"f{i}") | {"scene": f"s{i % 6}"} for i in range(18)]
    for seed in range(5):
        kept = fates(BASE + frames, seed=seed).filter(pl.col("fate") != "dropped")
        assert (
            len(kept) == 38 and kept.group_by("scene").agg(pl.n_unique("fate"))["fate"].max() == 1
        )


def test_a_class_of_one_scene_is_kept_for_training():
    frames = [one | {"scene": "burst"} for one in folder("c", 12)]
    assert fates(BASE + frames).filter(label="c")["fate"].to_list() == ["train"] * 12


def test_a_collage_is_dropped_just_when_a_part_is_in_another_split():
    parts = [file(f"x/a/p{i}", f"p{i}") | {"overlaps": ["sheet"]} for i in range(2)]
    sheet = file("x/a/sheet", "sheet") | {"overlaps": ["p0", "p1"]}
    seen = set()
    for seed in range(20):
        ledger = fates([*BASE, *parts, sheet], seed=seed)
        others = {outcome(ledger, part["path"])[0] for part in parts}
        fate, reason, _ = outcome(ledger, "x/a/sheet")
        assert "dropped" not in others and (others == {fate} or reason == "overlaps_other_split")
        seen.add(reason)
    assert seen == {"drawn", "overlaps_other_split"}


def test_a_collage_in_the_archives_test_set_stays_and_its_part_goes():
    part = file("train/a/part", "part", given="train") | {"overlaps": ["sheet"]}
    sheet = file("test/a/sheet", "sheet", given="test") | {"overlaps": ["part", "elsewhere"]}
    ledger = fates([*BASE, part, sheet])
    assert outcome(ledger, "train/a/part") == ("dropped", "overlaps_other_split", "test/a/sheet")


def pinned(files, ledger):
    fate_of = dict(ledger.filter(pl.col("fate") != "dropped").select("path", "fate").rows())
    return [one | {"pin": fate_of.get(one["path"])} for one in files]


def test_a_pinned_split_outlasts_any_params_and_new_images_that_leak_are_dropped():
    first = fates(BASE)
    test, val, train = (
        first.filter(fate=f, label="a").row(0, named=True) for f in ("test", "val", "train")
    )
    new = [
        file("new/a/copy", test["group"], side=999),
        file("new/b/frame", "frame") | {"scene": val["scene"]},
        file("new/a/larger", train["group"], side=999),
        file("test/a/late", train["group"], given="test"),
        file("new/a/beside", "beside") | {"scene": train["scene"]},
        file("new/a/fresh", "fresh"),
    ]
    old = [one | {"reason": "filtered"} for one in pinned(BASE, first)]
    ledger = fates(old + new, seed=7, val=0.4, test=0.4)
    assert (
        ledger.filter(reason="pinned").select("path", "fate").equals(first.select("path", "fate"))
    )
    assert [outcome(ledger, one["path"]) for one in new] == [
        ("dropped", "copy_of_test", test["path"]),
        ("dropped", "scene_of_val", val["path"]),
        ("dropped", "duplicate", train["path"]),
        ("dropped", "copy_of_train", train["path"]),
        *[("train", "drawn", None)] * 2,
    ]
    strict = fates(old, min_images=50, cap=3)
    assert strict.select("path", "fate").equals(first.select("path", "fate"))


def test_pinning_a_capped_split_lets_no_dropped_image_back():
    files = folder("a", 30) + folder("b", 30)
    first = fates(files, cap=12)
    assert fates(pinned(files, first), cap=12)["fate"].equals(first["fate"])


def test_with_only_test_pinned_val_is_still_drawn():
    files = [one | {"pin": "test" if one["path"][-1] in "01" else None} for one in BASE]
    ledger = fates(files)
    assert len(ledger.filter(fate="test")) == 4 and "val" in ledger["fate"]


def test_extending_a_pinned_split_tests_the_new_classes_and_moves_nothing_else():
    old = pinned(BASE, first := fates(BASE))
    beside = file("x/c/beside", "beside") | {"scene": first.filter(fate="train")["scene"][0]}
    part = file("x/c/part", "part") | {"overlaps": ["elsewhere"]}
    burst = [one | {"scene": "burst"} for one in folder("d", 10)]
    groups = pl.DataFrame({"group": ["part"], "overlaps": [["elsewhere"]]})
    for seed in range(10):
        before = fates([*old, *folder("c", 20), beside, part, *burst, file("x/a/new", "new")])
        after = extend_split(before, groups, Split(seed=seed))
        moved = after.filter(pl.col("fate") != before["fate"])
        assert sorted(moved["fate"]) == ["test"] * 3 + ["val"] * 3
        assert all(path.startswith("None/c/") for path in moved["path"])
        assert extend_split(after, groups, Split(seed=seed)).equals(after)


@pytest.mark.parametrize(("reason", "fate"), [("off_topic", "drawn"), ("filtered", "small_class")])
def test_no_class_is_lost_because_some_of_its_images_are_off_topic(reason, fate):
    junk = [file(f"c/junk{i}", f"junk{i}", reason=reason) for i in range(2)]
    ledger = fates(BASE + folder("c", 8) + junk).filter(label="c")
    assert dict(ledger["reason"].value_counts().rows()) == {fate: 8, reason: 2}
