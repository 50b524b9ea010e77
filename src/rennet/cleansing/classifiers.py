"""Running the cleansing classifiers over a training set, and choosing what to keep."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass

import numpy as np
import polars as pl

from rennet.base.arrays import Floats
from rennet.cleansing.class_tables import OnDemand
from rennet.cleansing.evidence import Evidence, judge_labels
from rennet.cleansing.quick_recognisers import QuickRecognisers
from rennet.cleansing.selection import Assessed, Choice, Training, assess, choose, cleanse_table
from rennet.cleansing.tables import Outcome
from rennet.config import Params
from rennet.images.reading import File
from rennet.split.arms import Task
from rennet.split.units import number_units


@dataclass(frozen=True)
class Cleansed:
    """The training images, their scores, the choice of what to keep, and val's doubts.

    `wrong` is the calibrated probability that each training label is wrong. The labels were not
    `learnt` if the probes did no better than chance.
    """

    training: Training
    assessed: Assessed
    choice: Choice
    val: pl.DataFrame
    learnt: bool
    wrong: Floats

    def outcome(self, params: Params) -> Outcome:
        rule, look_alikes = self.choice.rule, self.assessed.look_alikes
        # A label that the user has decided is taken to be right.
        doubt = self.wrong * ~self.training.table["trusted"].to_numpy()
        details = {
            "expected_wrong": float(doubt.mean()),
            "wrong_in_train": float(doubt.sum()),
            "wrong_in_kept": float(doubt[self.choice.keep].sum()),
            "val_images": len(self.val),
            "wrong_in_val": float(self.val.filter(~pl.col("trusted"))["doubt"].to_numpy().sum()),
            "learnt": self.learnt,
            "vetoed": rule is None,
            "rule": asdict(rule) | {"least_doubt": self.choice.least_doubt} if rule else None,
            "val_gain": self.choice.gain,
            "look_alike_pairs": len(look_alikes),
        }
        table = cleanse_table(self.training, self.assessed, self.choice, params.cleanse)
        return Outcome(table, self.val.drop("trusted"), look_alikes, details)


def cleanse(
    images: pl.DataFrame,
    features: Floats,
    evidence: Evidence,
    sources: Mapping[str, File],
    params: Params,
) -> Cleansed:
    """Score the training images with each classifier in the params, and choose which to keep.

    `images` are the train and val rows of the canonical arm, each with its `scene`. `features` are
    the `embed` stage's for those rows, and `sources` has the files by MD5.
    """
    task, own, in_train = Task.of(images), params.cleanse, (images["fate"] == "train").to_numpy()
    training = Training.of(images.filter(in_train), own)
    rows, columns = np.flatnonzero(in_train), evidence.columns(training.raw.classes)
    assessed = assess(
        training,
        {name: evidence.features[name][rows] for name in own.probes},
        OnDemand(lambda some: evidence.by_name[rows[some]][:, columns]),
        {name: _fine_tuned(name, training, sources, params) for name in own.fine_tuned},
    )

    val = images.filter(~in_train)
    val_scenes = np.unique(val["scene"].to_numpy(), return_inverse=True)[1]
    recognisers = QuickRecognisers(features, task, ("val",))
    choice = choose(assessed, training, recognisers, val_scenes, own, number_units(val))
    judged = judge_labels(images, evidence, in_train, own)
    doubts = images.select("path", "md5", "label", "trusted", canonical="target").with_columns(
        doubt=judged.doubt, preferred=judged.suggested
    )
    # Fine-tuned classifiers alone rank the labels, but their doubt is not calibrated: a weak one
    # doubts most right labels. So the number of wrong ones is then estimated as val's is.
    wrong = assessed.doubt if own.probes else judged.doubt[in_train]
    return Cleansed(training, assessed, choice, doubts.filter(~in_train), judged.learnt, wrong)


def _fine_tuned(
    backbone: str, training: Training, sources: Mapping[str, File], params: Params
) -> Floats:
    from rennet.cleansing.held_out import held_out_probs  # torch takes seconds to import.

    md5s, targets, seed = training.table["md5"].to_list(), training.raw.targets, params.cleanse.seed
    return held_out_probs(md5s, sources, targets, training.folds, backbone, seed, params.train)
