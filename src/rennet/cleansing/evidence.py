"""What the encoders say about some images, and the judgement of their labels that follows.

A model is loaded only if a feature or a prompt is not in the cache.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from rennet.base.arrays import Bools, Floats, Ints
from rennet.cleansing.calibration import true_class_probs
from rennet.cleansing.class_tables import ByRow, OnDemand
from rennet.cleansing.criteria import with_floor
from rennet.cleansing.doubt import score_rows
from rennet.config import Cleanse, Params
from rennet.encoders.encoder import NoTextError
from rennet.encoders.feature_table import EMBED, features_of, read_features
from rennet.encoders.more_features import more_features
from rennet.encoders.prompts import prompts
from rennet.encoders.zero_shot import class_vectors, likeness
from rennet.gain.rescoring import pool
from rennet.images.reading import Source
from rennet.numerics.slicing import on_one_core
from rennet.project.formats import scan_parquet
from rennet.project.paths import MORE_FEATURES, Project

# How many of each image's likeliest true classes are recorded.
LIKELIEST = 5
# The doubt from which a label is probably wrong.
PROBABLY = 0.5


@dataclass(frozen=True)
class Evidence:
    """Each encoder's `features` for the rows of a table, and their zero-shot scores.

    `by_name` is (rows, names): each image's similarity to each of the raw labels in `names`. It is
    0 if the encoder has no text side.
    """

    features: Mapping[str, Floats]
    names: list[str]
    by_name: ByRow

    def rows(self, rows: Ints | Bools) -> "Evidence":
        features = {name: encoded[rows] for name, encoded in self.features.items()}
        numbers = np.arange(len(next(iter(self.features.values()))))[rows]
        return Evidence(features, self.names, OnDemand(lambda some: self.by_name[numbers[some]]))

    def columns(self, labels: Iterable[str]) -> Ints:
        """Return the column of `by_name` for each of these raw labels."""
        column_of = {name: column for column, name in enumerate(self.names)}
        return np.array([column_of[label] for label in labels])

    def by_class(self, images: pl.DataFrame) -> ByRow:
        """Return each row's best score for the names of each `target` of `images`, as sorted."""
        pairs = images.select("label", pl.col("target").rank("dense") - 1).unique().sort(pl.all())
        columns = self.columns(pairs["label"])
        class_of = pairs["target"].to_numpy().astype(np.int64)
        return OnDemand(lambda rows: pool(self.by_name[rows][:, columns], class_of, np.maximum))


def stored_evidence(project: Project, images: pl.DataFrame) -> Evidence:
    """Look up the evidence on `images`, which are kept images with an `md5` and a `label`."""
    params, md5s = project.params, images["md5"]
    more = {}
    if params.cleanses:
        # Review may ask after the params have changed, so an encoder may not be stored yet.
        with scan_parquet(project / MORE_FEATURES) as table:
            stored = set(table.collect_schema()).intersection(params.cleanse.probes)
        more = {name: read_features(project, md5s, [name]) for name in stored}
    return _evidence(images, read_features(project, md5s), more, params)


def computed_evidence(
    images: pl.DataFrame, features: Floats, sources: Mapping[str, Source], params: Params
) -> Evidence:
    """Compute the evidence on `images`, given their `embed` features and their files by MD5."""
    cleanse = params.cleanse
    table, _ = more_features(images["md5"], sources, cleanse.probes, cleanse.image_size)
    more = {
        name: features_of(table.select("md5", features=table[name]), images["md5"])
        for name in cleanse.probes
        if name != EMBED
    }
    return _evidence(images, features, more, params)


