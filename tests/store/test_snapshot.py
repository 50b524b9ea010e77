import hashlib
import os
import tarfile
import zipfile
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from helpers import read_files, write_files
from rennet import RennetError
from rennet.store.archive import open_archive
from rennet.store.formats import write_parquet
from rennet.store.listing import list_archive
from rennet.store.packing import pack, unpack
from rennet.store.snapshot import Snapshot

RNG = np.random.default_rng(0)
FILES = {f"folder {i}/{j}.jpg": RNG.bytes(1000 + j) for i in range(30) for j in range(4)} | {
    "empty": b"",
    "twin/[1].jpg": b"same",
    "twin/(2).JPG": b"same",
    "chèvre/" + "long" * 50: b"x" * 512,
    "__MACOSX/._a": b"junk",
}


def listing_of(location):
    with open_archive(location) as archive:
        return list_archive(archive)


def snapshot_of(location, folder, shard_bytes=2**20):
    with open_archive(location) as archive:
        pack(archive, list_archive(archive), folder, shard_bytes)
    return folder


def zip_of(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as zipped:
        for name, data in files.items():
            zipped.writestr(name, data)
    return path


@pytest.mark.parametrize("shard_bytes", [1, 3000, 2**20])
def test_every_file_comes_back_byte_for_byte(tmp_path, shard_bytes):
    raw = snapshot_of(write_files(tmp_path / "in", FILES), tmp_path / "raw", shard_bytes)
    assert unpack(Snapshot(raw), tmp_path / "out") == len(FILES)
    assert read_files(tmp_path / "out") == FILES


def test_shards_are_plain_tar_files(tmp_path):
    found = {}
    for shard in snapshot_of(write_files(tmp_path / "in", FILES), tmp_path / "raw").glob("*.tar"):
        with tarfile.open(shard) as tar:
            found |= {member.name: tar.extractfile(member).read() for member in tar}
    assert found == FILES


def test_a_zip_in_any_order_gives_the_same_snapshot_as_the_folder(tmp_path):
    windows = {path.replace("/", "\\"): data for path, data in reversed(FILES.items())}
    zipped = zip_of(tmp_path / "in.zip", windows | {"twin/": b""})
    from_folder = snapshot_of(write_files(tmp_path / "in", FILES), tmp_path / "a")
    assert read_files(snapshot_of(zipped, tmp_path / "b")) == read_files(from_folder)


@pytest.mark.parametrize("shard_bytes", [20_000, 2**20])
def test_changing_one_folder_changes_one_shard(tmp_path, shard_bytes):
    archive = write_files(tmp_path / "in", FILES)
    before = read_files(snapshot_of(archive, tmp_path / "a", shard_bytes))
    write_files(archive, {"folder 7/new.jpg": b"new", "folder 7/0.jpg": b"edited"})
    after = read_files(snapshot_of(archive, tmp_path / "b", shard_bytes))
    assert len(before) > 8
    assert len([name for name in before if before[name] != after.get(name)]) == 2  # And the index.


def test_only_changed_files_are_read_again(tmp_path):
    folder = write_files(tmp_path / "in", FILES)
    before, opened = listing_of(folder), []
    os.utime(folder / "empty", (1, 1))
    with open_archive(folder) as archive:
        spied = replace(archive, open=lambda path: opened.append(path) or archive.open(path))
        assert list_archive(spied).equals(before)
    assert opened == ["empty"]


def test_a_replacement_with_the_same_size_and_mtime_is_seen(tmp_path):
    folder = write_files(tmp_path / "in", {"a": b"one"})
    old = (folder / "a").stat()
    listing_of(folder)
    while (folder / "a").stat().st_ctime_ns == old.st_ctime_ns:
        (folder / "a").write_bytes(b"two")
        os.utime(folder / "a", ns=(old.st_atime_ns, old.st_mtime_ns))
    assert listing_of(folder)["md5"][0] == hashlib.md5(b"two").hexdigest()


def test_links_are_followed_and_what_cannot_be_read_is_listed(tmp_path):
    folder = write_files(tmp_path / "in", {"a/1": b"1"})
    (folder / "b").symlink_to(write_files(tmp_path / "elsewhere", {"2": b"2"}))
    (folder / "a/loop").symlink_to(folder)
    (folder / "dead").symlink_to(tmp_path / "nowhere")
    os.mkfifo(folder / "pipe")
    listing = listing_of(folder)
    assert listing.drop_nulls("md5")["path"].to_list() == ["a/1", "b/2"]
    assert listing.drop_nulls("problem")["path"].to_list() == ["a/loop", "dead", "pipe"]


def test_a_name_that_is_not_utf8_comes_back_exactly(tmp_path):
    files = {os.fsdecode(b"ch\xe8vre/1.jpg"): b"1"}
    try:
        folder = write_files(tmp_path / "in", files)
    except OSError:
        pytest.skip("this file system allows only UTF-8 names")
    unpack(Snapshot(snapshot_of(folder, tmp_path / "raw")), tmp_path / "out")
    assert read_files(tmp_path / "out") == files


def test_a_zip_entry_is_never_written_outside_the_target(tmp_path):
    zipped = zip_of(tmp_path / "in.zip", {"../outside": b"1", "/rooted": b"2"})
    snapshot = Snapshot(snapshot_of(zipped, tmp_path / "raw"))
    unpack(snapshot, tmp_path / "deep/out")
    assert read_files(tmp_path / "deep") == {"out/rooted": b"2"}
    assert snapshot.index.row(0, named=True)["problem"] == "its path leads out of the zip"


def test_nor_is_an_entry_of_an_edited_index(tmp_path):
    raw = snapshot_of(write_files(tmp_path / "in", {"a": b"1"}), tmp_path / "raw")
    write_parquet(raw / "index.parquet", Snapshot(raw).index.with_columns(path=pl.lit("../../a")))
    with pytest.raises(RennetError, match="lies outside"):
        unpack(Snapshot(raw), tmp_path / "out")


@pytest.mark.parametrize("accident", [lambda path: path.write_bytes(b"2"), os.remove])
def test_a_file_that_changes_after_the_listing_stops_the_snapshot(tmp_path, accident):
    with open_archive(write_files(tmp_path / "in", {"a": b"1"})) as archive:
        listing = list_archive(archive)
        accident(tmp_path / "in/a")
        with pytest.raises(RennetError, match=r"'a' has .* since the archive was listed"):
            pack(archive, listing, tmp_path / "raw", 2**20)


def test_a_damaged_shard_is_named_and_nothing_is_restored(tmp_path):
    raw = snapshot_of(write_files(tmp_path / "in", {"a": b"original"}), tmp_path / "raw")
    [shard] = raw.glob("*.tar")
    shard.write_bytes(shard.read_bytes().replace(b"original", b"changed!"))
    with pytest.raises(RennetError, match=f"{shard.name} is damaged"):
        unpack(Snapshot(raw), tmp_path / "out")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "raw"]


def test_restore_writes_over_nothing(tmp_path):
    raw = snapshot_of(write_files(tmp_path / "in", {"a": b"1"}), tmp_path / "raw")
    with pytest.raises(RennetError, match="not an empty folder"):
        unpack(Snapshot(raw), write_files(tmp_path / "out", {"a": b"mine"}))
    assert read_files(tmp_path / "out") == {"a": b"mine"}


def test_a_newer_format_is_refused(tmp_path):
    pl.DataFrame({"a": [1]}).write_parquet(
        tmp_path / "index.parquet", metadata={"rennet_format": "2"}
    )
    with pytest.raises(RennetError, match="format 2"):
        Snapshot(tmp_path)
