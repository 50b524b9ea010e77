"""Running the cleansing classifiers over a training set, and choosing what to keep."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from rennet.base.arrays import Floats
from rennet.cleansing.held_out import held_out_probs
from rennet.cleansing.quick_recognisers import QuickRecognisers
from rennet.cleansing.selection import Assessed, Choice, Training, assess, choose
from rennet.config import Params
from rennet.encoders.frozen import frozen_features
from rennet.encoders.prompts import prompts
from rennet.encoders.zero_shot import class_vectors, likeness
from rennet.images.reading import File
from rennet.split.arms import Task


@dataclass(frozen=True)
class Cleansed:
    training: Training
    assessed: Assessed
    choice: Choice


def cleanse(
    images: pl.DataFrame, features: Floats, sources: Mapping[str, File], params: Params
) -> Cleansed:
    """`images` are the train and val rows of the canonical arm, each with its `scene`.

    `features` are the `embed` stage's for those rows, and `sources` has the files by MD5.
    """
    task, own = Task.of(images), params.cleanse
    training = Training.of(images.filter(fate="train"), own)
    md5s, clip = training.table["md5"].to_list(), features[task.rows["train"]]
    distinct, row_of = np.unique(md5s, return_inverse=True)
    files = {md5: sources[md5] for md5 in distinct.tolist()}
    encoded = {
        name: clip if name == "embed" else frozen_features(name, files, own.image_size)[row_of]
        for name in own.probes
    }
    fine_tuned = {
        name: held_out_probs(
            md5s, sources, training.raw.targets, training.folds, name, own.seed, params.train
        )
        for name in own.fine_tuned
    }
    names = training.raw.classes
    texts = {"ensemble": prompts(names, names, "{name}")["ensemble"]}
    by_name = likeness(clip, class_vectors(texts, params.embed)["ensemble"])
    found = assess(training, encoded, by_name, fine_tuned)

    val_scenes = np.unique(images.filter(fate="val")["scene"].to_numpy(), return_inverse=True)[1]
    judges = QuickRecognisers(features, task, ("val",))
    return Cleansed(training, found, choose(found, training, judges, val_scenes, own))