def _evidence(
    images: pl.DataFrame, features: Floats, more: Mapping[str, Floats], params: Params
) -> Evidence:
    at_hand = {EMBED: features, **more}
    encoded = {name: at_hand[name] for name in params.cleanse.probes if name in at_hand}
    names = images["label"].unique().sort().to_list()
    ensemble = {"ensemble": prompts(names, names, "{name}")["ensemble"]}
    try:
        vectors = class_vectors(ensemble, params.embed)["ensemble"]
    except NoTextError:
        vectors = np.zeros((len(names), features.shape[1]), np.float32)
    by_name = OnDemand(lambda rows: likeness(features[rows], vectors))
    return Evidence(encoded or {EMBED: features}, names, by_name)


@dataclass(frozen=True)
class Judged:
    """The judgement of each row's label.

    `doubt` is the probability that the `target` is wrong, and `suggested` names the class that the
    picture alone points to. `likeliest` is (rows, few): the likeliest true classes, best first,
    given both the picture and its label, as places in `classes`. `posterior` has their
    probabilities. `keep` is the default rule's decision, before val has its say. The labels were
    not `learnt` if the probes did no better than chance: a low doubt then vouches for nothing.
    """

    doubt: Floats
    suggested: pl.Series
    classes: list[str]
    likeliest: Ints
    posterior: Floats
    keep: Bools
    learnt: bool = True


@on_one_core
def judge_labels(
    images: pl.DataFrame, evidence: Evidence, fitted: Bools, params: Cleanse
) -> Judged:
    """Judge every row's label, with probes and a noise model that see only the rows `fitted`.

    `images` has `md5`, `label`, `target`, `scene` and `trusted`. A fitted row is judged with its
    scene left out. A class with no fitted row can't be judged: its labels get the doubt of an
    average label, and are kept. With fewer than two fitted scenes or classes, nothing is doubted.
    """
    known = images.filter(fitted)["target"].unique().sort()
    classes = pl.concat([known, images["target"].sort()]).unique(maintain_order=True)
    targets = images["target"].replace_strict(classes, range(len(classes))).to_numpy()
    scenes = images["scene"].rank("dense").to_numpy().astype(np.int64)
    few = max(1, min(LIKELIEST, len(known)))
    likeliest = (targets[:, None] + np.arange(few)) % len(classes)
    posterior = np.tile(np.eye(1, few), (len(images), 1))
    doubt, suggested, seen = np.zeros(len(images)), targets.copy(), targets < len(known)
    learnt = False
    if len(known) > 1 and len(np.unique(scenes[fitted])) > 1:
        hints = [evidence.by_class(images.filter(fitted))]
        features = list(evidence.features.values())
        for scores in score_rows(features, hints, targets, len(known), scenes, fitted):
            rows, learnt = scores.rows, scores.learnt
            doubt[rows], suggested[rows] = scores.doubt, scores.together.argmax(axis=1)
            likeliest[rows], posterior[rows] = _likeliest(
                scores.together, scores.doubt, targets[rows], few
            )
    keep = (doubt < max(PROBABLY, min(params.least_doubts))) | images["trusted"].to_numpy() | ~seen
    keep[fitted] = with_floor(keep[fitted], doubt[fitted], targets[fitted], params.floor)
    names = classes.to_list()
    return Judged(doubt, classes.gather(suggested), names, likeliest, posterior, keep, learnt)


def _likeliest(probs: Floats, doubt: Floats, targets: Ints, few: int) -> tuple[Ints, Floats]:
    """Return each row's `few` likeliest true classes, and their probabilities."""
    own = targets.clip(0, probs.shape[1])  # One more column stands for a class that wasn't fitted.
    posterior = true_class_probs(np.pad(probs, ((0, 0), (0, 1))), own, doubt)
    left, rows, best = posterior.copy(), np.arange(len(own)), np.empty((len(own), few), np.int64)
    left[own < probs.shape[1], -1] = -1
    for place in range(few):  # With many classes, this is much quicker than a sort.
        best[:, place] = left.argmax(axis=1)
        left[rows, best[:, place]] = -1
    classes = np.where(best == own[:, None], targets[:, None], best)
    return classes, np.take_along_axis(posterior, best, axis=1)
