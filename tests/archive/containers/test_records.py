"""Labels and splits from what img2dataset, `datasets`, `webdataset` and Rennet itself write."""

import json
import shutil
import zipfile
from collections import Counter
from pathlib import Path
from unittest.mock import Mock

import polars as pl
import pytest

import rennet
from containing import labelled, problems, snapshot_of, tar_bytes
from helpers import read_files, tinted_files, write_files
from rennet.archive.containers import contents as reading
from rennet.archive.containers.spool import Spool
from rennet.archive.in_place import open_folder, open_split
from rennet.archive.opening import open_archive
from rennet.archive.restoring import unpack
from rennet.base.errors import RennetError
from rennet.config import Manifest
from rennet.project.locations import Url
from rennet.project.paths import LEDGER
from rennet.scaffold.manifest_check import check_manifest

# Written by the real img2dataset: see write_img2dataset.py.
IMG2DATASET = Path(__file__).with_name("img2dataset")
FILES = tinted_files(4)
NAMES = ["red", "green", "blue"]
TRUTH = [
    (data, path.partition("/")[0], "test" if path.endswith("3.jpg") else "train")
    for path, data in FILES.items()
]
UNSPLIT = [(data, label, None) for data, label, _ in TRUTH]


def found(location, tmp_path, **options):
    return Counter(labelled(location, tmp_path, **options).values())


def write_webdataset(folder, sample_of, pattern="{}-%06d.tar"):
    from webdataset import ShardWriter

    folder.mkdir(parents=True)
    for split in ("train", "test"):
        with ShardWriter(str(folder / pattern.format(split)), maxcount=5, verbose=0) as writer:
            for number, (data, label, own) in enumerate(TRUTH):
                if own == split:
                    writer.write(
                        {"__key__": f"{number:04}", "jpg": data} | sample_of(label, number)
                    )
    return folder


def write_hugging_face(folder, split_names=("train", "test"), **options):
    import datasets

    features = datasets.Features(image=datasets.Image(), label=datasets.ClassLabel(names=NAMES))
    folder.mkdir(parents=True)
    for split, name in zip(("train", "test"), split_names, strict=True):
        rows = [
            {"image": {"bytes": data, "path": "../same.jpg"}, "label": NAMES.index(label)}
            for data, label, own in TRUTH
            if own == split
        ]
        table = datasets.Dataset.from_list(rows, features)
        table.to_parquet(folder / f"{name}-00000-of-00001.parquet", **options)
    return folder


@pytest.mark.parametrize("layout", ["files", "webdataset", "parquet"])
def test_img2dataset_is_labelled_by_captions_that_repeat(tmp_path, layout):
    files = read_files(IMG2DATASET / "files")
    truth = [
        (data, json.loads(files[path.replace(".jpg", ".json")])["url"].split("/")[-2], None)
        for path, data in files.items()
        if path.endswith(".jpg")
    ]
    assert len(truth) == 10
    assert found(IMG2DATASET / layout, tmp_path) == Counter(truth)


@pytest.mark.parametrize("beside", [True, False])
def test_img2datasets_shard_numbers_never_become_classes(tmp_path, beside):
    files = {
        path: json.dumps(json.loads(data) | {"caption": path}).encode() if ".json" in path else data
        for path, data in read_files(IMG2DATASET / "files").items()
        if beside or "/" in path
    }
    folder = write_files(tmp_path / "in", files)
    with pytest.raises(RennetError, match=r"(?s)'caption'.*--label-column"):
        found(folder, tmp_path)
    assert len({row[1] for row in found(folder, tmp_path, label_column="caption")}) == 10


@pytest.mark.parametrize("layout", ["files", "webdataset", "parquet"])
def test_one_download_per_class_is_labelled_by_its_folder(tmp_path, layout):
    for name in ("cats", "dogs"):
        shutil.copytree(IMG2DATASET / layout, tmp_path / "in" / name)
    places = labelled(tmp_path / "in", tmp_path)
    assert len(places) == 20 and all(path[:4] == row[1] for path, row in places.items())


