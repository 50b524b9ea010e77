"""Classify each image by its similarity to prompts made from the labels, with no training."""

from dataclasses import replace

import polars as pl

from rennet.base.progress import note, track
from rennet.encoders.encoder import NoTextError
from rennet.encoders.feature_table import describe_encoder, read_features
from rennet.encoders.prompts import prompts
from rennet.encoders.zero_shot import class_probs, zero_shot_weights
from rennet.merges.tables import read_merge_map
from rennet.numerics.temperature import temperature_of
from rennet.project.paths import MERGE_MAP, RUNS, Project, arm_file
from rennet.split.arms import Task
from rennet.training.cells import cell_name, write_cell, write_skipped
from rennet.training.confidence import features_by_fate, fit_confidence


def run(project: Project) -> None:
    table = project.read(arm_file("raw"))
    task = Task.of(table)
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
    features, shared = read_features(project, table["md5"]), None
    for protocol, weight in track(weights.items(), len(weights), "Classifying by prompts"):
        probs = {"val": class_probs(features[task.rows["val"]], weight)}
        # The protocols differ only in their temperature, so the class centres are fitted once.
        shared = shared or fit_confidence(table, features_by_fate(table, features), probs["val"])
        probs["test"] = class_probs(features[task.rows["test"]], weight)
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
            confidence=replace(
                shared, temperature=temperature_of(probs["val"], task.labels("val"))
            ),
        )
        del probs
