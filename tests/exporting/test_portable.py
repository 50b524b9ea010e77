"""Files that Rennet reads and plain Pillow refuses, exported in each format."""

import hashlib
import json
import sys
import zlib

import polars as pl
import pytest
from PIL import Image, PngImagePlugin

from helpers import encode, picture, run
from rennet.archive.snapshot import Stored
from rennet.exporting.dataset import Dataset
from rennet.exporting.formats import WRITERS

# Prints each image's size and MD5 by its key. It imports no part of Rennet.
PLAIN_READER = """
import hashlib, io, json, pathlib, tarfile
import pyarrow.parquet
from PIL import Image

def files(path):
    if path.suffix == ".parquet":
        for image in pyarrow.parquet.read_table(path)["image"].to_pylist():
            yield image["path"], image["bytes"]
    elif path.suffix == ".tar":
        with tarfile.open(path) as tar:
            yield from ((m.name, tar.extractfile(m).read()) for m in tar if "jpg" in m.name)
    else:
        yield path.name, path.read_bytes()

found = {}
for path in pathlib.Path().rglob("*.*"):
    for name, data in files(path):
        image = Image.open(io.BytesIO(data))
        image.load()
        found[name.split(".")[0]] = [list(image.size), hashlib.md5(data).hexdigest()]
print(json.dumps(found))
"""
LONG = "edited " * 300_000


def md5(data):
    return hashlib.md5(data).hexdigest()


@pytest.fixture(scope="module")
def originals():
    zipped, international = PngImagePlugin.PngInfo(), PngImagePlugin.PngInfo()
    zipped.add_text("history", LONG, zip=True)
    international.add_itxt("XML:com.adobe.xmp", LONG, zip=True)
    exif = Image.Exif()
    exif[0x0112] = 1
    with_exif = encode(picture(0), "PNG", exif=exif)
    note = b"zTXthistory\0\0" + zlib.compress(LONG.encode())
    chunk = (len(note) - 4).to_bytes(4) + note + zlib.crc32(note).to_bytes(4)
    return {
        "plain": encode(picture(0)),
        "note": encode(picture(0), "PNG", pnginfo=zipped),
        "xmp": encode(picture(0), "PNG", pnginfo=international),
        "late note": with_exif[:-12] + chunk + with_exif[-12:],
        "profile": encode(picture(0), "PNG", icc_profile=LONG.encode()),
        "strip": encode(Image.new("L", (100_000, 4)), "PNG"),
        "huge": encode(Image.new("L", (15_000, 12_000), 99)),
    }


@pytest.mark.parametrize("layout", WRITERS)
def test_plain_pillow_loads_every_exported_file(tmp_path, monkeypatch, originals, layout):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", None)  # The exporting program's own choice.
    sources = {}
    for name, data in originals.items():
        (tmp_path / name).write_bytes(data)
        sources[md5(data)] = Stored(tmp_path / name, 0, len(data), md5(data))
    same = {"split": "train", "folder": "a", "label": "a", "index": 0, "path": "", "scene": ""}
    images = pl.DataFrame({"key": list(originals), "md5": list(sources), **same})
    (out := tmp_path / "out").mkdir()
    WRITERS[layout](Dataset(pl.DataFrame({"folder": ["a"]}), images, sources), out)

    found = json.loads(run(out, sys.executable, "-W", "error", "-c", PLAIN_READER))
    strip = [50_000, 2] if layout == "webdataset" else [100_000, 4]
    sizes = {name: [96, 64] for name in originals} | {"huge": [7500, 6000], "strip": strip}
    assert {name: size for name, (size, _) in found.items()} == sizes
    unchanged = {name for name, (_, digest) in found.items() if digest == md5(originals[name])}
    assert unchanged == ({"plain"} if layout == "webdataset" else {"plain", "strip"})