def test_a_failed_download_in_parquet_has_its_reason(tmp_path):
    [problem] = problems(snapshot_of(IMG2DATASET / "parquet", tmp_path)).values()
    assert "404" in problem


@pytest.mark.parametrize("pattern", ["{}-%06d.tar", "set_{}_%02d.tar.gz"])
def test_webdataset_gives_labels_and_splits_and_so_does_its_restored_folder(tmp_path, pattern):
    def sample(label, number):
        return {"json": {"label": label, "split": "old", "path": "x"}, "txt": f"Photo {number}"}

    folder = write_webdataset(tmp_path / "in", sample, pattern)
    assert found(folder, tmp_path) == Counter(TRUTH)
    unpack(snapshot_of(folder, tmp_path), tmp_path / "restored")
    assert found(tmp_path / "restored", tmp_path) == Counter(TRUTH)


def test_a_cls_file_is_the_label_in_a_folder_of_shards_or_in_one(tmp_path):
    folder = write_webdataset(tmp_path / "in", lambda label, _: {"cls": NAMES.index(label)})
    assert found(folder, tmp_path, class_names=NAMES) == Counter(TRUTH)
    one = found(folder / "test-000000.tar", tmp_path, class_names=NAMES)
    assert one == Counter((data, label, None) for data, label, own in TRUTH if own == "test")


def test_a_caption_is_no_label_if_another_field_could_be(tmp_path):
    def sample(label, number):
        return {"json": {"colour": label}, "txt": f"Page {number % 2}"}

    folder = write_webdataset(tmp_path / "in", sample)
    with pytest.raises(RennetError, match="--label-column"):
        found(folder, tmp_path)
    assert found(folder, tmp_path, label_column="colour") == Counter(TRUTH)


def test_a_damaged_record_costs_only_its_label_and_a_mask_has_none(tmp_path):
    members = {"0.mask.jpg": TRUTH[0][0]}
    for number, (data, label, _) in enumerate(TRUTH):
        record = json.dumps({"label": label, "note": "\ud800"}).encode()
        members |= {f"{number}.jpg": data, f"{number}.json": record[: 5 if number == 1 else None]}
    places = labelled(write_files(tmp_path / "in", {"0.tar": tar_bytes(members)}), tmp_path)
    assert {path for path, row in places.items() if not row[1]} == {
        "0.tar/0.mask.jpg",
        "0.tar/1.jpg",
    }


def test_tars_without_records_are_labelled_by_folders_and_never_by_their_numbers(tmp_path):
    def labels(name, shard_of, member_of):
        shards = {}
        for path, data in FILES.items():
            shards.setdefault(shard_of(path), {})[member_of(path)] = data
        files = {f"{shard}.tar": tar_bytes(members) for shard, members in shards.items()}
        return found(write_files(tmp_path / name, files), tmp_path)

    assert labels("parts", lambda path: f"part{path[-5]}", str) == Counter(UNSPLIT)
    assert labels("classes", lambda path: path[:-7], lambda path: path[-6:]) == Counter(UNSPLIT)
    assert labels("sides", lambda path: "test" if "3" in path else "train", str) == Counter(TRUTH)
    flat = labels("flat", lambda path: f"0000{path[-5]}", lambda path: path.replace("/", "-"))
    assert {label for _, label, _ in flat} == {None}


@pytest.mark.parametrize("names", [NAMES, ["00000", "00001", "00002"]])
def test_annotations_in_class_folders_change_nothing(tmp_path, names):
    files, truth = {}, []
    for number, (data, label, _) in enumerate(TRUTH):
        stem = f"{(name := names[NAMES.index(label)])}/{name}{number}"
        record = b'{"label": "other", "split": "test"}'
        files |= {f"{stem}.jpg": data, f"{stem}.txt": b"0 1 1", f"{stem}.json": record}
        truth.append((data, name, None))
    assert found(write_files(tmp_path / "in", files), tmp_path) == Counter(truth)


