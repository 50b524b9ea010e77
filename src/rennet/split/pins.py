"""Pins hold images in a split: parse `curation/split.csv`, and match its rows to the files."""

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
from rennet.project.paths import PINS
from rennet.split.units import UNIT, draw_images, with_units

SPLIT_NAMES = {"train": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}


@dataclass(frozen=True)
class Pin:
    """One row: an image's `split`. The image is named by its `md5`, or else by its `path`.

    `where` names the row's file and line.
    """

    path: str
    md5: str
    split: str
    where: str


def parse_pins(data: bytes, name: str) -> list[Pin]:
    """Parse the table's bytes.

    A ledger is accepted too: its column `fate` stands for `split`, and dropped files are skipped.
    """
    pins = []
    for row in read_table(data, name, COLUMNS[PINS]):
        word = row["split"] or row["fate"]
        if word.casefold() in ("", "dropped"):
            continue
        if (split := SPLIT_NAMES.get(word.casefold())) is None:
            raise RennetError(f"{row.where}: split is {word!r}.", "Write train, val or test.")
        pins.append(Pin(*image_named(row), split, row.where))
    return pins


def pin_files(files: pl.DataFrame, pins: Sequence[Pin]) -> pl.DataFrame:
    """Add the column `pin`: the split in which each file is pinned, or null.

    `files` is the inventory, where a `reason` marks the files that are not labelled images. A pin
    is matched by MD5, so it survives a rename.
    """
    pin_of: dict[str, Pin] = {}
    if pins:
        finder, paths_of = PathFinder(files), defaultdict(list)
        for path, md5 in files.filter(pl.col("reason").is_null()).select("path", "md5").iter_rows():
            paths_of[md5].append(path)
        named = [
            (pin, *((pin.path, pin.md5) if pin.md5 else finder.find(pin.path, pin.where)))
            for pin in pins
        ]
        if gone := [(pin, path or pin.md5) for pin, path, md5 in named if not paths_of[md5]]:
            raise _missing(gone)
        # Pins whose path still exists choose first, so that a renamed one can't take their file.
        for pin, path, md5 in sorted(named, key=lambda row: row[1] not in paths_of[row[2]]):
            chosen = _choose_file(path, paths_of[md5], pin_of)
            if pin_of.setdefault(chosen, pin).split != pin.split:
                raise RennetError(
                    f"{pin_of[chosen].where} and {pin.where} put {chosen!r} in different splits.",
                    "Delete one of the rows.",
                )
    splits = {path: pin.split for path, pin in pin_of.items()}
    return files.with_columns(
        pin=pl.col("path").replace_strict(splits, default=None, return_dtype=pl.String)
    )


def _missing(gone: list[tuple[Pin, str]]) -> RennetError:
    """Name every pin whose image is gone, so that one edit mends them all."""
    lines = "\n".join(f"{pin.where} pins {name!r}" for pin, name in gone)
    which = "which is not a labelled image" if len(gone) == 1 else "which are not labelled images"
    return RennetError(
        f"{lines}, {which} in the archive.",
        "Put each file back as it was, or delete its row to change the pinned split.",
    )


def _choose_file(path: str, identical: list[str], taken: dict[str, Pin]) -> str:
    """Choose which of the `identical` files a pin means.

    It prefers the file at the pin's `path`, then one that has no pin yet, then one in the same
    folder.
    """
    folder = path.rpartition("/")[0]
    return min(identical, key=lambda p: (p != path, p in taken, p.rpartition("/")[0] != folder))


def unpin_overruled(files: pl.DataFrame, by_rule: Sequence[str] = ()) -> pl.DataFrame:
    """Remove the pins that the user's other decisions overrule.

    An image is unpinned if the user's `filter_label` drops it, or if its path is among those that
    they dropped `by_rule`. Where the user has joined several groups, only one of them keeps its
    pins: test before val, and val before train. The others are then dropped as its copies.
    """
    order = pl.col("pin").replace_strict({"test": 0, "val": 1, "train": 2}, default=3)
    joined = pl.col("group_unaided").n_unique().over("group") > 1
    keeps_pins = pl.col("group_unaided").sort_by(order, "path").first().over("group")
    dropped = pl.col("filter_label").eq_missing(False) | pl.col("path").is_in(by_rule)
    overruled = dropped | (joined & (pl.col("group_unaided") != keeps_pins))
    return files.with_columns(pl.when(~overruled).then("pin"))


def pins_of(ledger: pl.DataFrame) -> pl.DataFrame:
    """The table that pins this ledger's split."""
    return ledger.filter(pl.col("fate") != "dropped").select("path", "md5", split="fate")


def extend_split(
    ledger: pl.DataFrame, groups: pl.DataFrame, params: Split, splits: Container[str] = SPLITS
) -> pl.DataFrame:
    """Return the ledger, with images moved from train to each of `splits` that a class lacks.

    A scene or unit can move only if all of its images are in such classes, and none has a `part`
    link.
    """
    parts = groups.drop_nulls("overlaps")["group"].implode()
    ledger = with_units(ledger)
    for split, share in (("test", params.test), ("val", params.val / (1 - params.test))):
        if split not in splits:
            continue
        lacks = ~(pl.col("fate") == split).any().over("label")
        free = lacks & (pl.col("fate") == "train") & ~pl.col("group").is_in(parts)
        movable = ledger.filter(KEPT).with_columns(free=free).filter(pl.all("free").over(UNIT))
        drawn = draw_images(movable, {split: share}, params.seed)
        ledger = ledger.update(movable.select("path", fate=UNIT.replace(drawn)), on="path")
    return ledger.drop("unit")
