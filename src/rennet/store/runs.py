"""Reading and scoring every cell that the params name."""

from collections import defaultdict
from functools import cache

import numpy as np

from rennet.core.arms import Task
from rennet.core.decomposition import decompose
from rennet.core.evaluation import Probs, score_run, score_zero_shot
from rennet.core.grouping import Grouping
from rennet.core.outputs import Outputs
from rennet.core.prompts import PROTOCOLS
from rennet.core.results import Findings
from rennet.store.cells import cell_name, named_cells, read_description, read_probs
from rennet.store.curation import read_merge_map
from rennet.store.project import LEDGER, MERGE_MAP, RUNS, Project, arm_file


def score_cells(project: Project) -> Findings:
    """One model's probabilities are in memory at a time."""
    arm_table = cache(lambda arm: project.read(arm_file(arm)))
    raw, params = Task.of(arm_table("raw")), project.params.evaluate
    grouping = Grouping.of(raw.classes, read_merge_map(project / MERGE_MAP))
    scene_of = dict(project.read(LEDGER).drop_nulls("scene").select("md5", "scene").iter_rows())
    test_scenes = [scene_of[md5] for md5 in arm_table("raw").filter(fate="test")["md5"]]
    labels, scenes = raw.labels("test"), np.unique(test_scenes, return_inverse=True)[1]
    merged = grouping.canonical_of

    runs, decompositions, curves = {}, {}, []
    sizes: dict[str, int] = {}
    for model, named in named_cells(project.params).items():
        cells: dict[int | None, dict[str, Probs]] = defaultdict(dict)
        for arm, seed in named:
            folder = project / RUNS / cell_name(model, arm, seed)
            cells[seed][arm] = read_probs(folder, arm_table(arm))
            if seed is not None:
                about = read_description(folder)
                sizes.setdefault(model, about["parameters"])
                if seed == named[0][1]:
                    curves += [{"cell": folder.name, **epoch} for epoch in about["history"]]
        runs[model] = {seed: score_run(own, raw, merged) for seed, own in cells.items()}
        if pairs := [_on_test(own) for own in cells.values() if "raw" in own]:
            decompositions[model] = decompose(pairs, labels, grouping, scenes, params)
        del cells, pairs

    folders = {
        protocol: project / RUNS / cell_name("zero_shot", protocol) for protocol in PROTOCOLS
    }
    prompted = ((name, read_probs(one, arm_table("raw"))["test"]) for name, one in folders.items())
    zero_shot = score_zero_shot(prompted, raw, merged)
    training = np.bincount(merged[raw.labels("train")], minlength=len(grouping.names)).tolist()
    return Findings(
        runs, sizes, merged[labels], scenes, params, zero_shot, decompositions, curves, training
    )


def _on_test(cells: dict[str, Probs]) -> tuple[Outputs, Outputs | None]:
    retrained = Outputs(cells["canonical"]["test"]) if "canonical" in cells else None
    return Outputs(cells["raw"]["test"]), retrained
