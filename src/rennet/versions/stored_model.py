"""Read a version's chosen model: what it trained on, and what it predicted for the test images."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from rennet.base.arrays import Floats
from rennet.base.errors import RennetError
from rennet.project.formats import dump_yaml
from rennet.project.paths import GROUPS, LEDGER, METRICS, RUNS, arm_file
from rennet.split.units import with_units
from rennet.training.cells import (
    DESCRIPTION,
    PREDICTIONS,
    cell_name,
    named_cells,
    read_description,
    read_probs,
)
from rennet.training.choosing import default_cell
from rennet.versions.version import Version

# The params that name the cells. The others are not parsed, since releases differ in them.
NAMING_CELLS = {"probe": ["arms"], "train": ["arms", "backbones", "seeds", "controls"]}


@dataclass(frozen=True)
class StoredModel:
    """A `cell` with its `arm`'s table, and its `probs` of `classes` for the arm's test rows.

    `files` is the version's ledger, with `unit` and `overlaps`. `headline` is its summary.json.
    """

    cell: str
    arm: pl.DataFrame
    classes: list[str]
    probs: Floats
    files: pl.DataFrame
    headline: dict[str, Any]

    @property
    def tested(self) -> pl.DataFrame:
        return self.arm.filter(fate="test")

    @property
    def top1(self) -> float:
        """The accuracy on the version's own test set, in the model's own classes."""
        predicted = pl.Series(self.classes).gather(self.probs.argmax(axis=1))
        return float((predicted == self.tested["target"]).to_numpy().mean())


def read_model(version: Version) -> StoredModel | None:
    """The model that `predict` uses in this version, or None if its run ended with no model."""
    if (cell := _chosen_cell(version)) is None:
        return None
    folder = version.fetch(f"{RUNS}/{cell}/{PREDICTIONS}").parent
    description = read_description(version.fetch(f"{RUNS}/{cell}/{DESCRIPTION}").parent)
    arm = version.table(arm_file(description["arm"]))
    overlaps = version.table(GROUPS)["path", "overlaps"]
    files = with_units(version.table(LEDGER)).join(overlaps, on="path", how="left")
    try:
        probs = read_probs(folder, arm)["test"]
    except RennetError:
        if version.staleness:  # The cell is left from the run before.
            return None
        raise
    headline = {} if version.record.left_behind() else _metrics(version, "summary")
    return StoredModel(cell, arm, description["classes"], probs, files, headline)


def _chosen_cell(version: Version) -> str | None:
    if not _metrics(version, "evaluation"):
        return None
    params = {
        section: {
            key: version.params[name]
            for key in keys
            if (name := f"{section}.{key}") in version.params
        }
        for section, keys in NAMING_CELLS.items()
    }
    needed = {"archive": ".", "label_space": version.params.get("label_space", "raw")}
    (version.scratch / "params.yaml").write_bytes(dump_yaml({**needed, **params}))
    named = named_cells(version.scratch.params)
    cells = [cell_name(model, *cell) for model in named for cell in named[model]]
    if not cells or not all(version.has(f"{RUNS}/{cell}/{DESCRIPTION}") for cell in cells):
        return None
    for cell in (cell for cell in cells if "-cleansed" in cell):  # The choice looks for these.
        version.fetch(f"{RUNS}/{cell}/{DESCRIPTION}")
    return default_cell(version.scratch)


def _metrics(version: Version, name: str) -> dict[str, Any]:
    if not version.tracked(path := f"{METRICS}/{name}.json"):
        return {}
    version.fetch(path)
    return version.scratch.read_metrics(name)