def test_hugging_faces_parquet_gives_class_names_and_splits(tmp_path):
    write_hugging_face(tmp_path / "in" / "data")
    write_files(tmp_path / "in", {"README.md": b"text", "banner.jpg": TRUTH[0][0]})
    expected = Counter([*TRUTH, (TRUTH[0][0], None, None)])
    assert found(tmp_path / "in", tmp_path) == expected
    with zipfile.ZipFile(tmp_path / "in.zip", "w") as zipped:
        for name, data in read_files(tmp_path / "in").items():
            zipped.writestr(name, data)
    assert found(tmp_path / "in.zip", tmp_path) == expected
    unpack(snapshot_of(tmp_path / "in", tmp_path), tmp_path / "restored")
    assert found(tmp_path / "restored", tmp_path) == expected


def test_validation_is_val_and_a_split_that_stands_alone_is_none(tmp_path):
    folder = write_hugging_face(tmp_path / "in", ("train", "validation"))
    assert {row[2] for row in found(folder, tmp_path)} == {"train", "val"}
    (folder / "train-00000-of-00001.parquet").unlink()
    assert {row[2] for row in found(folder, tmp_path)} == {None}


def test_damaged_parquet_costs_only_its_row_group_or_its_file(tmp_path):
    import pyarrow.parquet as pq

    folder = write_hugging_face(tmp_path / "in", batch_size=3)
    test, train = sorted(folder.iterdir())
    test.write_bytes(test.read_bytes()[:-20])
    chunk = pq.read_metadata(train).row_group(1).column(0)
    data, at = train.read_bytes(), chunk.dictionary_page_offset or chunk.data_page_offset
    train.write_bytes(data[:at] + b"\xff" * 20 + data[at + 20 :])
    kept = [
        (data, label, None) for data, label, own in TRUTH if own == "train" and label != "green"
    ]
    assert Counter((d, label, None) for d, label, _ in found(folder, tmp_path)) == Counter(kept)
    lost = [f"{test.name}/(all rows)", f"{train.name}/(rows 3 to 5)"]
    assert list(problems(snapshot_of(folder, tmp_path))) == lost


def test_parquet_that_unpacks_too_far_or_has_no_images_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "MOST_BYTES", 1 << 20)
    pl.DataFrame({"image": [bytes(100_000)] * 200}).write_parquet(tmp_path / "zeros.parquet")
    with pytest.raises(RennetError, match="more than 100 times its size"):
        snapshot_of(tmp_path / "zeros.parquet", tmp_path)
    pl.DataFrame({"url": ["a"]}).write_parquet(tmp_path / "urls.parquet")
    with pytest.raises(RennetError, match="holds no images"):
        snapshot_of(tmp_path / "urls.parquet", tmp_path)


def test_commands_without_a_project_read_containers_with_their_labels(tmp_path):
    shards = write_webdataset(
        tmp_path / "shards", lambda label, _: {"json": {"label": label}}, "{}%d.tar.gz"
    )
    test = write_hugging_face(tmp_path / "parquet") / "test-00000-of-00001.parquet"
    with open_split(shards, test) as sides:
        for side, truth in zip(sides, (TRUTH, [r for r in TRUTH if r[2] == "test"]), strict=True):
            rows = side.images["md5", "label"].iter_rows()
            read = {(side.sources[md5].read_bytes(), label) for md5, label in rows}
            assert read == {row[:2] for row in truth}
    with open_folder(IMG2DATASET / "files") as folder:
        assert set(folder.images["label"]) == {"brie", "feta"}
    shutil.copy(test, shards)
    assert rennet.find_duplicates(shards, method="hash")["copy_of"].count() == 3


