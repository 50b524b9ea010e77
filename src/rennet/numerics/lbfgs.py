"""L-BFGS from a diagonal estimate of the curvature, which SciPy's can't be given."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rennet.base.arrays import Floats

MEMORY = 10
MOST_STEPS = 500


@dataclass(frozen=True)
class Slope:
    """A function at one point. `curvature` is positive, and near the Hessian's diagonal."""

    value: float
    gradient: Floats
    curvature: Floats


def minimize(function: Callable[[Floats], Slope], point: Floats, tolerance: float) -> Floats:
    """Descend a positive convex function until a step promises under `tolerance` of its value."""
    here = function(point)
    history: deque[tuple[Floats, Floats, float]] = deque(maxlen=MEMORY)
    for _ in range(MOST_STEPS):
        step = -_newton_step(here, history)
        promised = -float(np.vdot(here.gradient, step))
        while promised > tolerance * here.value:
            there = function(point + step)
            gained = here.value - there.value
            if gained >= 1e-4 * promised:
                break
            shrink = max(0.1, promised / (2 * (promised - gained)))  # The parabola's lowest point.
            step, promised = shrink * step, shrink * promised
        else:
            break
        change = there.gradient - here.gradient
        if (bend := float(np.vdot(step, change))) > 0:
            history.append((step, change, bend))
        point, here = point + step, there
    return point


def _newton_step(here: Slope, history: deque[tuple[Floats, Floats, float]]) -> Floats:
    """The two-loop recursion: the gradient, times the inverse Hessian that past steps imply."""
    found, shares = here.gradient.copy(), []
    for step, change, bend in reversed(history):
        shares.append(float(np.vdot(step, found)) / bend)
        found -= shares[-1] * change
    found /= here.curvature
    if history:
        _, change, bend = history[-1]
        found *= bend / float(np.vdot(change, change / here.curvature))
    for (step, change, bend), share in zip(history, reversed(shares), strict=True):
        found += (share - float(np.vdot(change, found)) / bend) * step
    return found
