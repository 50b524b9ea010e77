"""Score every recogniser in every label space, from the saved probabilities."""

from collections import defaultdict
from functools import cache

import numpy as np

from rennet.core.arms import Task
from rennet.core.decomposition import decompose
from rennet.core.evaluation import Probs, score_run, score_zero_shot, summarise
from rennet.core.grouping import Grouping
from rennet.core.outputs import Outputs
from rennet.core.prompts import PROTOCOLS
from rennet.report.paper_tables import Results, paper_tables
from rennet.store.cells import cell_name, named_cells, read_description, read_probs
from rennet.store.curation import read_merge_map
from rennet.store.formats import write_json
from rennet.store.project import (
    DECOMPOSITION,
    LEDGER,
    MERGE_MAP,
    RESULT_TABLES,
    RUNS,
    Project,
    arm_file,
)
from rennet.store.tables import write_table


def run(project: Project) -> None:
    arm_table = cache(lambda arm: project.read(arm_file(arm)))
    raw, params = Task.of(arm_table("raw")), project.params.evaluate
    grouping = Grouping.of(raw.classes, read_merge_map(project / MERGE_MAP))
    scene_of = dict(project.read(LEDGER).drop_nulls("scene").select("md5", "scene").iter_rows())
    test_scenes = [scene_of[md5] for md5 in arm_table("raw").filter(fate="test")["md5"]]
    labels, scenes = raw.labels("test"), np.unique(test_scenes, return_inverse=True)[1]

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
                curves += [
                    {"cell": folder.name, **e} for e in about["history"] if seed == named[0][1]
                ]
        runs[model] = {
            seed: score_run(own, raw, grouping.canonical_of) for seed, own in cells.items()
        }
        pairs = [
            (
                Outputs(own["raw"]["test"]),
                Outputs(own["canonical"]["test"]) if "canonical" in own else None,
            )
            for own in cells.values()
            if "raw" in own
        ]
        if pairs:
            decompositions[model] = decompose(pairs, labels, grouping, scenes, params)

    prompted = {
        p: read_probs(project / RUNS / cell_name("zero_shot", p), arm_table("raw"))
        for p in PROTOCOLS
    }
    zero_shot = score_zero_shot(prompted, raw, grouping.canonical_of)
    merged = grouping.canonical_of
    training = np.bincount(merged[raw.labels("train")], minlength=len(grouping.names)).tolist()
    results = Results(
        runs, zero_shot, decompositions, sizes, curves, merged[labels], scenes, training, params
    )

    project.write_metrics("evaluation", {model: summarise(own) for model, own in runs.items()})
    write_json(project / DECOMPOSITION, {m: found.to_dict() for m, found in decompositions.items()})
    for name, table in paper_tables(results).items():
        write_table(project / RESULT_TABLES / f"{name}.csv", table)
