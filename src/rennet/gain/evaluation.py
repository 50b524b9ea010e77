"""Every recogniser's accuracies, from its saved probabilities."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from rennet.base.arrays import Bools, Floats, Ints
from rennet.config import CLEANSING_ARMS
from rennet.encoders.prompts import PROTOCOLS
from rennet.gain.decomposition import GAINS
from rennet.gain.outputs import Outputs
from rennet.gain.rescoring import Accuracy, pool, rank_of, rank_spaces
from rennet.split.arms import Task

# A cell's probabilities, for "val" and "test".
Probs = Mapping[str, Floats]

# The further arms, which train on canonical labels.
CONTROLS = ("balanced", "capped", *CLEANSING_ARMS)


@dataclass(frozen=True)
class Scored:
    """One seed of one model: its `accuracies`, and which test images it gets `right`.

    Both are by label space, and then by control arm. What needs a missing cell is left out.
    """

    accuracies: dict[str, dict[str, float]]
    right: dict[str, Bools]


def score_run(cells: Mapping[str, Probs], raw: Task, canonical_of: Ints) -> Scored:
    """`cells` are by arm. Control arms train on canonical labels, and are scored on them."""

    def ranks(fate: str) -> dict[str, Ints]:
        labels = raw.labels(fate)
        first, second = (
            Outputs(cells[a][fate]) if a in cells else None for a in ("raw", "canonical")
        )
        controls = {
            a: rank_of(cells[a][fate], canonical_of[labels]) for a in CONTROLS if a in cells
        }
        return rank_spaces(first, second, labels, canonical_of) | controls

    val, test, labels = ranks("val"), ranks("test"), raw.labels("test")
    accuracies = {
        space: asdict(Accuracy.of(test[space], labels if space == "raw" else canonical_of[labels]))
        | {"val_top1": float(np.mean(val[space] == 0))}
        for space in test
    }
    return Scored(accuracies, {space: rank == 0 for space, rank in test.items()})


def summarise(runs: Mapping[int | None, Scored]) -> dict[str, Any]:
    """Each accuracy as a mean over the seeds that have it, and the main gains."""
    summary: dict[str, Any] = {}
    for space in dict.fromkeys(space for run in runs.values() for space in run.accuracies):
        each = [run.accuracies[space] for run in runs.values() if space in run.accuracies]
        summary[space] = {key: float(np.mean([one[key] for one in each])) for key in each[0]}
    gains = {gain: GAINS[gain] for gain in ("definitional", "residual")}
    for gain, (before, after) in (gains | {"cleansing": ("retrained", "cleansed")}).items():
        if before in summary and after in summary:
            summary[gain] = summary[after]["top1"] - summary[before]["top1"]
    return summary


def score_zero_shot(
    read: Callable[[str], Floats], raw: Task, canonical_of: Ints
) -> dict[str, dict[str, float]]:
    """Test accuracy by protocol, beside that of guessing. `read` gives one's test probabilities."""
    labels = raw.labels("test")
    scores = {name: Accuracy.of(rank_of(read(name), labels), labels) for name in PROTOCOLS}
    truth, likest = canonical_of[labels], pool(read("ensemble"), canonical_of, np.maximum)
    scores["canonical"] = Accuracy.of(rank_of(likest, truth), truth)
    chance = 1 / len(raw.classes)
    scores["uniform_random"] = Accuracy(chance, min(1.0, 5 * chance), chance)
    return {name: asdict(score) for name, score in scores.items()}


def recall_by_tertile(right: Floats, labels: Ints, training: Sequence[int]) -> list[float | None]:
    """Macro recall of the rarest, middle and commonest third of the tested classes.

    `right` is how often each image is got right. `training[c]` counts the images that train `c`.
    """
    tested = sorted(set(labels.tolist()), key=lambda c: (training[c], c))
    recalls = np.array([right[labels == c].mean() for c in tested])
    return [float(third.mean()) if len(third) else None for third in np.array_split(recalls, 3)]
