"""Projected Newton's method, for a smooth function of a few variables that have bounds.

SciPy's methods that take a Hessian take no bounds, except `trust-constr`, which needs more steps
than L-BFGS-B. On cleansing's noise model, L-BFGS-B needs about four times as many as this.
"""

from collections.abc import Callable

import numpy as np

from rennet.base.arrays import Floats

# A function's value at a point, and a way to get its gradient and Hessian there.
Local = tuple[float, Callable[[], tuple[Floats, Floats]]]

MAX_STEPS = 100
# The function need not be convex, so no step moves a variable further than this.
LONGEST_STEP = 2.0
# A variable that is pushed at a bound this near goes to it. A clipped Newton step could go uphill.
NEAR_BOUND = 1e-3


def minimize_in_box(
    function: Callable[[Floats], Local], start: Floats, low: Floats, high: Floats, tolerance: float
) -> Floats:
    """Find a local minimum between `low` and `high`. Each step has a backtracking line search.

    The last step is the first for which the gradient predicts a decrease under `tolerance`.
    """
    point = start.clip(low, high)
    value, derivatives = function(point)
    for _ in range(MAX_STEPS):
        gradient, hessian = derivatives()
        free = np.where(gradient > 0, point - low, high - point) > NEAR_BOUND
        # Taking the eigenvalues' sizes makes the step go downhill where the function is concave.
        curvatures, axes = np.linalg.eigh(hessian[np.ix_(free, free)])
        step = np.where(gradient > 0, low, high) - point
        step[free] = -axes @ (gradient[free] @ axes / np.abs(curvatures).clip(1e-9))
        step /= max(1, np.abs(step).max() / LONGEST_STEP)
        while True:
            trial = (point + step).clip(low, high)
            if not -gradient @ step > tolerance:
                return np.asarray(trial)
            trial_value, derivatives = function(trial)
            if trial_value < value:
                break
            step /= 3
        point, value = trial, trial_value
    return point
