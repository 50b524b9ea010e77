import re

import polars as pl
import pytest
from ruamel.yaml import YAML

from rennet import RennetError
from rennet.archive.layout import place_files


def places(folders, **roles):
    found = place_files([f"{folder}/1.jpg" for folder in folders], [True] * len(folders), roles)
    return [(place.label, place.given) for place in found]


def grid(tops, classes=("cat", "dog"), form="{top}/{name}"):
    return [form.format(top=top, name=name) for top in tops for name in classes]


@pytest.mark.parametrize("form", ["{top}/{name}", "x/{top}/{top}/{name}", "{name}/{top}"])
@pytest.mark.parametrize(
    "splits",
    [
        {"Training": "train", "Testing": "test"},
        {"training_set": "train", "test_set": "test"},
        {"seg_train": "train", "seg_test": "test"},
        {"train": "train", "dev": "val", "test": "test"},
        {"TrainSet": "train", "ValidSet": "val", "TESTSET": "test"},
        {"pets_train2017": "train", "val2017": "val"},
        {"trainval": "train", "Hold-out": "test"},
        {"train_val": "train", "test A": "test", "test B": "test"},
        {"train": "train", "eval": "val", "Final Test Images": "test"},
        {"train": "train", "train_augmented": "train", "evaluation": "test"},
    ],
    ids=" ".join,
)
def test_a_split_is_known_by_its_words_and_the_classes_that_it_shares(splits, form):
    expected = [(name, split) for split in splits.values() for name in ("cat", "dog")]
    assert places(grid(splits, form=form)) == expected


@pytest.mark.parametrize(
    "form", ["{top}_{name}", "{name} ({top})", "x/{name}-{top}_images", "{top}ing/{name}_{top}"]
)
def test_a_name_may_hold_both_the_split_and_the_class(form):
    found = places(grid(["train", "test"], ["cat", "Blue Tit"], form))
    assert found == [(name, split) for split in ("train", "test") for name in ("cat", "Blue Tit")]


@pytest.mark.parametrize(
    ("folder", "given"),
    [
        ("seg_pred/seg_pred", None),
        ("single_prediction", None),
        ("unlabeled/batch 1", None),
        ("Testing", "test"),
        ("test1/test1", "test"),
    ],
)
def test_images_with_no_class_beside_a_split_have_no_label(folder, given):
    found = places([*grid(["Training"]), folder])
    assert found == [("cat", "train"), ("dog", "train"), (None, given)]


def test_only_one_split_need_be_unpacked_into_a_folder_of_its_own_name():
    found = places([*grid(["train/train"]), *grid(["test"])])
    assert [label for label, _ in found] == ["cat", "dog"] * 2


@pytest.mark.parametrize(
    "labels",
    [
        ["bullet train", "pregnancy test"],
        ["train", "test tube", "train station"],
        ["blood test", "eye test", "driving test"],
        ["train 1", "train 2"],
        ["valley", "devil", "trainer", "predator"],
        ["bullet train/n700", "bullet train/e5", "pregnancy test"],
        ["apple/healthy", "apple/rust", "tomato/healthy", "tomato/blight"],
        [*grid(["potato", "tomato"], ["blight", "healthy"]), "fig/rust", "oak/gall", "pea/wilt"],
    ],
    ids=" ".join,
)
def test_classes_stay_classes_whatever_words_they_have(labels):
    assert places(labels) == [(label, None) for label in labels]
    inside = places(grid(["train", "test"], labels))
    assert inside == [(label, split) for split in ("train", "test") for label in labels]


@pytest.mark.parametrize(
    "folders",
    [
        grid(["bing", "google"]),
        grid(["bing", "google"], ["cat", "dog", "fox"], "{name}/{top}"),
        [*grid(["bing", "google"]), "google/fox", "google/hen", "google/owl"],
        grid(["train/bing", "train/google", "test/bing"]),
    ],
)
def test_folders_that_hold_the_same_classes_are_refused_with_values_that_settle_it(folders):
    with pytest.raises(RennetError, match=r"(?s)ambiguous.*fingerprint\.folders") as error:
        places(folders)
    sources, labels, *splits = map(YAML().load, re.findall(r"folders: (\{.*\})", error.value.fix))
    animals = [re.sub(r"train|test|bing|google|/", "", folder) for folder in folders]
    assert [label for label, _ in places(folders, **sources)] == animals
    if "train" not in folders[0]:
        given = ["test" if "google" in folder else "train" for folder in folders]
        assert places(folders, **splits[0]) == list(zip(animals, given, strict=True))
    assert [label for label, _ in places(folders, **labels)] == [
        re.sub("^(train|test)/", "", folder) for folder in folders
    ]


@pytest.mark.parametrize("name", ["extra", "pred"])
def test_a_labelled_folder_beside_the_splits_is_refused_until_it_has_a_role(name):
    folders = grid(["Training", "Testing", name])
    with pytest.raises(RennetError, match=rf"(?s)in no split: '{name}'.*fingerprint\.folders"):
        places(folders)
    split = [(animal, split) for split in ("train", "test", "val") for animal in ("cat", "dog")]
    assert places(folders, **{name: "val"}) == split
    assert places(folders, **{name: "unlabelled"}) == [*split[:4], (None, None), (None, None)]


@pytest.mark.parametrize("tops", [["images/train", "test"], ["x/train", "x/x/train", "x/x/test"]])
def test_splits_at_different_depths_are_refused_with_the_value_that_settles_it(tops):
    with pytest.raises(RennetError, match="at different depths") as error:
        places(grid(tops))
    [sources] = re.findall(r"folders: (\{.*source\})", error.value.fix)
    expected = [(name, top.split("/")[-1]) for top in tops for name in ("cat", "dog")]
    assert places(grid(tops), **YAML().load(sources)) == expected


def test_split_words_in_names_are_recognised_or_refused_and_never_become_classes():
    found = places(["train_cat", "train_dog", "test_cat"])
    assert found == [("cat", "train"), ("dog", "train"), ("cat", "test")]
    with pytest.raises(RennetError, match="'bus_test' and 'bus_train' look like splits"):
        places(grid(["train", "test"], ["bus", "car", "train"], "{name}_{top}"))


def test_the_user_can_say_that_split_words_are_labels():
    folders = grid(["bullet train", "pregnancy test"], ["photo", "drawing"])
    assert places(folders, **{"Bullet Train": "label"}) == [(one, None) for one in folders]


def test_a_role_for_a_folder_that_is_not_there_is_refused():
    with pytest.raises(RennetError, match="names 'gogle', but no folder"):
        places(grid(["bing", "google"]), gogle="source")


def test_the_reference_layouts(shared):
    cases = pl.read_csv(shared.parent / "cases/layouts.csv")
    for case in cases.partition_by("archive"):
        found = place_files(case["file"].to_list(), [True] * len(case))
        assert [(place.label, place.given) for place in found] == case["label", "split"].rows()
