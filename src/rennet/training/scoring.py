"""Reading and scoring every cell of a run."""

from collections import defaultdict
from typing import Any

import numpy as np
import polars as pl

from rennet.base.arrays import Ints
from rennet.gain.class_map import ClassMap
from rennet.gain.decomposition import Decomposition, decompose
from rennet.gain.evaluation import Probs, Scored, rank_zero_shot, score_run, score_zero_shot
from rennet.gain.outputs import Outputs, Values
from rennet.gain.predictions import predictions_table
from rennet.gain.results import Findings
from rennet.merges.tables import read_merge_map
from rennet.project.paths import LEDGER, MERGE_MAP, RUNS, Project, arm_file
from rennet.split.arms import Task
from rennet.split.units import number_units, with_units
from rennet.training.baselines import Lineup, Named
from rennet.training.cells import PREDICTIONS, cell_name, read_description, was_skipped
from rennet.training.stored_probs import scan_probs


def score_cells(project: Project) -> Findings:
    """Score every cell on the test set, with only a block of probabilities in memory at once."""
    lineup = Lineup(project)
    arm_table = lineup.table
    raw, params = Task.of(arm_table("raw")), project.params.evaluate
    class_map = ClassMap.of(raw.classes, read_merge_map(project / MERGE_MAP))
    scenes, units = _test_scenes_and_units(project.read(LEDGER), arm_table("raw"))
    labels, merged = raw.labels("test"), class_map.canonical_of

    def score(model: str, named: Named) -> tuple[dict[int | None, Scored], Decomposition | None]:
        cells: dict[int | None, dict[str, Probs]] = defaultdict(dict)
        for arm, seed in named:
            cells[seed][arm] = scan_probs(
                lineup.folder(model, arm, seed) / PREDICTIONS, arm_table(arm)
            )
        runs = {seed: score_run(by_arm, raw, merged) for seed, by_arm in cells.items()}
        pairs = [_on_test(by_arm) for by_arm in cells.values() if "raw" in by_arm]
        return runs, decompose(pairs, labels, class_map, scenes, params, units) if pairs else None

    def read_zero_shot(protocol: str) -> Values:
        path = project / RUNS / cell_name("zero_shot", protocol) / PREDICTIONS
        return scan_probs(path, arm_table("raw"))["test"]

    skipped = was_skipped(project / RUNS / cell_name("zero_shot", "single"))
    zero_shot = {} if skipped else rank_zero_shot(read_zero_shot, raw, merged)
    scored = {model: score(model, named) for model, named in lineup.cells.items()}
    sizes, curves = _describe_backbones(project, lineup.named)
    return Findings(
        runs={model: runs for model, (runs, _) in scored.items()},
        sizes=sizes,
        labels=merged[labels],
        scenes=scenes,
        params=params,
        units=units,
        arms={arm: arm_table(arm) for cells in lineup.cells.values() for arm, _ in cells},
        zero_shot=score_zero_shot(zero_shot, raw, merged),
        zero_shot_right={name: rank == 0 for name, rank in zero_shot.items()},
        decompositions={model: parts for model, (_, parts) in scored.items() if parts},
        curves=curves,
        training=np.bincount(merged[raw.labels("train")], minlength=len(class_map.names)).tolist(),
    )


def list_predictions(project: Project, results: Findings) -> pl.DataFrame:
    """What every model predicts for each test image, in every label space."""
    raw = project.read(arm_file("raw"))
    classes = Task.of(raw).classes
    class_map = ClassMap.of(classes, read_merge_map(project / MERGE_MAP))
    tested = raw.filter(fate="test")["md5", "label"]
    return pl.concat(
        predictions_table(tested, run.predicted, classes, class_map).select(
            pl.lit(model).alias("model"), pl.lit(seed, pl.Int64).alias("seed"), pl.all()
        )
        for model, runs in results.runs.items()
        for seed, run in runs.items()
    )


def _test_scenes_and_units(ledger: pl.DataFrame, arm: pl.DataFrame) -> tuple[Ints, Ints | None]:
    """Number the scene and the unit of each test image, in the arm's order."""
    pictures = with_units(ledger).drop_nulls("scene").select("md5", "scene", "unit").unique()
    tested = arm.filter(fate="test").join(pictures, on="md5", maintain_order="left")
    return np.unique(tested["scene"].to_numpy(), return_inverse=True)[1], number_units(tested)


def _on_test(cells: dict[str, Probs]) -> tuple[Outputs, Outputs | None]:
    """The test outputs of the raw arm's model, and of the canonical arm's if there is one."""
    retrained = Outputs(cells["canonical"]["test"]) if "canonical" in cells else None
    return Outputs(cells["raw"]["test"]), retrained


def _describe_backbones(
    project: Project, models: dict[str, Named]
) -> tuple[dict[str, int], list[dict[str, Any]]]:
    """Each backbone's count of parameters, and a row for each epoch of its first seed's cells."""
    sizes: dict[str, int] = {}
    curves = []
    for model, named in models.items():
        for arm, seed in named:
            if seed is not None and seed == named[0][1]:
                cell = cell_name(model, arm, seed)
                description = read_description(project / RUNS / cell)
                sizes.setdefault(model, description["parameters"])
                curves += [{"cell": cell, **epoch} for epoch in description["history"]]
    return sizes, curves