@pytest.mark.parametrize("layout", ["imagefolder", "parquet", "webdataset"])
@pytest.mark.parametrize("labels", [[], ["007", "soft/brie", ".100% a%2Fb"], ["train", "1", "NA"]])
def test_an_export_reads_back_with_the_same_images_labels_and_splits(
    stored, tmp_path, layout, labels
):
    ledger = stored.read(LEDGER)
    renamed = dict(zip(ledger["label"].drop_nulls().unique().sort(), labels, strict=False))
    stored.write(LEDGER, ledger := ledger.with_columns(pl.col("label").replace(renamed)))
    rennet.export(tmp_path / "out", layout, project=stored.root)
    kept = ledger.filter(pl.col("fate").is_in(["train", "val", "test"]))
    places = labelled(tmp_path / "out", tmp_path)
    # Each file is named after the MD5 of its original.
    read = Counter((Path(path).stem[:32], *row[1:]) for path, row in places.items())
    assert len(kept) > 10 and read == Counter(kept["md5", "label", "fate"].rows())


@pytest.mark.parametrize("layout", ["files", "webdataset", "parquet"])
def test_init_reads_the_records_without_unpacking_images(tmp_path, layout, monkeypatch, capsys):
    sizes, close = [], Spool.close

    def measured(spool):
        sizes.append(spool._file.seek(0, 2) if spool._file else 0)
        close(spool)

    monkeypatch.setattr(Spool, "close", measured)
    with open_archive(IMG2DATASET / layout) as archive:
        check_manifest(tmp_path, archive, Manifest())
    assert "10 images in 2 classes" in capsys.readouterr().err
    assert max(sizes) < 8000  # The images have 8,818 bytes.


@pytest.mark.parametrize("layout", ["webdataset", "parquet"])
def test_shards_at_a_url_are_read_and_a_failed_request_is_no_damage(tmp_path, layout, monkeypatch):
    from fsspec.implementations.memory import MemoryFileSystem

    monkeypatch.setattr(MemoryFileSystem, "store", {})
    for name, data in read_files(IMG2DATASET / layout).items():
        MemoryFileSystem().pipe(f"/{layout}/{name}", data)
    url = Url(f"memory://{layout}")
    with monkeypatch.context() as patch, pytest.raises(RennetError, match="Check the network"):
        patch.setattr(MemoryFileSystem, "cat_file", Mock(side_effect=ConnectionResetError("reset")))
        snapshot_of(url, tmp_path)
    assert found(url, tmp_path) == found(IMG2DATASET / layout, tmp_path)
    with open_folder(url) as folder:
        assert set(folder.images["label"]) == {"brie", "feta"}


def test_folders_of_configurations_are_no_classes(tmp_path):
    rows = [{"image": data, "species": label} for data, label, _ in TRUTH]
    for config in ("full", "small"):
        (tmp_path / "set" / config).mkdir(parents=True)
        pl.DataFrame(rows).write_parquet(tmp_path / "set" / config / "train-00000.parquet")
    with pytest.raises(RennetError, match="'species' with --label-column"):
        found(tmp_path / "set", tmp_path)
    assert found(tmp_path / "set", tmp_path, label_column="species") == Counter(UNSPLIT * 2)


def test_the_files_that_dupes_keeps_keep_their_labels(tmp_path):
    shards = write_webdataset(tmp_path / "shards", lambda label, _: {"cls": NAMES.index(label)})
    rennet.find_duplicates(shards, method="hash", keep_to=tmp_path / "kept")
    assert found(tmp_path / "kept", tmp_path, class_names=NAMES) == Counter(TRUTH)


def test_init_refuses_the_test_sets_table_for_the_training_folder(tmp_path):
    write_files(tmp_path / "train", {"0.jpg": b"0", "1.jpg": b"1"})
    (tmp_path / "t.csv").write_text("path,label\ntest/0.jpg,a\ntest/1.jpg,b\n")
    with pytest.raises(RennetError, match="names images in 'test', but the archive is"):
        rennet.init(tmp_path / "project", tmp_path / "train", labels=tmp_path / "t.csv")
