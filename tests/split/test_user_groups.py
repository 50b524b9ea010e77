from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rennet import RennetError
from rennet.config import Split
from rennet.merges.merge_map import MERGE_MAP_SCHEMA
from rennet.split.balancing import draw_units, fold_units
from rennet.split.label_fixes import with_label_fixes
from rennet.split.ledger import decide_fates
from rennet.split.pins import extend_split
from rennet.split.units import with_units

TEXT = ["path", "label", "given", "md5", "group", "scene", "reason", "detail", "pin", "user_group"]
SHARES = {"val": 0.15, "test": 0.15}
KEPT = pl.col("fate") != "dropped"


def photo(path, patient, picture=None, **more):
    picture = picture or path
    names = dict.fromkeys(["md5", "group", "scene"], picture)
    return {"path": path, "label": path.split("/")[0], "user_group": patient} | names | more


def patients(names, each=3, labels="ab", **more):
    return [
        photo(f"{label}/{name}-{more.get('given')}{i}", str(name), **more)
        for name in names
        for label in labels
        for i in range(each)
    ]


def fates(files, **params):
    table = pl.DataFrame(files, dict.fromkeys(TEXT, pl.String)).with_columns(
        size=1, width=1, height=1, overlaps=pl.lit(None, pl.List(pl.String))
    )
    merges = pl.DataFrame(schema=MERGE_MAP_SCHEMA)
    return decide_fates(with_label_fixes(table, []), merges, Split(**params))


def divided(ledger, column="user_group"):
    kept = ledger.filter(KEPT).drop_nulls(column)
    return set(kept.filter(pl.n_unique("fate").over(column) > 1)[column])


def pinned_as(files, ledger):
    fate_of = dict(ledger.filter(KEPT)["path", "fate"].iter_rows())
    return [one | {"pin": fate_of.get(one["path"])} for one in files]


