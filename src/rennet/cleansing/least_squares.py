"""Parts of a linear probe by ridge regression, whose closed form makes many fits cheap."""

import numpy as np

from rennet.base.arrays import Floats, Ints
from rennet.numerics.slicing import stack_slices
from rennet.numerics.whitening import Whitening

# How many principal components are kept. A fit's cost grows with the square of this number.
DIRECTIONS = 256


def compact(features: Floats, fitted_on: Ints | slice = slice(None)) -> Floats:
    """Reduce features to their top principal components, as float32 with a mean square of 1.

    The components are fitted to the rows `fitted_on`, and all get the same scale.
    """
    fitted = features[fitted_on]
    pca = Whitening.fit(fitted, divisor=len(fitted))
    scale = max(float(pca.eigenvalues[-DIRECTIONS:].mean()), 1e-12) ** 0.5
    axes = pca.axes[:, -DIRECTIONS:] / scale
    return stack_slices(
        lambda rows: np.asarray((features[rows] - pca.mean) @ axes, np.float32), len(features), 4096
    )


def ridge_penalty(training_rows: Floats, strength: float = 0.5) -> float:
    """Return the ridge for a `Whitening` of `compact` features.

    With rows z whitened by it and targets Q, the ridge regression's scores are z @ (zᵀQ). The
    whitening does not depend on the labels, so new labels cost only that product.

    `strength` is in units of the average component's variance. The ridge is larger than that
    where there are fewer rows than components.
    """
    return strength * int(max(training_rows.shape))


def balance_scores(scores: Floats, class_sizes: Floats | Ints) -> Floats:
    """Divide each class's scores by the square root of its size.

    Least squares scores a class in proportion to its size, so small classes would never win.
    """
    return np.asarray(scores / np.sqrt(class_sizes + 1), np.float32)
