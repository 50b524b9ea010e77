"""Tars give what the folder that they unpack to gives, and damage costs only what is damaged."""

import bz2
import gzip
import hashlib
import io
import lzma
import random
import tarfile
import tracemalloc
import zipfile

import pytest

from containing import contents, problems, snapshot_of, tar_bytes
from helpers import read_files, tinted_files, write_files
from rennet.archive.containers import contents as reading
from rennet.archive.containers import layer, tars
from rennet.archive.containers.compression import zstd
from rennet.archive.listing import list_archive
from rennet.archive.opening import open_archive
from rennet.archive.packing import pack
from rennet.archive.restoring import unpack
from rennet.base.errors import RennetError
from rennet.base.limits import TOO_MANY_BYTES

FILES = tinted_files(3) | {"red/" + "é" * 100: b"long", "red/empty": b""}
NOISE = {f"a/{n:02}.bin": random.Random(n).randbytes(30_000) for n in range(20)}
PACKERS = {
    "tar": bytes,
    "tar.gz": gzip.compress,
    "tgz": lambda data: gzip.compress(data[:700]) + gzip.compress(data[700:]) + bytes(99),
    "tar.bz2": bz2.compress,
    "tar.xz": lambda data: lzma.compress(data, preset=0),
    "tar.zst": zstd.compress,
}


def written(folder, name, data):
    return write_files(folder / "in", {name: data}) / name


@pytest.fixture
def passes(monkeypatch):
    """A list that gains an item each time that a tar is read."""
    calls, read_tar = [], tars.read_tar
    monkeypatch.setattr(tars, "read_tar", lambda *given: calls.append(1) or read_tar(*given))
    return calls


@pytest.mark.parametrize("kind", PACKERS)
def test_a_tar_has_the_snapshot_of_its_folder_byte_for_byte(tmp_path, kind):
    files = FILES | {"red/large": random.Random(0).randbytes(5000) * 900}
    backwards = {f"./{name}": files[name] for name in reversed(files)}
    tar = written(tmp_path, f"all.{kind}", PACKERS[kind](tar_bytes(backwards)))
    for name, location in {"one": tar, "other": write_files(tmp_path / "folder", files)}.items():
        with open_archive(location) as archive:
            pack(archive, list_archive(archive), tmp_path / name, 1 << 20)
            for path, data in files.items():
                with archive.open(path) as file:
                    assert file.read() == data
    assert read_files(tmp_path / "one") == read_files(tmp_path / "other")


def test_a_tar_is_read_once_to_list_it_once_to_pack_it_and_again_only_if_it_changes(
    tmp_path, passes
):
    tar = written(tmp_path, "all.tar.gz", tar_bytes(FILES, "w:gz"))
    snapshot_of(tar, tmp_path)
    assert len(passes) == 2
    with open_archive(tar) as archive:
        list_archive(archive)
        assert len(passes) == 2
        for path in reversed(FILES):
            archive.open(path).close()
        assert len(passes) == 3
    tar.write_bytes(tar_bytes({"new": b"1"}, "w:gz"))
    assert contents(snapshot_of(tar, tmp_path)) == {"new": b"1"}


def test_a_tar_that_changes_after_it_was_listed_stops_the_packing(tmp_path):
    tar = written(tmp_path, "all.tar", tar_bytes({"a": b"1", "b": b"2"}))
    with open_archive(tar) as archive:
        listing = list_archive(archive)
    for members, cause in ({"a": b"1", "b": b"3"}, "has changed"), ({"a": b"1"}, "has gone"):
        tar.write_bytes(tar_bytes(members))
        with open_archive(tar) as archive, pytest.raises(RennetError, match=f"'b' {cause}"):
            pack(archive, listing, tmp_path / "raw", 1 << 20)


