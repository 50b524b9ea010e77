"""Compression methods, and entries that lie about their size."""

import base64
import bz2
import io
import random
import stat
import struct
import tracemalloc
import zipfile
import zlib
from functools import cache

import inflate64
import pytest

from helpers import run, tinted_files, write_files
from rennet import RennetError, canonicalize, find_duplicates, find_leaks
from rennet.archive.listing import list_archive
from rennet.archive.opening import open_archive

DEFLATE64, BZIP2, LZMA = METHODS = 9, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA
NOISE = random.Random(0).randbytes(40_000)
# The repeat lies further back than plain Deflate can reach.
FILES = tinted_files(2) | {"empty": b"", "repeats": NOISE * 2, "long": bytes(3 << 20) + NOISE}
# `7zz a -mm=Deflate64` of the file "far", which holds FAR.
FAR = NOISE[:40] + bytes(50_000) + NOISE[:40]
FROM_7ZIP = """
UEsDBBUAAAAJAIpuIl6gNUtuAAEAAKDDAAADAAAAZmFy5d8hDoIAAABAk05fYnCzmIwmg9Wogc1k8AMm3kCnMyKZDTqdDAOewEbi
C0S2u59ctTvV+S8O0se+DLdD+4yS7+X8Olzf99uUHcegb8Ku+Pw3PB6Px+PxeDwej8fj8Xg8Ho/H4/F4PB6Px+PxeDwej8fj8Xg8
Ho/H4/F4PB6Px+PxeDwej8fj8Xg8Ho/H4/F4PB6Px+PxeDwej8fj8Xg8Ho/H4/F4PB6Px+PxeDwej8fj8Xg8Ho/H4/F4PB6Px+Px
eDwej8fj8Xg8Ho/H4/F4PB6Px+PxeDwej8fj8Xg8Ho/H4/F4PB6Px+PxeDwej8fj8Xg8Ho/H4/F4PN6qLH03zFBLAQI/AxUAAAAJ
AIpuIl6gNUtuAAEAAKDDAAADACQAAAAAAAAAIICkgQAAAABmYXIKACAAAAAAAAEAGAAR8w58wJrdAQAAAAAAAAAAAAAAAAAAAABQ
SwUGAAAAAAEAAQBVAAAAIQEAAAAA
"""


def packed(data, method):
    if method == DEFLATE64:
        deflater = inflate64.Deflater()
        return deflater.deflate(data) + deflater.flush()
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as zipped:
        zipped.writestr("x", data)
    return buffer.getvalue()[31 : 31 + zipped.getinfo("x").compress_size]


def zip_of(path, files, method, pack=packed, **claims):
    """The entries are stored as `pack` makes them, and the directory names their method."""
    with zipfile.ZipFile(path, "w") as zipped:
        for name, data in files.items():
            zipped.writestr(name, pack(data, method))
            truth = {"compress_type": method, "file_size": len(data), "CRC": zlib.crc32(data)}
            for key, value in (truth | claims).items():
                setattr(zipped.getinfo(name), key, value)
    return path


def listing_of(location):
    with open_archive(location) as archive:
        return list_archive(archive)


def traced(location):
    """The listing, and the most memory that it took."""
    tracemalloc.start()
    try:
        return listing_of(location), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("method", METHODS)
def test_each_method_gives_what_the_folder_gives(tmp_path, method):
    listing = listing_of(zip_of(tmp_path / "in.zip", FILES, method))
    assert listing.equals(listing_of(write_files(tmp_path / "in", FILES)))


def test_deflate64_from_another_writer_is_read_and_zipfile_is_left_as_it_was(tmp_path):
    (zipped := tmp_path / "in.zip").write_bytes(base64.b64decode(FROM_7ZIP))
    with open_archive(zipped) as archive, archive.open("far") as file:
        assert file.read(16) + file.read() == FAR
    with zipfile.ZipFile(zipped) as plain, pytest.raises(NotImplementedError):
        plain.read("far")


def test_dupes_reads_a_deflate64_zip(tmp_path):
    files = tinted_files(2)
    zipped = zip_of(tmp_path / "in.zip", files | {"red/again.jpg": files["red/00.jpg"]}, DEFLATE64)
    output = run(tmp_path, "rennet", "dupes", zipped, "--out", "o.csv", "--method", "hash")
    assert "Images: 7. Photographs: 6. Copies: 1. Other files: 0." in output


