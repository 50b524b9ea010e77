"""Plant wrong labels in a project's train and val images, and keep the true ones beside them."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from rennet.archive.snapshot import Snapshot
from rennet.cleansing.classifiers import cleanse
from rennet.encoders.feature_table import features_of
from rennet.project.paths import FEATURES, LEDGER, SNAPSHOT

LOOK_ALIKES = 2


@dataclass
class Flipped:
    """`images` has each kept image's `truth`, and the `label` and `target` that it was given."""

    images: pl.DataFrame
    features: np.ndarray
    sources: dict

    def cleanse(self, params):
        seen = (self.images["fate"] != "test").to_numpy()
        return cleanse(self.images.filter(seen), self.features[seen], self.sources, params)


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
