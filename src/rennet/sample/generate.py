"""Write the synthetic sample: a small scrape with the usual defects, and a table of the truth."""

import io
import json
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

import polars as pl
from PIL import Image

from rennet.base.progress import note, track
from rennet.base.workers import thread_map
from rennet.images.reading import read_image
from rennet.project.atomic_folders import whole_or_absent
from rennet.project.csv_outputs import write_table
from rennet.sample import bundle
from rennet.sample.cheeses import CATALOG, FOLDERS, WORD_LISTS, Query
from rennet.sample.paint import paint_cheese, paint_packaging

PACKAGING_PER_PHOTOGRAPH = 0.25
WRONG_LABEL_SHARE = 0.04
COPIES = 80
FILTER_LABELS_OF_EACH_KIND = 40


@dataclass(frozen=True)
class SampleFile:
    """One file of the sample. It lies in `folder`, and `shows` another if its label is wrong.

    `content` is cheese, packaging or broken. All copies share one `photograph` number.
    """

    folder: Query
    shows: Query
    content: str
    photograph: int
    copy: str | None = None
    data: bytes = b""


def write_sample(target: Path, seed: int = 0) -> None:
    """Draw the sample into the new folder `target`. One seed always gives the same pictures."""
    note(f"Drawing the synthetic sample into {target.name}/")
    rng = Random(seed)
    planned = _plan(rng)
    painted = thread_map(lambda file: _paint(file, seed), planned)
    originals = list(track(painted, len(planned), "Drawing the sample"))
    files = originals + _copies(originals, rng) + _broken(originals, rng)
    rng.shuffle(files)
    truth = pl.DataFrame(
        {
            "path": f"{file.folder.name}/{number:04}.jpg",
            "content": file.content,
            "photograph": file.photograph,
            "copy": file.copy,
            "shows": file.shows.name,
            "base": file.folder.base,
        }
        for number, file in enumerate(files)
    )
    labels = (
        truth.filter(pl.col("copy").is_null() & (pl.col("content") != "broken"))
        .filter(pl.int_range(pl.len()).over("content") < FILTER_LABELS_OF_EACH_KIND)
        .select("path", keep=pl.col("content").replace_strict({"cheese": "yes", "packaging": "no"}))
    )
    try:
        with whole_or_absent(target) as draft:
            for path, file in zip(truth["path"], files, strict=True):
                (draft / path).parent.mkdir(exist_ok=True)
                (draft / path).write_bytes(file.data)
            write_table(draft / bundle.TRUTH, truth.sort("path"))
            write_table(draft / bundle.FILTER_LABELS, labels.sort("path"))
            (draft / bundle.CATALOG).write_bytes(CATALOG.encode())
            (draft / bundle.WORD_LISTS).write_bytes(json.dumps(WORD_LISTS).encode())
    except OSError:
        if not (target / bundle.WORD_LISTS).exists():  # Else a parallel experiment drew it first.
            raise


def _plan(rng: Random) -> list[SampleFile]:
    files: list[SampleFile] = []
    for folder in FOLDERS:
        others = [other for other in FOLDERS if other.base != folder.base]
        for _ in range(folder.photographs):
            shows = rng.choice(others) if rng.random() < WRONG_LABEL_SHARE else folder
            files.append(SampleFile(folder, shows, "cheese", len(files)))
        for _ in range(round(folder.photographs * PACKAGING_PER_PHOTOGRAPH)):
            files.append(SampleFile(folder, folder, "packaging", len(files)))
    return files


def _paint(file: SampleFile, seed: int) -> SampleFile:
    rng = Random(f"{seed} {file.photograph}")
    if file.content == "packaging":
        image = paint_packaging(file.shows.look, file.shows.base, rng)
    else:
        image = paint_cheese(file.shows.look, rng)
    return replace(file, data=_jpeg(image, rng.randint(75, 92)))


def _copies(originals: list[SampleFile], rng: Random) -> list[SampleFile]:
    """Copy random originals. Half are resized, and some go to another folder of the same type."""
    copies = []
    for original in rng.choices(originals, k=COPIES):
        kin = [folder for folder in FOLDERS if folder.base == original.folder.base]
        copy = replace(original, copy="exact", folder=rng.choice([original.folder, *kin]))
        if rng.random() < 0.5:
            image, scale = read_image(original.data).image, rng.uniform(0.6, 0.85)
            size = (round(image.width * scale), round(image.height * scale))
            copy = replace(copy, copy="resized", data=_jpeg(image.resize(size), 85))
        copies.append(copy)
    return copies


def _broken(originals: list[SampleFile], rng: Random) -> list[SampleFile]:
    """Two cut-off downloads, an empty file and an error page."""
    first, second, third, fourth = rng.sample(originals, 4)
    page = b"<!DOCTYPE html><html><title>403 Forbidden</title></html>"
    remains = [
        (first, first.data[: len(first.data) // 2]),
        (second, second.data[:200]),
        (third, b""),
        (fourth, page),
    ]
    return [replace(file, content="broken", data=data) for file, data in remains]


def _jpeg(image: Image.Image, quality: int) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()
