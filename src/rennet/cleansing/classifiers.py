"""Running the cleansing classifiers over a training set, and choosing what to keep."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass

import numpy as np
import polars as pl

from rennet.base.arrays import Floats
from rennet.cleansing.held_out import held_out_probs
from rennet.cleansing.quick_recognisers import QuickRecognisers
from rennet.cleansing.selection import Assessed, Choice, Training, assess, choose, cleanse_table
from rennet.cleansing.tables import Outcome
from rennet.config import Params
from rennet.encoders.encoder import frozen_features
from rennet.encoders.zero_shot import likeness_to_names
from rennet.images.reading import File
from rennet.split.arms import Task
from rennet.split.units import number_units


@dataclass(frozen=True)
class Cleansed:
    """The training images, the classifiers' scores for them, and the choice of what to keep."""

    training: Training
    assessed: Assessed
    choice: Choice

    def outcome(self, params: Params) -> Outcome:
        rule, look_alikes = self.choice.rule, self.assessed.look_alikes
        details = {
            "expected_wrong": float(self.assessed.doubt.mean()),
            "rule": asdict(rule) | {"least_doubt": self.choice.least_doubt} if rule else None,
            "val_gain": self.choice.gain,
            "look_alike_pairs": len(look_alikes),
        }
        table = cleanse_table(self.training, self.assessed, self.choice, params.cleanse)
        return Outcome(table, look_alikes, details)


def cleanse(
    images: pl.DataFrame, features: Floats, sources: Mapping[str, File], params: Params
) -> Cleansed:
    """Score the training images with each classifier in the params, and choose which to keep.

    `images` are the train and val rows of the canonical arm, each with its `scene`. `features` are
    the `embed` stage's for those rows, and `sources` has the files by MD5.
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
    by_name = likeness_to_names(clip, training.raw.classes, params.embed)
    assessed = assess(training, encoded, by_name, fine_tuned)

    val = images.filter(fate="val")
    val_scenes = np.unique(val["scene"].to_numpy(), return_inverse=True)[1]
    recognisers = QuickRecognisers(features, task, ("val",))
    choice = choose(assessed, training, recognisers, val_scenes, own, number_units(val))
    return Cleansed(training, assessed, choice)
