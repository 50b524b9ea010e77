"""A cell is one trained model: a folder with its weights, its description and its predictions."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load, save

from rennet.base.arrays import Floats
from rennet.base.errors import first_line
from rennet.config import Params
from rennet.gain.outputs import Values
from rennet.project.atomic_files import replace_file
from rennet.project.formats import (
    FORMAT,
    FORMAT_KEY,
    check_format,
    damaged,
    read_json,
    require,
    write_json,
)
from rennet.training.class_centres import ClassCentres
from rennet.training.confidence import Confidence
from rennet.training.stored_probs import scan_probs, write_probs

WEIGHTS = "model.safetensors"
CENTRES = "centres.safetensors"
DESCRIPTION = "model.json"
PREDICTIONS = "predictions.parquet"
SKIPPED = "skipped.txt"


def cell_name(model: str, arm: str, seed: int | None = None) -> str:
    """The folder under `data/runs`, as `dvc.yaml` spells it."""
    return f"{model}-{arm}" if seed is None else f"{model}-{arm}-{seed}"


def named_cells(params: Params) -> dict[str, list[tuple[str, int | None]]]:
    """The (arm, seed) of each cell that the params ask for, by model, the headline's model first.

    The folders on disk can't be listed for this, as they may include cells of earlier params.
    """
    train = params.train
    cells: dict[str, list[tuple[str, int | None]]] = {
        backbone: [(arm, seed) for seed in train.seeds for arm in train.arms]
        for backbone in train.backbones
    }
    for control in train.controls:
        cells[control.backbone].append((control.arm, control.seed))
    cells["probe"] = [(arm, None) for arm in params.probe.arms]
    return {model: named for model, named in cells.items() if named}


def read_description(folder: Path) -> dict[str, Any]:
    return read_json(folder / DESCRIPTION)


def read_weights(folder: Path, name: str = WEIGHTS) -> dict[str, Floats]:
    path = require(folder / name)
    try:
        with safe_open(path, "numpy") as file:
            check_format(path, file.metadata() or {})
        return load(path.read_bytes())
    except SafetensorError as error:
        raise damaged(path, first_line(error)) from None


def read_confidence(folder: Path, description: dict[str, Any]) -> Confidence | None:
    """The cell's calibration and `unknown` test, or None if an earlier release stored it."""
    if "confidence" not in description:
        return None
    fitted, centres = description["confidence"], read_weights(folder, CENTRES)
    if set(centres) != {"damping", "centres"} or not fitted["temperature"] > 0:
        raise damaged(folder, "its temperature or its class centres are invalid")
    return Confidence(fitted["temperature"], ClassCentres(**centres), fitted["unknown_above"])


def write_cell(
    folder: Path,
    weights: Mapping[str, Floats],
    description: dict[str, Any],
    arm: pl.DataFrame,
    probs: Mapping[str, Values],
    confidence: Confidence | None = None,
) -> None:
    """Store a cell. `probs["val"]` and `probs["test"]` have a row per image of that split.

    They are stored uncalibrated, since a temperature would change what rescoring sums.
    """
    metadata = {FORMAT_KEY: str(FORMAT)}
    replace_file(folder / WEIGHTS, save(dict(weights), metadata))
    if confidence:
        replace_file(folder / CENTRES, save(vars(confidence.centres), metadata))
        fitted = {"temperature": confidence.temperature, "unknown_above": confidence.threshold}
        description = description | {"confidence": fitted}
    write_predictions(folder, description, arm, probs)


def write_predictions(
    folder: Path,
    description: dict[str, Any],
    arm: pl.DataFrame,
    probs: Mapping[str, Values],
    top: int | None = None,
) -> None:
    """Store a cell without its weights. `top` is as for `write_probs`."""
    write_json(folder / DESCRIPTION, {FORMAT_KEY: FORMAT, **description})
    write_probs(folder / PREDICTIONS, arm, probs, top)


def write_skipped(folder: Path, why: str) -> None:
    """Write only a note in place of a cell that can't be made, since DVC requires its folder."""
    replace_file(folder / SKIPPED, f"{why}\n".encode())


def was_skipped(folder: Path) -> bool:
    return (folder / SKIPPED).exists() and not (folder / DESCRIPTION).exists()


def read_probs(folder: Path, arm: pl.DataFrame) -> dict[str, Floats]:
    """A cell's val and test probabilities. Raises if they are not for this `arm`'s images."""
    return {fate: probs[:] for fate, probs in scan_probs(folder / PREDICTIONS, arm).items()}
