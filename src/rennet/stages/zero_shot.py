"""Classify each image by its similarity to prompts made from the labels, with no training."""

import polars as pl
from scipy.special import softmax

from rennet.base.progress import note
from rennet.encoders.encoder import NoTextError
from rennet.encoders.feature_table import describe_encoder, features_of
from rennet.encoders.prompts import prompts
from rennet.encoders.zero_shot import likeness, zero_shot_weights
from rennet.merges.tables import read_merge_map
from rennet.project.paths import FEATURES, MERGE_MAP, RUNS, Project, arm_file
from rennet.split.arms import Task
from rennet.training.cells import cell_name, write_cell, write_skipped
from rennet.training.confidence import features_by_fate, fit_confidence


def run(project: Project) -> None:
    table = project.read(arm_file("raw"))
    task = Task.of(table)
    features = features_of(project.read(FEATURES), table["md5"])
    names = read_merge_map(project / MERGE_MAP)
    cleaned = pl.Series(task.classes).replace_strict(names["raw"], names["cleaned"]).to_list()
    texts = prompts(task.classes, cleaned, project.params.zero_shot.domain_template)
    try:
        weights = zero_shot_weights(texts, project.params.embed)
    except NoTextError:
        note(why := f"Zero-shot is skipped, since {project.params.embed.model} can't embed text.")
        for protocol in texts:
            write_skipped(project / RUNS / cell_name("zero_shot", protocol), why)
        return
    for protocol, weight in weights.items():
        probs = {
            fate: softmax(likeness(features[task.rows[fate]], weight), axis=1)
            for fate in ("val", "test")
        }
        write_cell(
            project / RUNS / cell_name("zero_shot", protocol),
            weights={"weight": weight},
            description={
                "model": "zero_shot",
                "classes": task.classes,
                **describe_encoder(project),
                "prompts": texts[protocol],
            },
            arm=table,
            probs=probs,
            confidence=fit_confidence(table, features_by_fate(table, features), probs["val"]),
        )
