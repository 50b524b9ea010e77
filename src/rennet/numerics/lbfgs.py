"""L-BFGS, preconditioned at each step by an estimate of the Hessian.

SciPy's L-BFGS-B takes no preconditioner and works in float64. Even with its variables rescaled by
the first estimate, it reaches the same loss 1.2 to 1.7 times more slowly. Four values of C on
10,000 synthetic feature vectors in 1,000 classes took it 9.7 CPU seconds, against 5.9 here.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rennet.base.arrays import Floats

# How many past steps approximate the Hessian, as in SciPy.
MEMORY = 10
MAX_STEPS = 500


@dataclass(frozen=True)
class Objective:
    """The function's value and gradient at one point.

    `curvature` is a positive estimate of the Hessian's diagonal there.
    """

    value: float
    gradient: Floats
    curvature: Floats

    def precondition(self, direction: Floats) -> Floats:
        """Divide a direction by the estimated Hessian. A subclass may have a better estimate."""
        return direction / self.curvature


def minimize(function: Callable[[Floats], Objective], point: Floats, tolerance: float) -> Floats:
    """Minimise a positive convex `function`, starting from `point`.

    Each step has a backtracking (Armijo) line search. It stops when the decrease that the gradient
    predicts for a step is under `tolerance` times the function's value.
    """
    current = function(point)
    history: deque[tuple[Floats, Floats, float]] = deque(maxlen=MEMORY)
    for _ in range(MAX_STEPS):
        step = -_newton_step(current, history)
        predicted = -float(np.vdot(current.gradient, step))
        while predicted > tolerance * current.value:
            trial = function(point + step)
            decrease = current.value - trial.value
            if decrease >= 1e-4 * predicted:
                break
            # Go back to the minimum of the parabola through both points.
            shrink = max(0.1, predicted / (2 * (predicted - decrease)))
            step, predicted = shrink * step, shrink * predicted
        else:
            break
        change = trial.gradient - current.gradient
        if (step_curvature := float(np.vdot(step, change))) > 0:
            history.append((step, change, step_curvature))
        point, current = point + step, trial
    return point


def _newton_step(current: Objective, history: deque[tuple[Floats, Floats, float]]) -> Floats:
    """Multiply the gradient by the estimated inverse Hessian (the two-loop recursion)."""
    direction, alphas = current.gradient.copy(), []
    for step, change, step_curvature in reversed(history):
        alphas.append(float(np.vdot(step, direction)) / step_curvature)
        direction -= alphas[-1] * change
    direction = current.precondition(direction)
    if history:
        _, change, step_curvature = history[-1]
        direction *= step_curvature / float(np.vdot(change, current.precondition(change)))
    for (step, change, step_curvature), alpha in zip(history, reversed(alphas), strict=True):
        direction += (alpha - float(np.vdot(change, direction)) / step_curvature) * step
    return direction
