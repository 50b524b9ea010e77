import unicodedata

import pytest

from rennet import RennetError
from rennet.archive.layout import place_files
from rennet.archive.system_files import is_system_file


def places(*paths):
    found = place_files(paths, [path.endswith(".jpg") for path in paths])
    return [f"{place.label} in {place.given}" if place.given else place.label for place in found]


@pytest.mark.parametrize(
    "layout",
    [
        {"a/1.jpg": "a", "b/1.jpg": "b"},
        {"x/y/a/1.jpg": "a", "x/y/b/1.jpg": "b"},
        {"x/a/1.jpg": "a", "x/b/1.jpg": "b", "docs/read.txt": None, "cover.jpg": None},
        {
            "fruit/apple/1.jpg": "fruit/apple",
            "tech/apple/1.jpg": "tech/apple",
            "fruit/1.jpg": "fruit",
        },
        {"bus/1.jpg": "bus", "car/1.jpg": "car", "train/1.jpg": "train"},
        {"bus/1.jpg": "bus", "rail/train/1.jpg": "rail/train"},
        {"Train/a/1.jpg": "a in train", "VALID/a/1.jpg": "a in val", "test/b/1.jpg": "b in test"},
        {"train/train/1.jpg": "train in train", "test/bus/1.jpg": "bus in test"},
        {"a/train/1.jpg": "a in train", "a/test/1.jpg": "a in test", "b/train/1.jpg": "b in train"},
        {"x/train/images/a/1.jpg": "a in train", "x/validation/images/b/1.jpg": "b in val"},
        {"train/train/a/1.jpg": "a in train", "test/test/b/1.jpg": "b in test"},
        {
            "train/a/1.jpg": "a in train",
            "train/b/1.jpg": "b in train",
            "test/1.jpg": "None in test",
        },
        {"train/a/1.jpg": "a in train", "test/b/1.jpg": "b in test", "notes/1.txt": None},
        {"007/1.jpg": "007", "NA/1.jpg": "NA", "1e3/1.jpg": "1e3", "007/list.txt": "007"},
    ],
    ids=lambda layout: " ".join(layout),
)
def test_a_label_is_the_folder_less_wrappers_and_split_levels(layout):
    assert places(*layout) == list(layout.values())


@pytest.mark.parametrize(
    "paths",
    [
        ("train/a/1.jpg", "test/a/1.jpg", "stray/1.jpg"),
        ("a/train/1.jpg", "a/val/1.jpg", "stray/1.jpg"),
    ],
)
def test_a_folder_outside_the_archives_own_split_is_named(paths):
    with pytest.raises(RennetError, match="in no split: 'stray'"):
        places(*paths)


def test_composed_and_decomposed_unicode_are_one_label():
    decomposed = unicodedata.normalize("NFD", "chèvre")
    assert places(f"{decomposed}/1.jpg", "chèvre/2.jpg", "chevre/3.jpg") == [
        "chèvre",
        "chèvre",
        "chevre",
    ]


def test_case_and_spacing_give_one_label_in_its_usual_spelling():
    paths = ["blue  brie /1.jpg", "Blue Brie/1.jpg", "Blue Brie/2.jpg", "feta/1.jpg"]
    assert places(*paths) == [*["Blue Brie"] * 3, "feta"]


def test_system_files_are_known_and_dotted_names_are_not_among_them():
    junk = ["a/.DS_Store", "a/Thumbs.db", "__MACOSX/a/1.jpg", "a/._1.jpg", "a/@eaDir/1.jpg/t.jpg"]
    assert all(map(is_system_file, junk))
    assert not is_system_file(".38 special/1.jpg")


@pytest.mark.parametrize(
    "spelling",
    ["blue\u00a0brie", "blue\tbrie", "\ufeffblue brie\u200b", "\u200eBLUE BRIE", "blue brie/ "],
    ids=ascii,
)
def test_spacing_that_cannot_be_seen_makes_no_label(spelling):
    paths = [f"{spelling}/1.jpg", "blue brie/1.jpg", "blue brie/2.jpg", "feta/1.jpg"]
    assert places(*paths) == [*["blue brie"] * 3, "feta"]


def test_legacy_characters_whose_second_bytes_look_like_one_letter_stay_apart():
    a, ji = (kana.encode("shift_jis").decode(errors="backslashreplace") for kana in "アヂ")
    assert a.lower() == ji
    assert places(f"{a}/1.jpg", f"{ji}/1.jpg") == [a, ji]
