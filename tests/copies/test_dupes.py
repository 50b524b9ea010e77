"""`rennet dupes` and `rennet leaks`, with the real encoder."""

import sys
import zipfile

import polars as pl
import pytest
from PIL import ImageOps

import rennet
from helpers import encode, read_files, run, write_files
from scenery import EDITS, frame_of, photograph

FILES = {f"a/{i}.jpg": encode(photograph(i), quality=92) for i in range(4)} | {
    "a/0 thumbnail.jpg": encode(EDITS["thumbnail"](photograph(0))),
    "b/0 mirrored.png": encode(ImageOps.mirror(photograph(0).crop((0, 0, 240, 200))), "PNG"),
    "b/same as 1.jpg": encode(photograph(1), quality=92),
    "b/cut off.jpg": encode(photograph(2))[:900],
    "b/empty.jpg": b"",
    "=loose.jpg": encode(photograph(5)),
    "notes.txt": b"no image",
    ".DS_Store": b"",
}


def test_dupes_gives_every_file_a_row_and_changes_none(tmp_path):
    folder = write_files(tmp_path / "my scrape [1]", FILES)
    output = run(tmp_path, "rennet", "dupes", folder, "--out", "out/copies.csv")
    assert "Images: 8. Photographs: 5. Copies: 3. Other files: 4." in output
    assert read_files(folder) == FILES

    table = pl.read_csv(tmp_path / "out/copies.csv")
    assert table.columns[:5] == ["path", "status", "reason", "group", "keep"]
    rows = {row["path"]: row for row in table.iter_rows(named=True)}
    assert set(table.filter("keep")["path"]) == {"'=loose.jpg", *(f"a/{i}.jpg" for i in range(4))}
    assert {path: row["status"] for path, row in rows.items() if row["reason"]} == {
        **dict.fromkeys([".DS_Store", "notes.txt"], "not_image"),
        **dict.fromkeys(["b/cut off.jpg", "b/empty.jpg"], "unreadable"),
    }
    copies = table.drop_nulls("copy_of")
    assert copies.select("path", "copy_of").rows() == [
        ("a/0 thumbnail.jpg", "a/0.jpg"),
        ("b/0 mirrored.png", "a/0.jpg"),
        ("b/same as 1.jpg", "a/1.jpg"),
    ]
    assert all(
        row["group"] == rows[row["copy_of"]]["group"] for row in copies.iter_rows(named=True)
    )
    assert "% of the other, mirrored" in rows["b/0 mirrored.png"]["evidence"]


def test_a_zip_gives_the_same_table_as_its_folder(tmp_path):
    with zipfile.ZipFile(tmp_path / "scrape.zip", "w") as zipped:
        for path, data in FILES.items():
            zipped.writestr(path, data)
    folder = write_files(tmp_path / "scrape", FILES)
    assert rennet.find_duplicates(tmp_path / "scrape.zip").equals(rennet.find_duplicates(folder))


@pytest.mark.parametrize("method", ["verified", "hash"])
@pytest.mark.parametrize("names", [["notes.txt"], ["a/0.jpg"], ["a/0.jpg", "a/1.jpg"]])
def test_a_folder_with_few_images_or_none_works(tmp_path, names, method):
    folder = write_files(tmp_path, {name: FILES[name] for name in names})
    table = rennet.find_duplicates(folder, method=method)
    assert table["keep"].to_list() == [name.endswith("jpg") for name in names]


def test_a_plain_script_needs_no_main_guard_and_no_model_is_loaded(tmp_path, empty_cache):
    write_files(tmp_path / "scrape", FILES)
    (tmp_path / "script.py").write_text(
        "import multiprocessing, sys, rennet\n"
        "multiprocessing.set_start_method('spawn')\n"
        "for method in ('hash', 'verified'):\n"
        "    kept = rennet.find_duplicates('scrape', method=method)['keep'].sum()\n"
        "    print(method, kept, bool({'torch', 'onnxruntime'} & set(sys.modules)))\n"
    )
    output = run(tmp_path, sys.executable, "script.py").splitlines()
    assert output.count("hash 6 False") == output.count("verified 5 False") == 1


@pytest.fixture
def split(tmp_path):
    train = {"a/0.jpg": photograph(0), "a/1.jpg": photograph(1), "a/frame.jpg": frame_of(0, 0)}
    write_files(tmp_path / "train", {path: encode(image) for path, image in train.items()})
    test = {"a/frame.jpg": frame_of(0, 1), "a/new.jpg": photograph(9)}
    write_files(tmp_path / "test", {path: encode(image) for path, image in test.items()})
    return tmp_path


def test_leaks_fails_on_copies_and_on_scenes_only_when_asked(split):
    command = ["rennet", "leaks", "train", "test", "--out", "leaks.csv"]
    run(split, *command)
    run(split, *command, "--fail-on-scenes", status=1)
    more = {"b/exact.jpg": photograph(0), "a/turned.jpg": EDITS["turned"](photograph(1))}
    write_files(split / "test", {path: encode(image) for path, image in more.items()})
    before = read_files(split / "test"), read_files(split / "train")
    run(split, *command, status=1)
    assert pl.read_csv(split / "leaks.csv").select("test_path", "train_path", "kind").rows() == [
        ("a/frame.jpg", "a/frame.jpg", "scene"),
        ("a/turned.jpg", "a/1.jpg", "copy"),
        ("b/exact.jpg", "a/0.jpg", "exact"),
    ]
    assert (read_files(split / "test"), read_files(split / "train")) == before


def test_leaks_by_hash_finds_what_the_papers_rule_finds(split):
    more = {"exact.jpg": photograph(0), "small.jpg": photograph(1).reduce(2)}
    write_files(split / "test", {path: encode(image) for path, image in more.items()})
    found = rennet.find_leaks(split / "train", split / "test", method="hash")
    assert found.drop("evidence").rows() == [
        ("exact.jpg", "a/0.jpg", "exact"),
        ("small.jpg", "a/1.jpg", "copy"),
    ]


def test_an_unlabelled_test_folder_is_checked_for_scenes_too(split):
    found = rennet.find_leaks(split / "train", split / "test/a")
    assert found.drop("evidence").rows() == [("frame.jpg", "a/frame.jpg", "scene")]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("dupes nowhere --out o.csv", "nowhere does not exist"),
        ("dupes train --out o.csv --method clip", "Choose verified or hash"),
        ("dupes train --out test", "test can't be written as a file"),
        ("leaks train train/a --out o.csv", "overlap"),
        ("leaks train texts --out o.csv", "texts holds no readable image"),
    ],
)
def test_bad_input_exits_with_2_and_not_as_a_leak(split, words, message):
    write_files(split / "texts", {"notes.txt": b"no image"})
    assert message in run(split, "rennet", *words.split(), status=2)
