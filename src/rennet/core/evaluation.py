"""One recogniser's figures in each label space, from its saved probabilities."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from rennet.base.arrays import Floats
from rennet.core.arms import Task
from rennet.core.rescoring import Accuracy, accuracy, argmax_mapped, rescored

# A fate's probabilities, for "val" and "test".
Probs = Mapping[str, Floats]


def score_run(probs: Mapping[str, Probs], raw: Task, canonical: Task) -> dict[str, Any]:
    """Score one seed's cells, given by arm. A figure that needs a missing arm is left out."""
    canonical_of = np.zeros(len(raw.classes), dtype=np.int64)
    canonical_of[raw.targets] = canonical.targets

    def spaces(fate: str) -> dict[str, Accuracy]:
        labels = raw.targets[raw.rows[fate]]
        found = {}
        if "raw" in probs:
            found["raw"] = accuracy(probs["raw"][fate], labels)
            found["argmax_mapped"] = argmax_mapped(probs["raw"][fate], labels, canonical_of)
            found["rescored"] = rescored(probs["raw"][fate], labels, canonical_of)
        if "canonical" in probs:
            found["retrained"] = accuracy(probs["canonical"][fate], canonical_of[labels])
        return found

    val, test = spaces("val"), spaces("test")
    scores: dict[str, Any] = {
        space: asdict(test[space]) | {"val_top1": val[space].top1} for space in test
    }
    for gain, after, before in (
        ("definitional", "rescored", "raw"),
        ("residual", "retrained", "rescored"),
    ):
        if after in test and before in test:
            scores[gain] = test[after].top1 - test[before].top1
    return scores


def mean_over_seeds(runs: Sequence[Any]) -> Any:
    """The mean of each figure of `score_run`, in the same shape."""
    if isinstance(runs[0], dict):
        return {key: mean_over_seeds([run[key] for run in runs]) for key in runs[0]}
    return float(np.mean(runs))