def test_memory_does_not_grow_with_a_member(tmp_path):
    tar = written(tmp_path, "all.tgz", tar_bytes({"a": bytes(60 << 20)}, "w:gz", compresslevel=1))
    tracemalloc.start()
    snapshot_of(tar, tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 25 << 20


@pytest.mark.parametrize("kind", ["tar", "tar.gz", "tar.xz"])
def test_a_cut_off_tar_keeps_what_lies_before_the_cut(tmp_path, kind):
    data = PACKERS[kind](tar_bytes(NOISE))
    snapshot = snapshot_of(written(tmp_path, f"all.{kind}", data[:315_000]), tmp_path)
    assert contents(snapshot) == dict(list(NOISE.items())[:10])
    assert problems(snapshot)["a/10.bin"] == "it is cut off"


def test_a_tar_that_is_cut_between_members_or_ends_in_unwritten_zeros_says_so(tmp_path):
    start = tar_bytes(NOISE)[: 30_720 * 3]
    for data, cause in (start, "cut off"), (start + bytes(2 << 20), "only zeros"):
        snapshot = snapshot_of(written(tmp_path, "all.tar", data), tmp_path)
        [problem] = problems(snapshot).values()
        assert len(contents(snapshot)) == 3 and cause in problem


def test_a_damaged_header_costs_one_file(tmp_path):
    data = tar_bytes(NOISE).replace(b"a/07.bin", b"a/07.bim")
    snapshot = snapshot_of(written(tmp_path, "all.tar", data), tmp_path)
    assert contents(snapshot) == {name: NOISE[name] for name in NOISE if name != "a/07.bin"}
    assert list(problems(snapshot)) == [f"(at byte {7 * 30_720:,})"]


@pytest.mark.parametrize("kind", PACKERS)
def test_a_changed_or_lost_byte_anywhere_gives_a_snapshot_or_a_message(tmp_path, kind):
    data, chance = PACKERS[kind](tar_bytes(FILES)), random.Random(0)
    for _ in range(8):
        at = chance.randrange(len(data))
        for damaged in data[:at], data[:at] + bytes([data[at] ^ 255]) + data[at + 1 :]:
            try:
                snapshot_of(written(tmp_path, f"all.{kind}", damaged), tmp_path)
            except RennetError as error:
                assert "Nothing can be read" in str(error)


def test_a_shard_that_is_no_tar_costs_only_itself(tmp_path):
    shards = {"0.tar": tar_bytes(FILES), "1.tar": b"<html>Not found</html>" * 99, "2.tar": b""}
    snapshot = snapshot_of(write_files(tmp_path / "in", shards), tmp_path)
    assert contents(snapshot) == {f"0.tar/{name}": data for name, data in FILES.items()}
    assert {path.partition("/")[0] for path in problems(snapshot)} == {"1.tar", "2.tar"}


def test_tars_that_were_joined_end_to_end_are_all_read(tmp_path):
    data = tar_bytes({"a": b"1"}) + tar_bytes({"b": b"2", "a": b"3"})
    snapshot = snapshot_of(written(tmp_path, "all.tar", data), tmp_path)
    assert contents(snapshot) == {"a": b"3", "b": b"2"}
    assert list(problems(snapshot).values()) == ["a later entry has its name"]


@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_links_stay_inside_the_tar_and_restore_writes_only_plain_files_in_its_folder(
    tmp_path, mode
):
    secret = write_files(tmp_path / "outside", {"secret": b"theirs"})

    def link(target, kind=tarfile.SYMTYPE):
        return {"type": kind, "linkname": str(target)}

    members = {
        "a/1": b"1",
        "a/hard": link("a/1", tarfile.LNKTYPE),
        "a/soft": link("../a/1"),
        "b": link("a"),
        "out": link(secret),
        "out/planted": b"2",
        f"{secret}/rooted": b"3",
        "up": link("../outside/secret"),
        "hard out": link(secret / "secret", tarfile.LNKTYPE),
        "../outside/climbed": b"4",
        "a/../../outside/climbed": b"5",
        "loop": link("loop"),
        "device": {"type": tarfile.CHRTYPE},
        "pipe": {"type": tarfile.FIFOTYPE},
        "d/" * 101 + "deep": b"6",
    }
    snapshot = snapshot_of(written(tmp_path, "all.tar", tar_bytes(members, mode)), tmp_path)
    unpack(snapshot, tmp_path / "restored")
    linked = {f"{folder}/{name}": b"1" for folder in "ab" for name in ("1", "hard", "soft")}
    rooted = f"{secret.relative_to(secret.anchor).as_posix()}/rooted"
    assert read_files(tmp_path / "restored") == linked | {"out/planted": b"2", rooted: b"3"}
    assert not any(path.is_symlink() for path in (tmp_path / "restored").rglob("*"))
    assert read_files(secret) == {"secret": b"theirs"}
    assert set(problems(snapshot)) == {"out", "b/../../outside/climbed", *list(members)[7:]}


def test_a_name_that_is_not_utf8_is_kept(tmp_path):
    data = tar_bytes({"caf\udce9/1": b"1"}, format=tarfile.GNU_FORMAT)
    snapshot = snapshot_of(written(tmp_path, "all.tar", data), tmp_path)
    assert snapshot.index["path", "path_bytes"].rows() == [("caf\\xe9/1", b"caf\xe9/1")]


def test_a_member_over_the_limit_is_left_out_but_a_shard_may_be_larger(tmp_path, monkeypatch):
    monkeypatch.setattr(layer, "MOST_BYTES", 1000)
    monkeypatch.setattr("rennet.archive.entries.MOST_BYTES", 1000)
    shards = {"0.tar": tar_bytes({"large": bytes(1001), "small": b"1"})}
    for location in (
        write_files(tmp_path / "folder", shards),
        written(tmp_path, "all.tar", tar_bytes(shards)),
    ):
        snapshot = snapshot_of(location, tmp_path)
        assert contents(snapshot) == {"0.tar/small": b"1"}
        assert problems(snapshot) == {"0.tar/large": TOO_MANY_BYTES}


def test_shards_that_unpack_too_far_are_refused_singly_and_together(tmp_path, monkeypatch):
    monkeypatch.setattr(layer, "MOST_BYTES", 4 << 20)
    monkeypatch.setattr(reading, "MOST_BYTES", 4 << 20)
    for count, size in (1, 8 << 20), (4, 2 << 20):
        data = tar_bytes({"zeros": bytes(size)}, "w:gz")
        folder = write_files(tmp_path / str(count), {f"{n}.tgz": data for n in range(count)})
        with pytest.raises(RennetError, match="more than 100 times its size"):
            snapshot_of(folder, tmp_path)


def test_a_header_that_claims_gigabytes_is_not_read(tmp_path):
    header = tarfile.TarInfo("long")
    header.type, header.size = tarfile.GNUTYPE_LONGNAME, 1 << 32
    data = tar_bytes({"a": b"1"})[:1024] + header.tobuf(tarfile.GNU_FORMAT)
    snapshot = snapshot_of(written(tmp_path, "all.tar", data), tmp_path)
    assert contents(snapshot) == {"a": b"1"} and "too long" in str(problems(snapshot))


def test_shards_are_read_inside_a_zip_or_a_tar(tmp_path):
    shards = {"set/0.tar": tar_bytes(FILES), "set/README.md": b"text"}
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as zipped:
        for name, data in shards.items():
            zipped.writestr(name, data)
    expected = {f"set/0.tar/{name}": data for name, data in FILES.items()}
    for name, data in {"all.zip": buffer.getvalue(), "all.tgz": tar_bytes(shards, "w:gz")}.items():
        location = written(tmp_path, name, data)
        assert contents(snapshot_of(location, tmp_path)) == expected | {"set/README.md": b"text"}
        with open_archive(location) as archive, archive.open("set/0.tar/red/00.jpg") as file:
            assert file.read() == FILES["red/00.jpg"]


@pytest.mark.parametrize("stray", ["backup.tar", "red/2024-01.tar.gz", "train-00000.parquet"])
def test_a_container_among_class_folders_stays_one_file(tmp_path, stray):
    files = FILES | {stray: tar_bytes(FILES)}
    index = snapshot_of(write_files(tmp_path / "in", files), tmp_path).index
    md5s = {path: hashlib.md5(data).hexdigest() for path, data in files.items()}
    assert dict(index["path", "md5"].iter_rows()) == md5s
