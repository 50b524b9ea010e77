"""A nearest class mean classifier, by cosine in the space that whitens the classes' own spread.

It is regularised linear discriminant analysis, with each class's direction scaled to unit length.
It has a closed form, and with few images in a class it makes fewer mistakes than logistic
regression. It takes no account of how common a class is.
"""

import numpy as np
from scipy.linalg import solve

from rennet.base.arrays import Floats
from rennet.numerics.class_spread import ClassSpread
from rennet.numerics.logistic import ABSENT_CLASS_BIAS, Linear
from rennet.numerics.slicing import on_one_core


@on_one_core
def discriminant(spread: ClassSpread, emphasis: Floats, ridge: float) -> Linear:
    """The classifier for features that are multiplied by `emphasis` once standardized.

    `ridge` is in units of a feature's mean variance within a class. The logits have no meaningful
    scale, and `c` is 0.
    """
    centre = spread.means.mean(axis=0)
    directions = (spread.means - centre) * emphasis
    within = spread.within * np.outer(emphasis, emphasis)
    # With one image in each class there is no spread, and any ridge gives the same classifier.
    within[np.diag_indices_from(within)] += ridge * max(float(within.diagonal().mean()), 1e-6)
    solved = solve(within, directions.T, assume_a="pos").T
    solved /= np.sqrt(np.einsum("ij,ij->i", solved, directions).clip(1e-12))[:, None]
    weight = np.zeros((spread.classes, len(spread.mean)), np.float32)
    bias = np.full(spread.classes, ABSENT_CLASS_BIAS, np.float32)
    weight[spread.present] = solved * emphasis
    bias[spread.present] = -weight[spread.present] @ centre
    return Linear(0.0, spread.mean, spread.scale, weight, bias)
