"""Archives as they really come: each gives the clean form's result, or a row that says why not."""

import errno
import os
import stat
import struct
import unicodedata
import zipfile
import zlib

import pytest

from helpers import encode, picture, read_files, write_files
from rennet import RennetError
from rennet.archive.inventory import take_inventory
from rennet.archive.listing import list_archive
from rennet.archive.opening import open_archive
from rennet.archive.packing import pack
from rennet.archive.restoring import unpack
from rennet.archive.snapshot import Snapshot
from rennet.base.limits import MOST_BYTES
from rennet.images.fingerprints import fingerprint_files

CLEAN = {
    f"{label}/{i}.jpg": encode(picture([k, i]))
    for k, label in enumerate(["chèvre", "feta"])
    for i in range(2)
}
PHOTO = CLEAN["feta/0.jpg"]


class Raw(zipfile.ZipInfo):
    """An entry whose name is written as these bytes, with no flag that says what they are."""

    def __init__(self, name, extra=b""):
        super().__init__(name.decode("latin-1"))
        self.extra = extra

    def _encodeFilenameFlags(self):
        return self.filename.encode("latin-1"), self.flag_bits


def link(name):
    info = zipfile.ZipInfo(name)
    info.external_attr = (stat.S_IFLNK | 0o777) << 16
    return info


def unicode_path(name, written_for=None):
    legacy = name.encode("cp850")
    field = struct.pack("<BI", 1, zlib.crc32(written_for or legacy)) + name.encode()
    return Raw(legacy, struct.pack("<HH", 0x7075, len(field)) + field)


def zip_of(path, entries, **claims):
    """`claims` are put in the directory for the entries whose names start with "odd"."""
    with zipfile.ZipFile(path, "w") as zipped:
        for name, data in entries:
            zipped.writestr(name, data)
        for info in zipped.infolist():
            for key, value in claims.items() if info.filename.startswith("odd") else ():
                setattr(info, key, value)
    return path


def listing_of(location):
    with open_archive(location) as archive:
        return list_archive(archive)


def ingested(location):
    with open_archive(location) as archive:
        pack(archive, list_archive(archive), raw := location.with_suffix(".raw"), 2**20)
    return Snapshot(raw)


def outcome(location):
    """The label of each picture, by content, and the reason of every other file, by path."""
    snapshot = ingested(location)
    stored = snapshot.by_content(snapshot.index["md5"].drop_nulls())
    files = take_inventory(snapshot.index, fingerprint_files(stored, reduced=True)).files
    kept = files.filter(files["reason"].is_null())
    others = files.drop_nulls("reason")
    return sorted(kept["label", "md5"].rows()), dict(others["path", "reason"].rows())


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    labels, others = outcome(write_files(tmp_path_factory.mktemp("clean") / "in", CLEAN))
    assert [label for label, _ in labels] == ["chèvre"] * 2 + ["feta"] * 2 and not others
    return labels


