"""`rennet pin`: write the last run's split into `curation/`."""

import polars as pl

from rennet.base.errors import some
from rennet.base.progress import note
from rennet.curation.decisions import TABLES, changing_curation
from rennet.curation.editing import with_rows
from rennet.curation.files import keep_history, read_optional
from rennet.curation.tables import require_readable_size
from rennet.project.atomic_files import replace_file
from rennet.project.csv_outputs import encode_table
from rennet.project.fates import KEPT
from rennet.project.paths import FILES, GROUPS, HISTORY, LEDGER, PINS, Project
from rennet.split.pins import extend_split, parse_pins, pin_files, pins_of


def pin_split(project: Project, extend: bool = False) -> int:
    """Pin the last run's split, and return the number of pins.

    With `extend`, the present pins stay, and classes that lack val or test images get some.
    """
    with changing_curation(project):
        data = read_optional(project, PINS) if extend else b""
        if not parse_pins(data, PINS):
            data = encode_table(pins := pins_of(project.read(LEDGER)))
        if extend:
            data = _extended(project, data)
        require_readable_size(data, PINS)
        keep_history(project)
        replace_file(project / PINS, data, project / HISTORY)
        keep_history(project)
    return len(parse_pins(data, PINS)) if extend else len(pins)


def _extended(project: Project, data: bytes) -> bytes:
    """Return the pins' table `data`, with val and test images drawn for classes that lack them."""
    pins = parse_pins(data, PINS)
    pinned = pin_files(project.read(FILES), pins).select("path", fate="pin")
    # The user may have edited the pins since the run, so they override the ledger.
    ledger = project.read(LEDGER)
    before = ledger.update(pinned.join(ledger.filter(KEPT), on="path", how="semi"), on="path")
    splits = {pin.split for pin in pins}
    after = extend_split(before, project.read(GROUPS), project.params.split, splits)
    moved = after.filter(pl.col("fate") != before["fate"])
    _report_moves(moved)
    new_pins = after.filter(
        pl.col("label").is_in(moved["label"].implode()), pl.col("fate").is_in(splits)
    )
    md5s = set(moved["md5"])
    replaced = [{"path": pin.path, "md5": pin.md5} for pin in pins if pin.md5 in md5s]
    return with_rows(data, TABLES[PINS], pins_of(new_pins).to_dicts(), replaced)


def _report_moves(moved: pl.DataFrame) -> None:
    if moved.is_empty():
        note(
            "In the last run, no class that lacks test or val images has a scene or a group to "
            "spare. If you have added a class since, run `dvc repro` first."
        )
    for (split,), images in moved.sort("fate", "label").group_by("fate", maintain_order=True):
        note(
            f"Drew {len(images):,} {split} images for {some(images['label'].unique().sort(), 20)}."
        )
