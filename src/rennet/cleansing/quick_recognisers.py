"""Two quick recognisers, to judge a choice of training images by."""

import numpy as np

from rennet.base.arrays import Bools, Floats, Ints
from rennet.cleansing.least_squares import Whitener, compact, evened, sum_by
from rennet.numerics.neighbours import nearest, unit
from rennet.numerics.slicing import on_one_core
from rennet.split.arms import Task

RIDGES = (0.03, 0.3, 3.0)
# Even with four in five images removed, one of this many is nearly always left.
NEIGHBOURS = 32


class QuickRecognisers:
    """A probe shrugs off many wrong labels, and the nearest neighbour repeats every one.

    A fine-tuned network lies between the two. Both see only the `fates` that they are made for, the
    first of which is val. `keep` is always a flag for each training image.
    """

    @on_one_core
    def __init__(self, features: Floats, task: Task, fates: tuple[str, ...]) -> None:
        features = compact(features, task.rows["train"])
        self._train, self._targets = features[task.rows["train"]], task.labels("train")
        self._classes = len(task.classes)
        self._asked = {fate: (features[task.rows[fate]], task.labels(fate)) for fate in fates}
        self._near: dict[str, Ints] = {
            fate: nearest(unit(rows), unit(self._train), NEIGHBOURS)
            for fate, (rows, _) in self._asked.items()
        }

    @on_one_core
    def probe(self, keep: Bools) -> dict[str, Bools]:
        """Which images a least-squares probe gets right, with the ridge that does best on val."""
        kept, targets = self._train[keep], self._targets[keep]
        whiten, sizes = Whitener.of(kept), np.bincount(targets, minlength=self._classes)
        means = sum_by(kept, targets, self._classes) / sizes.clip(1)[:, None]

        def right(fate: str, ridge: float) -> Bools:
            rows, answers = self._asked[fate]
            weight = evened(whiten(means, ridge).T * sizes, sizes.astype(np.float32))
            scores = np.where(sizes > 0, whiten(rows, ridge) @ weight, -np.inf)
            return np.asarray(scores.argmax(axis=1) == answers)

        best = max(RIDGES, key=lambda ridge: right("val", ridge).sum())
        return {fate: right(fate, best) for fate in self._asked}

    def neighbour(self, keep: Bools) -> dict[str, Bools]:
        return {
            fate: self._targets[near[np.arange(len(near)), keep[near].argmax(axis=1)]]
            == self._asked[fate][1]
            for fate, near in self._near.items()
        }