FORMS = {
    "flagged UTF-8": lambda name: name,
    "a wrapper with spaces and brackets": lambda name: f"./my scrape [2] (copy)/{name}",
    "split folders in any case": lambda name: ("TRAIN/" if "0" in name else "Test/") + name,
    "macOS": lambda name: Raw(unicodedata.normalize("NFD", name).encode()),
    "Info-ZIP's Unicode path": unicode_path,
    "backslashes": lambda name: name.replace("/", "\\"),
    "very long names": lambda name: name.replace("/", "/" + "long" * 999),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_a_zip_gives_the_clean_result(tmp_path, clean, form):
    entries = [(FORMS[form](name), data) for name, data in CLEAN.items()]
    assert outcome(zip_of(tmp_path / "in [1].zip", entries)) == (clean, {})


@pytest.mark.parametrize("as_zip", [False, True])
def test_empty_folders_and_litter_make_no_class_and_each_file_has_a_row(tmp_path, clean, as_zip):
    litter = {
        "__MACOSX/feta/._0.jpg": "system_file",
        ".DS_Store": "system_file",
        "old/Thumbs.db": "system_file",
        "cover.jpg": "no_label",
    }
    files = CLEAN | dict.fromkeys(litter, PHOTO) | {"notes/read me.txt": b"words"}
    if as_zip:
        zip_of(tmp_path / "in", [*files.items(), ("empty/", b"")])
    else:
        (write_files(tmp_path / "in", files) / "empty").mkdir()
    assert outcome(tmp_path / "in") == (clean, litter | {"notes/read me.txt": "not_an_image"})


@pytest.mark.parametrize(
    "name", ["chèvre/1.jpg".encode("cp850"), "ソース/表.jpg".encode("shift_jis")], ids=ascii
)
def test_a_legacy_name_in_a_zip_is_kept_byte_for_byte(tmp_path, name):
    index = ingested(zip_of(tmp_path / "in.zip", [(Raw(name), b"1")])).index
    assert index["path", "path_bytes"].rows() == [(name.decode(errors="backslashreplace"), name)]
    assert not index["md5"].has_nulls()


def test_a_unicode_path_that_was_written_for_another_name_is_ignored(tmp_path):
    zipped = zip_of(tmp_path / "in.zip", [(unicode_path("è", written_for=b"old"), b"1")])
    assert listing_of(zipped)["path_bytes"].to_list() == [b"\x8a"]


def test_links_in_a_zip_give_what_they_give_in_a_folder(tmp_path):
    files = {"a/1": b"1", "a/deep/2": b"2", "a0/3": b"3", "b/4": b"4"}
    links = {
        "b/file": "../a/1",
        "b/chain": "./file",
        "c": "a/deep/",
        "b/through": "../c/../1",
        "a/dead": "nowhere",
        "a/self": "self",
        "a/root": "..",
        "a/to b": "../b",
        "b/to a": "../a",
    }
    folder = write_files(tmp_path / "in", files)
    for name, target in links.items():
        (folder / name).symlink_to(target)
    entries = [*files.items(), *((link(name), target) for name, target in links.items())]
    listing = listing_of(zip_of(tmp_path / "in.zip", entries))
    assert listing.equals(listing_of(folder))
    assert listing["problem"].drop_nulls().n_unique() == 3


@pytest.mark.parametrize("inode", [0, 7])
def test_a_drive_that_gives_every_folder_one_inode_is_listed_whole(tmp_path, monkeypatch, inode):
    folder = write_files(tmp_path / "in", {"a/1": b"1", "a/deep/2": b"2", "b/3": b"3"})
    (folder / "a/root").symlink_to("..")
    (folder / "c").symlink_to("b")
    usual, real_stat = listing_of(folder), os.stat

    def same_inode(*arguments, **options):
        status = real_stat(*arguments, **options)
        times = {name: getattr(status, name) for name in ("st_mtime_ns", "st_ctime_ns")}
        return os.stat_result((status.st_mode, inode, *status[2:]), times)

    monkeypatch.setattr(os, "stat", same_inode)
    assert listing_of(folder).equals(usual)
    assert usual.drop_nulls("md5")["path"].to_list() == ["a/1", "a/deep/2", "b/3", "c/3"]


def test_a_link_out_of_a_zip_is_neither_read_nor_written_through(tmp_path):
    outside = write_files(tmp_path / "outside", {"1": b"mine"})
    entries = [(link("up"), "../outside"), (link("abs"), str(outside / "1")), ("up/1", b"theirs")]
    snapshot = ingested(zip_of(tmp_path / "in.zip", entries))
    assert snapshot.index["problem"].to_list() == ["a link that leads out of the zip"] * 2 + [None]
    unpack(snapshot, tmp_path / "out")
    assert read_files(tmp_path / "out") == {"up/1": b"theirs"}
    assert read_files(outside) == {"1": b"mine"}


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_of_two_entries_with_one_name_the_later_counts(tmp_path, clean):
    zipped = zip_of(tmp_path / "in.zip", [("chèvre/0.jpg", PHOTO), *CLEAN.items()])
    assert outcome(zipped) == (clean, {"chèvre/0.jpg (before entry 2)": "cannot_open"})


@pytest.mark.parametrize(
    ("claims", "reason"),
    [
        ({"CRC": 1}, "cannot_open"),
        ({"file_size": len(PHOTO) + 1}, "cannot_open"),
        ({"file_size": 0}, "cannot_open"),
        ({"flag_bits": 1}, "cannot_open"),
        ({"compress_type": 9}, "cannot_open"),
        ({"compress_type": 98}, "cannot_open"),
        ({"file_size": MOST_BYTES + 1}, "too_large"),
    ],
    ids=str,
)
def test_an_entry_that_cannot_be_read_costs_no_other(tmp_path, clean, claims, reason):
    zipped = zip_of(tmp_path / "in.zip", [("odd/1.jpg", PHOTO), *CLEAN.items()], **claims)
    assert outcome(zipped) == (clean, {"odd/1.jpg": reason})


def test_an_entry_whose_own_header_has_a_damaged_name_costs_no_other(tmp_path, clean):
    zipped = zip_of(tmp_path / "in.zip", [("ödd.jpg", PHOTO), *CLEAN.items()])
    zipped.write_bytes(zipped.read_bytes().replace("ödd".encode(), b"\xff\xffdd", 1))
    assert outcome(zipped) == (clean, {"ödd.jpg": "cannot_open"})


def test_a_damaged_directory_is_named(tmp_path):
    zipped = zip_of(tmp_path / "in.zip", [("odd", b"1")], extract_version=200)
    with pytest.raises(RennetError, match="neither a folder nor a whole zip: zip file version"):
        listing_of(zipped)


def test_a_zip_that_would_fill_the_disk_is_refused_before_it_is_inflated(tmp_path):
    entries = [(f"odd/{i}", b"") for i in range(2)]
    with pytest.raises(RennetError, match="more than 100 times its size"):
        listing_of(zip_of(tmp_path / "in.zip", entries, file_size=MOST_BYTES))


def test_so_is_one_whose_links_multiply_its_files(tmp_path):
    links = [(link(f"{i}/{twin}"), f"../{i + 1}") for i in range(30) for twin in "ab"]
    with pytest.raises(RennetError, match="more than 100 times its size"):
        listing_of(zip_of(tmp_path / "in.zip", [*links, ("30/file", bytes(10**6))]))


def test_a_file_past_the_limit_is_never_read(tmp_path, clean):
    folder = write_files(tmp_path / "in", CLEAN | {"feta/film.mov": b""})
    os.truncate(folder / "feta/film.mov", 1000 * MOST_BYTES)
    assert outcome(folder) == (clean, {"feta/film.mov": "too_large"})


def test_what_may_not_be_read_has_a_row_or_stops_the_run_with_its_name(tmp_path, monkeypatch):
    folder, scandir = write_files(tmp_path / "in", {"a/1": b"1", "locked/2": b"2"}), os.scandir

    def refuse(path):  # The superuser may read anything, so a mode would not do.
        if str(path).endswith("locked"):
            raise PermissionError(errno.EACCES, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refuse)
    monkeypatch.setattr(os, "access", lambda path, _: path.name != "locked")
    rows = listing_of(folder)["path", "problem"].rows()
    assert rows == [("a/1", None), ("locked", "Permission denied")]
    with pytest.raises(RennetError, match=r"no permission to read the archive .*locked"):
        listing_of(folder / "locked")


@pytest.mark.parametrize("make", [lambda path, files: zip_of(path, files.items()), write_files])
def test_folders_are_followed_a_hundred_deep(tmp_path, make):
    listing = listing_of(make(tmp_path / "in", {"a/" * 100 + "1": b"1", "b/" * 101 + "2": b"2"}))
    assert listing["problem"].to_list() == [None, "it lies more than 100 folders deep"]


def test_restore_changes_only_the_names_that_the_system_refuses(tmp_path, capsys):
    files = {
        "all/brie": b"a file with a folder's name",
        "all/brie/0.jpg": b"plain",
        f"all/brie/{'x' * 300}.jpg": b"long",
        f"all/brie/y{'x' * 300}.jpg": b"longer",
        f"all/{'é' * 300}/1.jpg": b"in a long folder",
        f"all/{'é' * 300}/2.jpg": b"beside it",
        f"{'z' * 200}/" * 30 + "3.jpg": b"long as a whole",
    }
    snapshot = ingested(zip_of(tmp_path / "in.zip", [*files.items(), ("../4.jpg", b"")]))
    assert unpack(snapshot, tmp_path / "out") == len(files)
    found = {
        file.read_bytes(): file.relative_to(tmp_path / "out")
        for pattern in ("*.jpg", "all/*-brie", "all/*/*.jpg")
        for file in (tmp_path / "out").glob(pattern)
    }
    assert found.keys() == set(files.values())
    assert found[b"plain"].as_posix() == "all/brie/0.jpg"
    assert found[b"long"].parent == found[b"longer"].parent == found[b"plain"].parent
    assert found[b"in a long folder"].with_name("2.jpg") == found[b"beside it"]
    notes = capsys.readouterr().err
    assert found[b"long as a whole"].name in notes and "not in the snapshot: '../4.jpg'" in notes
