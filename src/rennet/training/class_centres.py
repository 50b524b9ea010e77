"""How far an image is from every class: its cosine distance to the nearest class's centre.

The directions in which classes vary most, such as the background, count for less, as in a
regularised Mahalanobis distance. This told other data sets from a project's own better than nearest
neighbours and the model's logits did, and its size does not grow with the number of images.
"""

from dataclasses import dataclass

import numpy as np

from rennet.base.arrays import Floats, Ints
from rennet.numerics.slicing import on_one_core, stack_slices

# How many principal axes of the variation within classes are damped. A sample of rows finds them.
AXES, MOST_ROWS = 64, 10_000
# This share of all that variance is added to each axis's own. From 0.005 to 0.02 did equally well.
RIDGE = 0.02


@dataclass(frozen=True)
class ClassCentres:
    """Features x are scaled to length 1, and become x - (x @ damping.T) @ damping.

    `centres` has a unit vector in that space for each class with training images.
    """

    damping: Floats
    centres: Floats

    @staticmethod
    @on_one_core
    def fit(features: Floats, targets: Ints) -> "ClassCentres":
        present, class_of = np.unique(targets, return_inverse=True)
        means = np.zeros((len(present), features.shape[1]), np.float32)
        for number, target in enumerate(present):
            means[number] = _unit(features[targets == target]).mean(axis=0)
        sample = slice(None, None, 1 + len(targets) // MOST_ROWS)
        damping = _damping(_unit(features[sample]) - means[class_of[sample]])
        return ClassCentres(damping, _unit(means - means @ damping.T @ damping))

    def distances(self, features: Floats) -> Floats:
        """Each image's distance to the nearest centre, from 0 to 2."""
        return stack_slices(lambda rows: self._distances(features[rows]), len(features), MOST_ROWS)

    def _distances(self, features: Floats) -> Floats:
        x = _unit(features)
        cosines = _unit(x - x @ self.damping.T @ self.damping) @ self.centres.T
        return np.asarray(1 - cosines.max(axis=1, initial=-1))


def _damping(residuals: Floats) -> Floats:
    """The strongest axes, by randomised SVD, each scaled so that its projection whitens it."""
    width = residuals.shape[1]
    if not residuals.any():
        return np.zeros((1, width), np.float32)
    basis = np.random.default_rng(0).standard_normal((width, AXES), np.float32)
    for _ in range(4):
        basis = np.linalg.qr(residuals.T @ (residuals @ basis))[0]
    _, strengths, turn = np.linalg.svd(residuals @ basis, full_matrices=False)
    ridge = RIDGE * np.square(residuals).sum()
    kept = np.sqrt(ridge / (np.square(strengths) + ridge))
    return np.asarray(np.sqrt(1 - kept)[:, None] * (turn @ basis.T), np.float32)


def _unit(rows: Floats) -> Floats:
    """`numerics.neighbours.unit` in float32. That module imports Numba, which is slow."""
    rows = rows.astype(np.float32)
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-12))
