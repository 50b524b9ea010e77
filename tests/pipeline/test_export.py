"""Each export in its real reader."""

from collections import Counter

import numpy as np
import polars as pl
import pytest
from PIL import Image

import rennet
from helpers import AWKWARD, ledger_of, read_files, run
from rennet.curation.tables import read_table
from rennet.images.reading import open_image

SPLITS = ("train", "val", "test")


def expected(project, split, labels="raw"):
    names = {row["raw"]: row[labels] for row in rows(project / "data/merge_map.csv", "raw")}
    removed = pl.read_parquet(project / "data/cleanse.parquet").filter(keep=False)
    images = ledger_of(project).filter(fate=split).join(removed, on="path", how="anti")
    return Counter(images["label"].replace(names))


def rows(path, column):
    return read_table(path.read_bytes(), path.name, [[column]])


@pytest.mark.parametrize("labels", ["raw", "canonical"])
def test_imagefolder_loads_in_torchvision(finished, tmp_path, labels):
    from torchvision.datasets import ImageFolder

    run(finished, "rennet", "export", tmp_path / "out", "--labels", labels)
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    classes = rows(tmp_path / "out/classes.csv", "label")
    for split in SPLITS:
        data = ImageFolder(tmp_path / "out" / split, allow_empty=True)
        assert data.class_to_idx == {row["folder"]: int(row["index"]) for row in classes}
        assert Counter(classes[i]["label"] for _, i in data) == expected(finished, split, labels)
    assert set(AWKWARD if labels == "raw" else ["%2E.%2Fx"]) <= set(data.classes)
    assert "\n=" not in (tmp_path / "out/images.csv").read_text("utf-8").replace(",", "\n")


def test_a_plain_reader_sees_what_rennet_saw_and_plain_files_keep_their_bytes(finished, tmp_path):
    rennet.export(tmp_path, project=finished)
    changed = set()
    for row in rows(tmp_path / "images.csv", "file"):
        source, exported = finished / "images" / row["path"], tmp_path / row["file"]
        seen = np.asarray(Image.open(exported).convert("RGB"), float)
        assert np.abs(seen - np.asarray(open_image(source))).mean() < 2
        if exported.read_bytes() != source.read_bytes():
            changed.add(source.stem)
    assert changed == {"sideways", "cut out", "no end", "webp"}


@pytest.mark.parametrize("labels", ["raw", "canonical"])
def test_parquet_loads_in_datasets(finished, tmp_path, labels, monkeypatch):
    monkeypatch.setenv("HF_DATASETS_OFFLINE", "1")
    from datasets import load_dataset

    rennet.export(tmp_path / "out", "parquet", labels=labels, project=finished)
    loaded = load_dataset(str(tmp_path / "out"), cache_dir=str(tmp_path / "cache"))
    names = [row["label"] for row in rows(tmp_path / "out/classes.csv", "label")]
    for split in SPLITS:
        assert loaded[split].features["label"].names == names
        found = Counter(names[one["label"]] for one in loaded[split] if one["image"].width)
        assert found == Counter(loaded[split]["label_name"]) == expected(finished, split, labels)


def test_webdataset_loads_in_webdataset(finished, tmp_path):
    from webdataset import WebDataset

    rennet.export(tmp_path, "webdataset", labels="canonical", project=finished)
    names = [row["label"] for row in rows(tmp_path / "classes.csv", "label")]
    for split in SPLITS:
        shards = [str(path) for path in tmp_path.glob(f"{split}-*.tar")]
        samples = list(
            WebDataset(shards, shardshuffle=False).decode("pil").to_tuple("jpg", "cls", "json")
        )
        assert all(names[index] == about["label"] for _, index, about in samples)
        assert Counter(names[one[1]] for one in samples) == expected(finished, split, "canonical")


def test_the_card_counts_and_cleansed_leaves_out_what_was_removed(finished, tmp_path):
    counts = rennet.export(tmp_path, "parquet", cleansed=True, project=finished)
    keep = pl.read_parquet(finished / "data/cleanse.parquet")["keep"]
    card = (tmp_path / "README.md").read_text("utf-8")
    assert counts["train"] == keep.sum() < len(keep) and f"| train | {keep.sum()} |" in card
    assert "| 1 | `not_an_image`" in card and "| test | 0 | 0 | 0 |" in card
    assert "<img" not in card.split("---\n")[2]
    left_out = f"{(~keep).sum()} of {len(keep)} training images"
    assert left_out in card and left_out in run(finished, "rennet", "export", tmp_path)
    whole = run(finished, "rennet", "export", tmp_path, "--no-cleansed")
    assert f"Exported {len(keep)} train" in whole and "Left out" not in whole


def test_it_writes_only_over_an_untouched_export_of_its_own(finished, tmp_path):
    rennet.export(tmp_path, "parquet", project=finished)
    rennet.export(tmp_path, "webdataset", project=finished)
    assert not list(tmp_path.glob("*.parquet"))
    for name in ("README.md", "mine.txt"):
        (tmp_path / name).write_text("my notes")
        before = read_files(tmp_path)
        assert name in run(finished, "rennet", "export", tmp_path, status=2)
        assert read_files(tmp_path) == before
    for words, message in [
        ("images/out", "lies in"),
        ("data/result_tables/out", "lies in"),
        ("x --format zip", "Choose one of"),
    ]:
        assert message in run(finished, "rennet", "export", *words.split(), status=2)
    assert run(finished, "git", "status", "--porcelain") == ""
