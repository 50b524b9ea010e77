"""A ridge probe and a nearest-neighbour classifier, to evaluate a training subset quickly."""

import numpy as np

from rennet.base.arrays import Bools, Floats, Ints
from rennet.cleansing.least_squares import balance_scores, compact, ridge_penalty, sum_by
from rennet.numerics.neighbours import nearest, unit
from rennet.numerics.slicing import on_one_core
from rennet.numerics.whitening import Whitening
from rennet.split.arms import Task

RIDGES = (0.03, 0.3, 3.0)
# The neighbours found for each image. One is nearly always left even if 80% of images are removed.
NEIGHBOURS = 32


class QuickRecognisers:
    """Train on a subset of the training images, and say which held-out images come out right.

    The probe is robust to many wrong labels, while the nearest neighbour repeats every one. A
    fine-tuned network lies between the two. `fates` names the splits to predict, and starts with
    val; no other split is seen. `keep` has a flag for each training image.
    """

    @on_one_core
    def __init__(self, features: Floats, task: Task, fates: tuple[str, ...]) -> None:
        features = compact(features, task.rows["train"])
        self._train, self._targets = features[task.rows["train"]], task.labels("train")
        self._classes = len(task.classes)
        self._held_out = {fate: (features[task.rows[fate]], task.labels(fate)) for fate in fates}
        self._neighbours: dict[str, Ints] = {
            fate: nearest(unit(rows), unit(self._train), NEIGHBOURS)
            for fate, (rows, _) in self._held_out.items()
        }

    @on_one_core
    def probe(self, keep: Bools) -> dict[str, Bools]:
        """Return which images a ridge probe gets right, with the ridge that does best on val."""
        kept, targets = self._train[keep], self._targets[keep]
        whitening, sizes = Whitening.fit(kept), np.bincount(targets, minlength=self._classes)
        means = sum_by(kept, targets, self._classes) / sizes.clip(1)[:, None]

        def right(fate: str, strength: float) -> Bools:
            rows, answers = self._held_out[fate]
            ridge = ridge_penalty(kept, strength)
            class_sums = whitening.apply(means, ridge).T * sizes
            weight = balance_scores(class_sums, sizes.astype(np.float32))
            scores = np.where(sizes > 0, whitening.apply(rows, ridge) @ weight, -np.inf)
            return np.asarray(scores.argmax(axis=1) == answers)

        best = max(RIDGES, key=lambda strength: right("val", strength).sum())
        return {fate: right(fate, best) for fate in self._held_out}

    def neighbour(self, keep: Bools) -> dict[str, Bools]:
        """Return which images have the label of their nearest kept training image."""
        return {
            fate: self._targets[near[np.arange(len(near)), keep[near].argmax(axis=1)]]
            == self._held_out[fate][1]
            for fate, near in self._neighbours.items()
        }
