"""A nearest class mean classifier, by cosine in the space that whitens the classes' own spread.

It is regularised linear discriminant analysis, with each class's direction scaled to unit length.
It has a closed form, and with few images in a class it makes fewer mistakes than logistic
regression. It takes no account of how common a class is.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve
from scipy.sparse import csr_array

from rennet.base.arrays import Floats, Ints
from rennet.numerics.logistic import ABSENT_CLASS_BIAS, BLOCK, Linear, standardize
from rennet.numerics.slicing import map_slices, on_one_core


@dataclass(frozen=True)
class ClassSpread:
    """The class `means` and the covariance `within` a class, of standardized features.

    `means` has a row for each class that is `present`, of `classes` in all.
    """

    mean: Floats
    scale: Floats
    classes: int
    present: Ints
    means: Floats
    within: Floats

    @staticmethod
    def of(features: Floats, targets: Ints, classes: int) -> "ClassSpread":
        mean, scale, standard = standardize(features)
        present, class_of, counts = np.unique(targets, return_inverse=True, return_counts=True)
        members = (1 / counts[class_of]).astype(np.float32), (class_of, np.arange(len(targets)))
        means = csr_array(members) @ standard

        def scatter(rows: slice) -> Floats:
            residuals = standard[rows] - means[class_of[rows]]
            return np.asarray(residuals.T @ residuals)

        within = np.divide(sum(map_slices(scatter, len(targets), BLOCK)), len(targets))
        return ClassSpread(mean, scale, classes, present, means, within)

    @on_one_core
    def discriminant(self, emphasis: Floats, ridge: float) -> Linear:
        """The classifier for features that are multiplied by `emphasis` once standardized.

        `ridge` is in units of a feature's mean variance within a class. The logits have no
        meaningful scale, and `c` is 0.
        """
        centre = self.means.mean(axis=0)
        directions = (self.means - centre) * emphasis
        within = self.within * np.outer(emphasis, emphasis)
        # With one image in each class there is no spread, and any ridge gives the same classifier.
        within[np.diag_indices_from(within)] += ridge * max(float(within.diagonal().mean()), 1e-6)
        solved = solve(within, directions.T, assume_a="pos").T
        solved /= np.sqrt(np.einsum("ij,ij->i", solved, directions).clip(1e-12))[:, None]
        weight = np.zeros((self.classes, len(self.mean)), np.float32)
        bias = np.full(self.classes, ABSENT_CLASS_BIAS, np.float32)
        weight[self.present] = solved * emphasis
        bias[self.present] = -weight[self.present] @ centre
        return Linear(0.0, self.mean, self.scale, weight, bias)
