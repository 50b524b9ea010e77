"""`rennet pin`: write the last run's split into `curation/`."""

import polars as pl

from rennet.base.errors import RennetError, some
from rennet.base.progress import note
from rennet.config import read_yaml
from rennet.core.pins import extend_split, pins_of
from rennet.store.curation import keep_history
from rennet.store.decisions import changing_curation
from rennet.store.project import GROUPS, HISTORY, LEDGER, PINS, Project
from rennet.store.tables import encode_table, require_readable_size
from rennet.store.writing import replace_file


def pin_split(project: Project, extend: bool = False) -> int:
    if PINS not in read_yaml(project / "dvc.yaml")["stages"]["split"]["deps"]:
        raise RennetError(
            f"The split stage in dvc.yaml does not depend on {PINS}, so DVC would miss the pins.",
            "Run `rennet upgrade`, then `rennet pin` again.",
        )
    ledger = project.read(LEDGER)
    if extend:
        before, ledger = ledger, extend_split(ledger, project.read(GROUPS), project.params.split)
        _say_what_moved(ledger.filter(pl.col("fate") != before["fate"]))
    pins = pins_of(ledger)
    require_readable_size(data := encode_table(pins), PINS)
    with changing_curation(project):
        keep_history(project)
        replace_file(project / PINS, data, project / HISTORY)
        keep_history(project)
    return len(pins)


def _say_what_moved(moved: pl.DataFrame) -> None:
    if moved.is_empty():
        note(
            "In the last run, no class that lacks test or val images has a scene to spare. "
            "If you have added a class since, run `dvc repro` first."
        )
    for (split,), own in moved.sort("fate", "label").group_by("fate", maintain_order=True):
        note(f"Drew {len(own):,} {split} images for {some(own['label'].unique().sort(), 20)}.")
