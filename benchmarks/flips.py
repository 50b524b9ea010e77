"""Plant wrong labels in a project's train and val images, and keep the true ones beside them."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from rennet.archive.snapshot import Snapshot
from rennet.cleansing.classifiers import cleanse
from rennet.cleansing.evidence import computed_evidence
from rennet.encoders.feature_table import features_of
from rennet.project.paths import FEATURES, LEDGER, SNAPSHOT
from rennet.split.arms import Task, removal_arms
from rennet.training.probe import tune_probe

LOOK_ALIKES = 2
# The doubt from which the arm `moved` gives an image its suggested class, and does not drop it.
VERY_SURE = 0.9


@dataclass
class Flipped:
    """`images` has each kept image's `truth`, and the `label` and `target` that it was given."""

    images: pl.DataFrame
    features: np.ndarray
    sources: dict

    def evidence(self, rows, params):
        return computed_evidence(
            self.images.filter(rows), self.features[rows], self.sources, params
        )

    def rows(self, *fates):
        return self.images["fate"].is_in(fates).to_numpy()

    def cleanse(self, params):
        seen = self.rows("train", "val")
        evidence = self.evidence(seen, params)
        return cleanse(
            self.images.filter(seen), self.features[seen], evidence, self.sources, params
        )

    def arms(self, done, params):
        """The tasks `noisy`, `cleansed`, `random_removal` and `moved`."""
        keep, assessed, train = done.choice.keep, done.assessed, np.flatnonzero(self.rows("train"))
        arms = {"noisy": self.images} | removal_arms(self.images, keep, params.cleanse.seed)
        sure = ~keep & (assessed.doubt >= VERY_SURE)
        suggested = np.array(done.training.canonical.classes)[assessed.preferred[sure]].tolist()
        moved = removal_arms(self.images, keep | sure, 0)["cleansed"]
        if sure.any():
            moved = moved.with_columns(moved["target"].clone().scatter(train[sure], suggested))
        return {name: Task.of(arm) for name, arm in (arms | {"moved": moved}).items()}

    def probe_top1(self, task, params):
        """The test accuracy of a plain probe on one encoder, whose C is chosen on the noisy val."""
        plain = params.probe.model_copy(update={"blend": False})
        model, _ = tune_probe(self.features, [self.features.shape[1]], task, plain)
        guesses = model.probs(self.features[task.rows["test"]]).argmax(axis=1)
        return np.mean(guesses == task.labels("test"))


def flipped(project, share, to_look_alikes, seed, ledger=None):
    """Relabel a `share` of the scenes, each to a random other class.

    With `to_look_alikes`, that is one of the two classes whose mean features are nearest.
    """
    ledger = project.read(LEDGER) if ledger is None else ledger
    images = ledger.filter(pl.col("fate") != "dropped").sort("label", "md5")
    features = features_of(project.read(FEATURES), images["md5"])
    names, truth = np.unique(images["label"], return_inverse=True)
    centred = features.astype(np.float32) - features.astype(np.float32).mean(axis=0)
    means = np.array([centred[truth == c].mean(axis=0) for c in range(len(names))])
    means /= np.linalg.norm(means, axis=1, keepdims=True)
    others = np.argsort(-means @ means.T, axis=1)[
        :, 1 : 1 + LOOK_ALIKES if to_look_alikes else None
    ]

    rng = np.random.default_rng(seed)
    scenes = np.unique(images["scene"], return_inverse=True)[1]
    flip = (rng.random(scenes.max() + 1) < share)[scenes] & (images["fate"] != "test").to_numpy()
    choice = rng.integers(others.shape[1], size=scenes.max() + 1)[scenes]
    given = pl.Series(names[np.where(flip, others[truth, choice], truth)].tolist())
    images = images.with_columns(truth="label", label=given, target=given, trusted=False)
    return Flipped(images, features, Snapshot(project / SNAPSHOT).by_md5(images["md5"]))
