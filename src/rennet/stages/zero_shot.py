"""Classify by the likeness of each image to prompts made from the labels, with no training."""

import polars as pl
from scipy.special import softmax

from rennet.encoders.feature_table import describe_encoder, features_of
from rennet.encoders.prompts import LOGIT_SCALE, prompts
from rennet.encoders.zero_shot import class_vectors, likeness
from rennet.merges.tables import read_merge_map
from rennet.project.paths import FEATURES, MERGE_MAP, RUNS, Project, arm_file
from rennet.split.arms import Task
from rennet.training.cells import cell_name, write_cell


def run(project: Project) -> None:
    table = project.read(arm_file("raw"))
    task = Task.of(table)
    features = features_of(project.read(FEATURES), table["md5"])
    names = read_merge_map(project / MERGE_MAP)
    cleaned = pl.Series(task.classes).replace_strict(names["raw"], names["cleaned"]).to_list()
    texts = prompts(task.classes, cleaned, project.params.zero_shot.domain_template)
    for protocol, vectors in class_vectors(texts, project.params.embed).items():
        weight = LOGIT_SCALE * vectors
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
            probs={
                f: softmax(likeness(features[task.rows[f]], weight), axis=1)
                for f in ("val", "test")
            },
        )
