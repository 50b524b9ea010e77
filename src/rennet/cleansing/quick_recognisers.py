"""A ridge probe and a nearest-neighbour classifier, to evaluate a training subset quickly."""

import numpy as np
from scipy.linalg import solve

from rennet.base.arrays import Bools, Floats, Ints
from rennet.cleansing.least_squares import balance_scores, compact, ridge_penalty
from rennet.numerics.neighbours import nearest, unit
from rennet.numerics.slicing import map_slices, on_one_core, stack_slices
from rennet.numerics.sums import sum_by
from rennet.split.arms import Task

RIDGES = (0.03, 0.3, 3.0)
# The neighbours found for each image. One is nearly always left even if 80% of images are removed.
NEIGHBOURS = 32
BLOCK = 2048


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
        del features
        directions = stack_slices(lambda rows: unit(self._train[rows]), len(self._train), BLOCK)
        self._neighbours: dict[str, Ints] = {
            fate: nearest(unit(rows), directions, NEIGHBOURS)
            for fate, (rows, _) in self._held_out.items()
        }
        self._of_all = self._moments(np.arange(len(self._train)))

    def _moments(self, rows: Ints) -> Floats:
        """These training rows' scatter matrix about 0, and below it their sum in each class."""

        def of_block(block: slice) -> Floats:
            some, targets = self._train[rows[block]], self._targets[rows[block]]
            return np.vstack([some.T @ some, sum_by(some, targets, self._classes)])

        width = self._train.shape[1]
        return sum(map_slices(of_block, len(rows), BLOCK), np.zeros((width + self._classes, width)))

    @on_one_core
    def probe(self, keep: Bools) -> dict[str, Bools]:
        """Return which images a ridge probe gets right, with the ridge that does best on val."""
        moments = (
            self._of_all - self._moments(np.flatnonzero(~keep))
            if keep.mean() > 0.5
            else self._moments(np.flatnonzero(keep))
        )
        sizes = np.bincount(self._targets[keep], minlength=self._classes)
        scatter, sums = np.split(moments, [width := moments.shape[1]])
        mean = sums.sum(axis=0) / sizes.sum()
        scatter, sums = scatter - sizes.sum() * np.outer(mean, mean), sums - np.outer(sizes, mean)

        def fit(strength: float) -> tuple[Floats, Floats]:
            ridge = ridge_penalty(self._train[: sizes.sum()], strength)
            solved = solve(scatter + ridge * np.eye(width), sums.T, assume_a="pos")
            weight = balance_scores(solved, sizes)
            return weight, np.where(sizes > 0, -mean @ weight, -np.inf).astype(np.float32)

        def right(fate: str, weight: Floats, bias: Floats) -> Bools:
            rows, answers = self._held_out[fate]
            best = stack_slices(lambda r: (rows[r] @ weight + bias).argmax(1), len(rows), BLOCK)
            return np.asarray(best == answers)

        tried = ((right("val", *model), model) for model in map(fit, RIDGES))
        on_val, model = max(tried, key=lambda one: one[0].sum())
        return {fate: on_val if fate == "val" else right(fate, *model) for fate in self._held_out}

    def neighbour(self, keep: Bools) -> dict[str, Bools]:
        """Return which images have the label of their nearest kept training image."""
        return {
            fate: self._targets[near[np.arange(len(near)), keep[near].argmax(axis=1)]]
            == self._held_out[fate][1]
            for fate, near in self._neighbours.items()
        }