def senders(seed=0):
    """5,000 images from 300 senders of very unequal size, each with a taste for some classes."""
    rng = np.random.default_rng(seed)
    common = 1 / np.arange(1, 13)
    rows = []
    for sender in range(300):
        taste = rng.dirichlet(10 * common / common.sum())
        rows += [(f"s{sender}", f"c{c}") for c in rng.choice(12, 800 // (sender + 1), p=taste)]
    return pl.DataFrame(rows, ["unit", "label"], orient="row")


FILE = st.tuples(
    st.sampled_from("ab"),
    st.one_of(st.none(), st.integers(0, 40).map(str)),
    st.integers(0, 30),
    st.sampled_from([None, None, "filtered"]),
    st.sampled_from(["train", "train", "val", "test"]),
)


@settings(max_examples=25, deadline=None)
@given(st.lists(FILE, max_size=30), st.booleans(), st.randoms(use_true_random=False))
def test_no_group_is_in_two_splits_whatever_the_order(extra, own_split, rng):
    files = patients(range(30, 60), each=1) + [
        photo(f"{label}/x{i}", patient, f"g{picture}", scene=f"s{picture // 2}", reason=reason)
        | {"given": split if own_split else None}
        for i, (label, patient, picture, reason, split) in enumerate(extra)
    ]
    ledger = fates(files)
    assert len(ledger) == len(files) and not divided(ledger) and not divided(ledger, "group")
    assert own_split or not divided(ledger, "scene")
    assert ledger.equals(fates(rng.sample(files, len(files))))
    assert fates(pinned_as(files, ledger))["fate"].equals(ledger["fate"])


def test_a_copy_or_a_scene_ties_two_groups():
    ties = [photo("a/one", "0", "same"), photo("a/two", "1", "same")]
    ties += [photo("a/left", "1", scene="s"), photo("b/right", "2", scene="s")]
    seen = set()
    for seed in range(8):
        ledger = fates(patients(range(300)) + ties, seed=seed)
        [fate] = set(ledger.filter(KEPT, pl.col("user_group").is_in(["0", "1", "2"]))["fate"])
        seen.add(fate)
    assert len(seen) > 1


@pytest.mark.parametrize(
    ("everyones", "reason"),
    [
        (lambda n: photo(f"a/none{n}", str(n), "no image"), "in_many_user_groups"),
        (lambda n: photo(f"a/box{n}", str(n), scene="s", reason="filtered"), "filtered"),
        (lambda n: photo(f"a/x{n}", str(n), f"pair{n // 2}", reason="filtered"), "filtered"),
    ],
)
def test_a_dropped_picture_ties_no_groups(everyones, reason):
    plain = fates(files := patients(range(20)))
    ledger = fates(files + [everyones(n) for n in range(20)])
    assert ledger.filter(KEPT).equals(plain)
    assert set(ledger.filter(~KEPT)["reason"]) == {reason}


def test_unequal_groups_that_span_classes_are_drawn_near_the_shares():
    images = senders()
    for seed in range(5):
        drawn = images.with_columns(fate=pl.col("unit").replace(draw_units(images, SHARES, seed)))
        for split, share in SHARES.items():
            inside = pl.col("fate") == split
            by_class = drawn.group_by("label").agg(inside.mean())["fate"]
            assert drawn.select(inside.mean()).item() == pytest.approx(share, abs=0.025)
            assert by_class.min() > 0.05 and (by_class - share).abs().mean() < 0.03


def test_new_images_move_few_groups_and_a_new_seed_moves_many():
    images = senders()

    def moved(first, second):
        return np.mean([first[unit] != second[unit] for unit in images["unit"] if unit in second])

    drawn = [draw_units(images, SHARES, seed) for seed in range(6)]
    fewer = [draw_units(images.sample(fraction=0.98, seed=s), SHARES, s) for s in range(6)]
    assert np.mean(list(map(moved, drawn, fewer))) < 0.05
    assert moved(drawn[0], drawn[1]) > 0.15


@pytest.mark.parametrize("sizes", [(5, 5, 5), (40, 4, 4), (20, 20, 2)])
def test_three_groups_fill_the_three_splits_with_a_largest_in_train(sizes):
    files = [one for site, size in enumerate(sizes) for one in patients([site], size)]
    for seed in range(8):
        counts = Counter(fates(files, seed=seed)["fate"])
        assert len(counts) == 3 and counts["train"] == 2 * max(sizes)


def test_a_class_in_one_group_stays_in_train():
    for seed in range(8):
        ledger = fates(patients(range(20)) + patients([7], 10, "c"), seed=seed)
        assert set(ledger.filter(label="c")["fate"]) == {"train"}


def test_folds_keep_groups_whole_and_are_near_one_size():
    images = senders()
    folded = images.with_columns(fold=fold_units(images, 5, 0))
    assert folded.group_by("unit").agg(pl.n_unique("fold"))["fold"].max() == 1
    assert np.bincount(folded["fold"]) / len(images) == pytest.approx([0.2] * 5, abs=0.04)


def test_the_archives_test_set_stays_whole_and_its_groups_leave_train():
    files = patients(range(20), given="train") + patients([18, 19, 20], given="test")
    ledger = fates(files)
    assert set(ledger.filter(fate="test")["path"]) == {one["path"] for one in files[-18:]}
    dropped = ledger.filter(~KEPT)
    assert Counter(dropped["user_group", "reason"].rows()) == {
        ("18", "user_group_of_test"): 6,
        ("19", "user_group_of_test"): 6,
    }
    assert all(f"/{name}-test" in other for name, other in dropped["user_group", "detail"].rows())
    assert "val" in ledger["fate"] and not divided(ledger)


def test_a_new_image_joins_its_groups_pins_or_is_dropped():
    first = fates(files := patients(range(20)))
    name_in = {fate: first.filter(fate=fate)["user_group"][0] for fate in ("train", "test")}
    new = [photo(f"a/new-{fate}", name) for fate, name in name_in.items()]
    ledger = fates(pinned_as(files, first) + new).filter(pl.col("path").str.contains("new"))
    assert ledger["fate", "reason"].rows() == [
        ("dropped", "user_group_of_test"),
        ("train", "drawn"),
    ]


def test_extending_pins_moves_only_groups_that_are_wholly_new():
    old = pinned_as(files := patients(range(20)), first := fates(files))
    trained = first.filter(fate="train")["user_group"][0]
    before = fates(old + patients([trained, *range(30, 40)], labels="c"))
    groups = pl.DataFrame(schema={"group": pl.String, "overlaps": pl.List(pl.String)})
    for seed in range(5):
        after = extend_split(before, groups, Split(seed=seed))
        assert set(after.filter(label="c")["fate"]) == {"train", "val", "test"}
        assert not divided(after) and after.filter(label="a").equals(before.filter(label="a"))


CHAIN = [photo(f"a/tie{n}-{m}", str(n + m), f"tie{n}") for n in range(9) for m in (0, 1)]
PINS = [photo("a/x", "3", pin="test"), photo("a/y", "3", pin="train")]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (patients(["north", "south"], 10), "no image for val.*'north' holds 20 of the 40"),
        (patients(["big"], 900) + patients("xy", 1), "only 2 of 1,804.*'big' holds 1,800"),
        (patients(range(10)) + CHAIN, "'0', '1', .* tied together .* 'a/tie0-0' and 'a/tie0-1'"),
        (
            [one for label in "abcd" for one in patients([label], 10, label)],
            "no image for test.*wholly in one.*'a', 'b', 'c', 'd'",
        ),
        (
            patients("xyz", 5, given="train") + patients("xyz", given="test"),
            "no image for train.*divides the groups 'x', 'y', 'z'",
        ),
        (patients(range(10)) + PINS, "split.csv divides your groups '3'.*'a/x' is held in test"),
    ],
)
def test_groups_that_leave_no_usable_split_are_named(files, message):
    with pytest.raises(RennetError, match=f"(?s){message}"):
        fates(files)


def test_a_ledger_from_before_groups_has_no_units():
    ledger = fates(patients(range(10))).drop("user_group")
    assert with_units(ledger)["unit"].is_null().all()


def test_one_large_group_does_not_become_the_test_set():
    sizes = [600, 450, 300, 280, 180, 150, 150, 120, *[60] * 12, *[20] * 40, *[5] * 250]
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(len(sizes)), sizes).astype(str)
    images = pl.DataFrame({"group": groups, "label": rng.integers(12, size=len(groups))})
    for seed in range(40):
        drawn = draw_units(images, {"val": 0.15, "test": 0.15}, seed)
        tested = [size for group, size in enumerate(sizes) if drawn[str(group)] == "test"]
        assert max(tested) < 0.4 * sum(tested) and 0.12 < sum(tested) / len(groups) < 0.18