def test_a_deflate64_entry_is_not_kept_in_memory(tmp_path):
    files = {"large": random.Random(0).randbytes(12 << 20)}
    listing, peak = traced(zip_of(tmp_path / "in.zip", files, DEFLATE64))
    assert not listing["md5"].has_nulls() and peak < 6 << 20


@cache
def bomb(method):
    return packed(bytes(96 << 20), method)


@pytest.mark.parametrize("mode", [stat.S_IFREG, stat.S_IFLNK], ids=["file", "link"])
@pytest.mark.parametrize("method", METHODS)
def test_an_entry_that_holds_more_than_it_says_is_not_unpacked(tmp_path, method, mode):
    lie = {"a/1.jpg": b"small"}
    zipped = zip_of(tmp_path / "z", lie, method, lambda *_: bomb(method), external_attr=mode << 16)
    listing, peak = traced(zipped)
    assert listing["problem"].to_list() == ["its checksum is not what the zip says"]
    assert peak < (72 if method == DEFLATE64 else 4) << 20


def test_an_lzma_entry_gets_no_larger_dictionary_than_it_can_use(tmp_path):
    def greedy(data, method):
        usual = packed(data, method)
        return usual[:5] + struct.pack("<I", 1 << 30) + usual[9:]

    listing, peak = traced(zip_of(tmp_path / "in.zip", {"a": NOISE * 2}, LZMA, greedy))
    assert not listing["md5"].has_nulls() and peak < 4 << 20


def test_small_entries_that_each_claim_the_whole_zips_bytes_are_refused(tmp_path):
    files = dict.fromkeys(map(str, range(20)), b"1")
    zipped = zip_of(tmp_path / "z", files, BZIP2, lambda *_: bz2.compress(b""), compress_size=10**8)
    with pytest.raises(RennetError, match="more than 100 times its size"):
        listing_of(zipped)


@pytest.mark.parametrize("method", METHODS)
def test_a_damaged_entry_has_a_problem_or_its_true_bytes(tmp_path, method):
    rng, text = random.Random(0), b"".join(b"%d " % (n * n) for n in range(2000))
    whole = packed(text, method)

    def damaged(*_):
        at = rng.randrange(rng.choice([12, len(whole)]))
        return whole[:at] + rng.choice([b"", rng.randbytes(1) + whole[at + 1 :]])

    files = dict.fromkeys(map(str, range(200)), text)
    listing = listing_of(zip_of(tmp_path / "in.zip", files, method, damaged))
    true = listing_of(write_files(tmp_path / "in", {"0": text}))["md5"][0]
    assert set(listing["md5"]) <= {None, true} and listing["problem"].count() > 150


@pytest.mark.parametrize(
    ("claims", "cause"),
    [
        ({"flag_bits": 1}, "it needs a password"),
        ({"compress_type": 98}, "Rennet can't unpack compression method 98"),
        ({"compress_type": BZIP2}, "Invalid data stream"),
    ],
    ids=str,
)
def test_a_zip_with_no_readable_image_is_an_error_that_says_why(tmp_path, claims, cause):
    zipped = zip_of(tmp_path / "in.zip", tinted_files(2), zipfile.ZIP_STORED, **claims)
    good = write_files(tmp_path / "good", tinted_files(1))
    for use in (find_duplicates, canonicalize, lambda path: find_leaks(good, path)):
        with pytest.raises(RennetError) as error:
            use(zipped)
        assert f"in.zip holds no readable image. Of its 6 files: 6 ({cause})." in error.value.cause


def test_dupes_of_a_folder_with_no_image_fails_and_writes_nothing(tmp_path):
    write_files(tmp_path / "in", {"a/1.jpg": b"<html>", "a/2.jpg": b"<html>", ".DS_Store": b""})
    output = run(tmp_path, "rennet", "dupes", "in", "--out", "o.csv", status=2)
    assert "Of its 3 files: 2 (not_an_image: a web page), 1 (system_file)" in output
    assert not (tmp_path / "o.csv").exists()
