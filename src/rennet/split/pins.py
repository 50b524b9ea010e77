"""The split that the user has pinned, matched to the archive's images."""

from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass

import polars as pl

from rennet.base.errors import RennetError
from rennet.config import Split
from rennet.curation.files import COLUMNS, image_named
from rennet.curation.path_finder import PathFinder
from rennet.curation.tables import read_table
from rennet.project.fates import KEPT, SPLITS
from rennet.project.paths import (
    PINS,
)
from rennet.split.draw import draw_scenes

SPLIT_NAMES = {"train": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}


@dataclass(frozen=True)
class Pin:
    """An image's `split`. The image is named by its `md5`, or else by its `path`."""

    path: str
    md5: str
    split: str
    where: str


def pins_of(ledger: pl.DataFrame) -> pl.DataFrame:
    """The table that pins this ledger's split."""
    return ledger.filter(pl.col("fate") != "dropped").select("path", "md5", split="fate")


def extend_split(
    ledger: pl.DataFrame, groups: pl.DataFrame, params: Split, splits: Container[str] = SPLITS
) -> pl.DataFrame:
    """The ledger, with images drawn from train for each class that has none in one of `splits`.

    Only scenes that lie wholly in such classes move, and none that shows a part of another picture.
    """
    parts = groups.drop_nulls("overlaps")["group"].implode()
    for split, share in (("test", params.test), ("val", params.val / (1 - params.test))):
        if split not in splits:
            continue
        lacks = ~(pl.col("fate") == split).any().over("label")
        free = lacks & (pl.col("fate") == "train") & ~pl.col("group").is_in(parts)
        movable = ledger.filter(KEPT).with_columns(free=free).filter(pl.all("free").over("scene"))
        drawn = draw_scenes(movable["scene", "label"].iter_rows(), {split: share}, params.seed)
        moved = movable.select("path", fate=pl.col("scene").replace(drawn))
        ledger = ledger.update(moved, on="path")
    return ledger


def pin_files(files: pl.DataFrame, pins: Sequence[Pin]) -> pl.DataFrame:
    """Add each file's `pin`. `files` is the inventory, in which `reason` marks what is no image.

    A pin follows its MD5 through a rename. Of identical files it takes the one at its path, or else
    one in its folder.
    """
    split_of: dict[str, Pin] = {}
    if pins:
        finder, paths_of = PathFinder(files), defaultdict(list)
        for path, md5 in files.filter(pl.col("reason").is_null()).select("path", "md5").iter_rows():
            paths_of[md5].append(path)
        named = [
            (pin, *((pin.path, pin.md5) if pin.md5 else finder.find(pin.path, pin.where)))
            for pin in pins
        ]
        for pin, path, md5 in sorted(named, key=lambda row: row[1] not in paths_of[row[2]]):
            found = _choose(pin, path, paths_of[md5], split_of)
            if split_of.setdefault(found, pin).split != pin.split:
                raise RennetError(
                    f"{split_of[found].where} and {pin.where} put {found!r} in different splits.",
                    "Delete one of the rows.",
                )
    splits = {path: pin.split for path, pin in split_of.items()}
    return files.with_columns(
        pin=pl.col("path").replace_strict(splits, default=None, return_dtype=pl.String)
    )


def yield_to_decisions(files: pl.DataFrame) -> pl.DataFrame:
    """Unpin what the user has since dropped by its `verdict`, or joined to another image.

    Of joined images the most held-out keeps its pin, so the others go as its copies.
    """
    order = pl.col("pin").replace_strict({"test": 0, "val": 1, "train": 2}, default=3)
    joined = pl.col("group_unaided").n_unique().over("group") > 1
    other = pl.col("group_unaided") != pl.col("group_unaided").sort_by(order, "path").first().over(
        "group"
    )
    decided = pl.col("verdict").eq_missing(False) | (joined & other)
    return files.with_columns(pl.when(~decided).then("pin"))


def _choose(pin: Pin, path: str, identical: list[str], taken: dict[str, Pin]) -> str:
    if not identical:
        raise RennetError(
            f"{pin.where} pins {path or pin.md5!r}, which is no labelled image of the archive now.",
            "Put the file back as it was, or delete the row to change the pinned split.",
        )
    folder = path.rpartition("/")[0]
    return min(identical, key=lambda p: (p != path, p in taken, p.rpartition("/")[0] != folder))


def parse_pins(data: bytes, name: str) -> list[Pin]:
    """The ledger will do as well, so `fate` may stand for `split`, and `dropped` pins nothing."""
    pins = []
    for row in read_table(data, name, COLUMNS[PINS]):
        word = row["split"] or row["fate"]
        if word.casefold() in ("", "dropped"):
            continue
        if (split := SPLIT_NAMES.get(word.casefold())) is None:
            raise RennetError(f"{row.where}: split is {word!r}.", "Write train, val or test.")
        pins.append(Pin(*image_named(row), split, row.where))
    return pins
