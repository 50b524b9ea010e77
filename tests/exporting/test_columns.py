"""The manifest export, and the user's own columns in every format, on the stored project."""

import csv
import json
import shutil
import tarfile

import polars as pl
import pytest

import rennet
from helpers import read_files
from rennet import RennetError
from rennet.archive.manifests.labelling import label_files
from rennet.archive.manifests.reading import read_manifest
from rennet.config import Manifest
from rennet.project.paths import LEDGER, OTHER_COLUMNS, SNAPSHOT

# The user's columns, and their names in an export.
NAMES = {
    "URL": "URL",
    "raw": "raw",
    "unit": "unit",
    "Label": "manifest_Label",
    "group": "manifest_group",
    "key": "manifest_key",
    "image": "manifest_image",
    "=cmd()": "manifest_=cmd()",
    "^.*$": "manifest_^.*$",
}


@pytest.fixture
def kept(stored):
    """The kept images, once they have groups and other columns. The first has no row there."""
    ledger = stored.read(LEDGER).with_columns(user_group=pl.format("00{} {}", "fate", "label"))
    stored.write(LEDGER, ledger)
    kept = ledger.filter(pl.col("fate") != "dropped").sort("path")
    paths = kept["path"].to_list()[:0:-1]
    others = {name: [f"={name} of {path}" for path in paths] for name in NAMES}
    stored.write(OTHER_COLUMNS, pl.DataFrame({"path": paths} | others))
    return kept


def csv_rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def parquet_rows(folder):
    from datasets import load_dataset

    splits = load_dataset(str(folder), cache_dir=str(folder.with_name("cache")))
    return [row for split in splits.values() for row in split]


def json_rows(folder):
    rows = []
    for path in folder.glob("*.tar"):
        with tarfile.open(path) as tar:
            rows += [json.load(tar.extractfile(one)) for one in tar if one.name.endswith("json")]
    return rows


@pytest.mark.parametrize(
    ("layout", "read", "start"),
    [
        ("manifest", lambda folder: csv_rows(folder / "manifest.csv"), "'="),
        ("imagefolder", lambda folder: csv_rows(folder / "images.csv"), "'="),
        ("parquet", parquet_rows, "="),
        ("webdataset", json_rows, "="),
    ],
)
def test_the_users_columns_stay_with_the_image(
    stored, kept, tmp_path, monkeypatch, layout, read, start
):
    monkeypatch.setenv("HF_DATASETS_OFFLINE", "1")
    rennet.export(tmp_path / "out", layout, project=stored.root)
    first, *rest = rows = sorted(read(tmp_path / "out"), key=lambda row: row["path"])
    assert [(row["path"], row["user_group"]) for row in rows] == kept["path", "user_group"].rows()
    assert "folders" not in (tmp_path / "out/README.md").read_text("utf-8")
    for name, exported in NAMES.items():
        assert not first[exported]
        assert all(row[exported] == f"{start}{name} of {row['path']}" for row in rest)


def read_back(path, ledger, **options):
    options, paths = Manifest(**options), ledger["path"].to_list()
    table = read_manifest(path.read_bytes(), path.name, options)
    files = label_files(paths, [True] * len(paths), table, options).files
    return files.filter(pl.col("reason").is_null()).sort("path")


def test_a_manifest_reads_back_with_the_same_images_labels_and_splits(stored, kept, tmp_path):
    odd = dict(zip(kept["label"].unique().sort(), ["=1+1", "007", "NA", 'a, "b"'], strict=True))
    ledger = stored.read(LEDGER).with_columns(pl.col("label").replace(odd), path="-" + pl.col.path)
    stored.write(LEDGER, ledger)
    stored.write(OTHER_COLUMNS, ledger.select("path", category=pl.lit("x"), file_name=pl.lit("y")))
    shutil.rmtree(stored / SNAPSHOT)
    rennet.export(tmp_path / "out", "manifest", project=stored.root)
    assert {path.name for path in (tmp_path / "out").glob("[!.]*")} == {"README.md", "manifest.csv"}
    files = read_back(tmp_path / "out/manifest.csv", ledger, group_column="group")
    expected = ledger.filter(pl.col("fate") != "dropped").sort("path")
    assert files["path", "label", "given"].rows() == expected["path", "label", "fate"].rows()


def test_a_manifests_group_joins_the_user_groups_that_share_a_scene(stored, tmp_path):
    ledger = stored.read(LEDGER).filter(fate="train").head(5).sort("path")
    planted = {"scene": list("pqqrs"), "user_group": ["ann", "ann", "bob", "bob", None]}
    stored.write(LEDGER, ledger.with_columns(pl.DataFrame(planted)))
    rennet.export(tmp_path / "out", "manifest", project=stored.root)
    groups = [row["group"] for row in csv_rows(tmp_path / "out/manifest.csv")]
    assert len(set(groups[:4])) == 1 and groups[4] not in (groups[0], "")


@pytest.mark.parametrize(
    "params", ["archive: ../out/train", "archive: x\nmanifest: {file: ../out/images.csv}"]
)
def test_an_export_that_the_project_now_reads_is_not_replaced(stored, tmp_path, params):
    rennet.export(tmp_path / "out", project=stored.root)
    before = read_files(tmp_path / "out")
    (stored / "params.yaml").write_text(params)
    with pytest.raises(RennetError, match="only read"):
        rennet.export(tmp_path / "out", "manifest", project=stored.root)
    assert read_files(tmp_path / "out") == before


def test_a_project_from_before_groups_exports_its_scenes(stored, tmp_path):
    rennet.export(tmp_path / "out", "manifest", project=stored.root)
    kept = stored.read(LEDGER).filter(pl.col("fate") != "dropped").sort("path")
    expected = kept.select("path", "label", split="fate", group="scene").to_dicts()
    assert csv_rows(tmp_path / "out/manifest.csv") == expected
