"""Score each training image out of fold, and estimate the chance that its label is wrong.

That chance is the image's doubt. The images of one scene with one label count as one example, with
their mean features: a scene is labelled rightly or wrongly as a whole, and a burst of thirty frames
should not get thirty votes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rennet.base.arrays import Bools, Floats, Ints
from rennet.base.progress import track
from rennet.cleansing.class_tables import ByRow, OnDemand, blocks, held_if_small
from rennet.cleansing.correcting_probes import Probes
from rennet.cleansing.least_squares import compact
from rennet.numerics.sums import sum_by


@dataclass(frozen=True)
class Scores:
    """Class probabilities for the images in `rows`: `by_probe`, and from all evidence `together`.

    `doubt` is the probability that the label is not the true class. The labels were not `learnt`
    if the probes did no better than chance, and then none is doubted.
    """

    rows: Ints
    by_probe: list[Floats]
    together: Floats
    doubt: Floats
    learnt: bool


def draw_folds(scenes: Ints, labels: Ints, count: int, random_keys: Floats) -> Ints:
    """Assign each image to one of `count` folds, stratified by label and keeping scenes whole.

    Scenes are sorted by label and then by `random_keys`, and dealt to the folds in turn.
    """
    _, first, scene_of = np.unique(scenes, return_index=True, return_inverse=True)
    rank = np.argsort(np.lexsort((random_keys[first], labels[first])))
    return np.asarray(rank[scene_of] % count)


def score_folds(
    features: Sequence[Floats],
    hints: Sequence[ByRow],
    labels: Ints,
    classes: int,
    scenes: Ints,
    folds: Ints,
) -> Iterator[Scores]:
    """Score each fold with probes that were trained on the other folds.

    `features` has one array per encoder. `hints` are (images, classes) logits from another source,
    such as zero-shot similarity to the class names. Their weight is fitted like the probes'.
    """
    examples = _Examples(scenes * classes + labels)
    views = [compact(encoded) for encoded in features]
    means = [examples.mean(view) for view in views]
    everything = np.ones(len(examples.first), bool)
    hinted = [examples.standard_mean(hint, classes, everything) for hint in hints]
    # Whether there is noise, and its rate, come from all the examples. Folds that disagreed on them
    # would give doubts that can't be compared.
    probes = Probes(means, hinted, everything, labels[examples.first], classes)
    _, signal, overall = probes.fit()
    del probes
    for fold in track(np.unique(folds), len(np.unique(folds)), "Scoring folds"):
        in_training = folds[examples.first] != fold
        probes = Probes(means, hinted, in_training, labels[examples.first][in_training], classes)
        strays, _, own = probes.fit(signal)
        model, alone = replace(own, rate=overall.rate), probes.each_alone()
        for rows in blocks(np.flatnonzero(folds == fold), classes):
            at = examples.of_row[rows]
            by_image = probes.evidence([view[rows] for view in views], [])
            by_probe = [noise.probs(by_image[[i, -1]]) for i, noise in enumerate(alone)]
            probs = model.noise.probs(
                probes.evidence([mean[at] for mean in means], [hint[at] for hint in hinted])
            )
            doubt = model.doubt(probs, labels[rows], *probes.support(labels[rows]))
            doubt = strays.doubt(doubt, probs, labels[rows])
            yield Scores(rows, by_probe, probs, doubt, signal.learnt)
        del probes  # Free their memory before the next fold allocates more.


def score_rows(
    features: Sequence[Floats],
    hints: Sequence[ByRow],
    labels: Ints,
    classes: int,
    scenes: Ints,
    fitted: Bools,
) -> Iterator[Scores]:
    """Score every row with probes that were trained on the rows `fitted`, less its own example.

    A label from `classes` on has no fitted row, and gets the doubt of an average label.
    """
    examples = _Examples((scenes * (labels.max() + 1) + labels) * 2 + fitted)
    in_training = fitted[examples.first]
    means = [examples.mean(compact(encoded, np.flatnonzero(fitted))) for encoded in features]
    hinted = [examples.standard_mean(hint, classes, in_training) for hint in hints]
    probes = Probes(means, hinted, in_training, labels[examples.first][in_training], classes)
    strays, signal, model = probes.fit()
    place = np.cumsum(in_training) - 1
    for was_fitted in (True, False):
        for rows in blocks(np.flatnonzero(fitted == was_fitted), classes):
            at, own = examples.of_row[rows], labels[rows].clip(0, classes - 1)
            probs = model.noise.probs(
                probes.left_out(place[at])
                if was_fitted
                else probes.evidence([mean[at] for mean in means], [hint[at] for hint in hinted])
            )
            doubt = model.doubt(probs, own, *probes.support(own, place[at] if was_fitted else None))
            doubt = np.where(labels[rows] < classes, strays.doubt(doubt, probs, own), model.rate)
            yield Scores(rows, [], probs, doubt, signal.learnt)


class _Examples:
    """The rows with one key are one example. `first` has each example's first row."""

    def __init__(self, keys: Ints) -> None:
        _, self.first, self.of_row = np.unique(keys, return_index=True, return_inverse=True)
        self._sizes = np.bincount(self.of_row)
        self._sorted = np.argsort(self.of_row, kind="stable")
        self._starts = np.cumsum(self._sizes) - self._sizes

    def mean(self, values: Floats) -> Floats:
        means = sum_by(values, self.of_row, len(self._sizes))
        means /= self._sizes[:, None].astype(np.float32)
        return np.asarray(means, np.float32)

    def standard_mean(self, logits: ByRow, classes: int, fitted: Bools) -> ByRow:
        """Each example's mean `logits`, centred and scaled as suits the examples `fitted`.

        Each class is centred too, since some names match every image better.
        """

        def centred(examples: Ints) -> Floats:
            sizes = self._sizes[examples]
            place = np.repeat(np.arange(len(examples)), sizes)
            nth = np.arange(len(place)) - (np.cumsum(sizes) - sizes)[place]
            sums = sum_by(
                logits[self._sorted[self._starts[examples][place] + nth]], place, len(sizes)
            )
            means = np.asarray(sums / sizes[:, None], np.float32)
            return np.asarray(means - means.mean(axis=1, keepdims=True))

        table = held_if_small(OnDemand(centred), len(fitted), classes)
        moments = np.zeros((2, classes))
        for rows in blocks(np.flatnonzero(fitted), classes):
            block = table[rows].astype(np.float64)
            moments += block.sum(axis=0), np.square(block).sum(axis=0)
        mean, square = moments / fitted.sum()
        spread = max(float((square - mean**2).mean()), 0) ** 0.5 + 1e-9
        return OnDemand(lambda rows: (table[rows] - mean.astype(np.float32)) / spread)
