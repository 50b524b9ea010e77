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
    """The table with rows for the classes that lack a pinned split. Its other rows stay."""
    pins = parse_pins(data, PINS)
    pinned = pin_files(project.read(FILES), pins).select("path", fate="pin")
    # The table may have changed since the run, and it comes first.
    before = project.read(LEDGER).filter(KEPT).update(pinned, on="path")
    splits = {pin.split for pin in pins}
    after = extend_split(before, project.read(GROUPS), project.params.split, splits)
    moved = after.filter(pl.col("fate") != before["fate"])
    _say_what_moved(moved)
    own = after.filter(
        pl.col("label").is_in(moved["label"].implode()), pl.col("fate").is_in(splits)
    )
    md5s = set(moved["md5"])
    renamed = [{"path": pin.path, "md5": pin.md5} for pin in pins if pin.md5 in md5s]
    return with_rows(data, TABLES[PINS], pins_of(own).to_dicts(), renamed)


def _say_what_moved(moved: pl.DataFrame) -> None:
    if moved.is_empty():
        note(
            "In the last run, no class that lacks test or val images has a scene to spare. "
            "If you have added a class since, run `dvc repro` first."
        )
    for (split,), own in moved.sort("fate", "label").group_by("fate", maintain_order=True):
        note(f"Drew {len(own):,} {split} images for {some(own['label'].unique().sort(), 20)}.")
