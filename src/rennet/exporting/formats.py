"""The layouts. Each of `WRITERS` fills a folder, and returns every image's file within it."""

import io
import json
import tarfile
from collections.abc import Callable, Iterator
from pathlib import Path

import polars as pl

from rennet.exporting.dataset import Dataset
from rennet.project.csv_outputs import write_table
from rennet.project.fates import SPLITS
from rennet.project.formats import encode_parquet

SHARD_BYTES = 1 << 28
# Readers load a whole group of rows at once.
ROWS_PER_GROUP = 100
# The layout that holds no images, and its one table.
MANIFEST, MANIFEST_FILE = "manifest", "manifest.csv"


def write_imagefolder(dataset: Dataset, folder: Path) -> dict[str, str]:
    """Every split has every class's folder, or torchvision would number the classes differently."""
    for split in SPLITS:
        for name in dataset.classes["folder"]:
            (folder / split / name).mkdir(parents=True)
    places: dict[str, str] = {}
    rows = dataset.images["split", "folder", "key"].iter_rows()
    for (split, name, key), (data, kind) in zip(rows, dataset.files(dataset.images), strict=True):
        places[key] = f"{split}/{name}/{key}.{kind}"
        (folder / places[key]).write_bytes(data)
    return places


def write_parquet(dataset: Dataset, folder: Path) -> dict[str, str]:
    places: dict[str, str] = {}
    for name, images in _shards(dataset, "parquet"):
        data, kinds = zip(*dataset.files(images), strict=True)
        file = pl.format("{}.{}", "key", pl.Series(kinds)).alias("path")
        table = images.select(
            image=pl.struct(pl.Series("bytes", data), file),
            label=pl.col("index").cast(pl.Int64),
            label_name="label",
            path="path",
            md5="md5",
            scene="scene",
            key="key",
        )
        table = dataset.with_carried(table).drop("key")
        encoded = encode_parquet(table, row_group_size=ROWS_PER_GROUP, statistics=False)
        (folder / name).write_bytes(encoded)
        places |= dict.fromkeys(images["key"], name)
    return places


def write_webdataset(dataset: Dataset, folder: Path) -> dict[str, str]:
    """Every picture is a JPEG, since readers expect each sample to have the same members."""
    places: dict[str, str] = {}
    for name, images in _shards(dataset, "tar"):
        with tarfile.open(folder / name, "w") as tar:
            files = dataset.files(images, jpeg_only=True)
            rows = dataset.with_carried(images["key", "index", "label", "path", "md5", "scene"])
            for row, (data, _) in zip(rows.iter_rows(named=True), files, strict=True):
                key, index = row.pop("key"), row.pop("index")
                members = {"jpg": data, "cls": b"%d" % index, "json": json.dumps(row).encode()}
                for kind, content in members.items():
                    header = tarfile.TarInfo(f"{key}.{kind}")
                    header.size = len(content)
                    tar.addfile(header, io.BytesIO(content))
        places |= dict.fromkeys(images["key"], name)
    return places


def write_manifest(dataset: Dataset, folder: Path) -> None:
    """Its `group` is the unit of the split, so a tool that keeps those whole can't make a leak."""
    table = dataset.images.select("key", "path", "label", "split", group="unit")
    write_table(folder / MANIFEST_FILE, dataset.with_carried(table).drop("key").sort("path"))


def _shards(dataset: Dataset, extension: str) -> Iterator[tuple[str, pl.DataFrame]]:
    for split in SPLITS:
        images = dataset.images.filter(split=split)
        sizes = pl.Series([dataset.sources[md5].size for md5 in images["md5"]], dtype=pl.Int64)
        shards = images.with_columns(shard=sizes.cum_sum() // SHARD_BYTES).partition_by("shard")
        for number, shard in enumerate(shards):
            yield f"{split}-{number:05}.{extension}", shard


WRITERS: dict[str, Callable[[Dataset, Path], dict[str, str]]] = {
    "imagefolder": write_imagefolder,
    "parquet": write_parquet,
    "webdataset": write_webdataset,
}
