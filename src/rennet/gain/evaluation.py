"""Compute each model's accuracies from its saved probabilities."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from rennet.base.arrays import Bools, Floats, Ints
from rennet.config import CLEANSING_ARMS
from rennet.encoders.prompts import PROTOCOLS
from rennet.gain.decomposition import GAINS
from rennet.gain.outputs import Outputs, Values
from rennet.gain.rescoring import Accuracy, pool, rank_of, rank_spaces, ranks_in
from rennet.split.arms import Task
from rennet.split.scrape import BASELINES

# The probabilities of one cell (a model, trained on one arm with one seed), for "val" and "test".
Probs = Mapping[str, Values]

# The arms other than raw and canonical. All of them train on canonical labels.
CONTROLS = ("balanced", "capped", *CLEANSING_ARMS)
# The probe on the scrape as it came, with none of `probe.more_encoders`.
ONE_ENCODER = "one_encoder"
# What leads up to the raw arm's probe, in order.
BEFORE_RAW = (ONE_ENCODER, *BASELINES)
# The label spaces whose classes are the raw labels. The others have the canonical ones.
RAW_SPACES = ("raw", *BEFORE_RAW)


@dataclass(frozen=True)
class Scored:
    """The `accuracies` of one model with one seed, and which test images it gets `right`.

    `predicted` has the number of the class that it gives each, and `sure` that class's probability,
    where those are known. The keys of all four are the label spaces, the control arms and the
    baselines. A key is left out if its cell was not trained.
    """

    accuracies: dict[str, dict[str, float]]
    right: dict[str, Bools]
    predicted: dict[str, Ints] = field(default_factory=dict)
    sure: dict[str, Floats] = field(default_factory=dict)


def score_run(cells: Mapping[str, Probs], raw: Task, canonical_of: Ints) -> Scored:
    """Score one seed's `cells`, keyed by arm. Control arms are scored on canonical labels."""

    def labels_in(space: str, fate: str) -> Ints:
        return raw.labels(fate) if space in RAW_SPACES else canonical_of[raw.labels(fate)]

    def ranks(fate: str) -> dict[str, Ints]:
        labels = raw.labels(fate)
        raw_model, retrained = (
            Outputs(cells[arm][fate]) if arm in cells else None for arm in ("raw", "canonical")
        )
        others = {
            arm: ranks_in(Outputs(cells[arm][fate]), labels_in(arm, fate))
            for arm in (*CONTROLS, *BEFORE_RAW)
            if arm in cells
        }
        return rank_spaces(raw_model, retrained, labels, canonical_of) | others

    val, test, accuracies = ranks("val"), ranks("test"), {}
    for space, rank in test.items():
        labels = labels_in(space, "test")
        accuracies[space] = asdict(Accuracy.of(rank, labels)) | {
            "val_top1": float(np.mean(val[space] == 0)),
            "largest_class_top1": largest_class_top1(labels_in(space, "train"), labels),
        }
    right = {space: rank == 0 for space, rank in test.items()}
    tested = {arm: probs["test"] for arm, probs in cells.items()}
    return Scored(accuracies, right, predict_spaces(tested, canonical_of))


def largest_class_top1(training: Ints, tested: Ints) -> float:
    """The accuracy of always guessing the class with most training images, the first on a tie."""
    return float(np.mean(tested == np.bincount(training).argmax()))


def predict_spaces(probs: Mapping[str, Values], canonical_of: Ints) -> dict[str, Ints]:
    """Each image's likeliest class in each label space and control arm. `probs` is by arm."""
    predicted = {}
    for arm, of_arm in probs.items():
        predicted["retrained" if arm == "canonical" else arm] = best = Outputs(of_arm).top()
        if arm == "raw":
            predicted["argmax_mapped"] = canonical_of[best]
            pooled = (pool(block, canonical_of) for _, block in Outputs(of_arm).blocks())
            predicted["rescored"] = np.concatenate([block.argmax(axis=1) for block in pooled])
    return predicted


def summarise(runs: Mapping[int | None, Scored]) -> dict[str, Any]:
    """Average each accuracy over the seeds that have it, and add the main gains."""
    summary: dict[str, Any] = {}
    for space in dict.fromkeys(space for run in runs.values() for space in run.accuracies):
        by_seed = [run.accuracies[space] for run in runs.values() if space in run.accuracies]
        summary[space] = {
            key: float(np.mean([seed[key] for seed in by_seed])) for key in by_seed[0]
        }
    gains = {gain: GAINS[gain] for gain in ("definitional", "residual")}
    for gain, (before, after) in (gains | {"cleansing": ("retrained", "cleansed")}).items():
        if before in summary and after in summary:
            summary[gain] = summary[after]["top1"] - summary[before]["top1"]
    return summary


def rank_zero_shot(read: Callable[[str], Values], raw: Task, canonical_of: Ints) -> dict[str, Ints]:
    """Return the rank of each test image's true class under each zero-shot protocol.

    `read` returns a protocol's test probabilities. The `canonical` protocol gives each canonical
    class the highest score among its members.
    """
    labels = raw.labels("test")
    ranks = {name: ranks_in(Outputs(read(name)), labels) for name in PROTOCOLS}
    by_best_member = [
        rank_of(pool(probs, canonical_of, np.maximum), canonical_of[labels[rows]])
        for rows, probs in Outputs(read("ensemble")).blocks()
    ]
    return ranks | {"canonical": np.concatenate(by_best_member)}


def score_zero_shot(
    ranks: Mapping[str, Ints], raw: Task, canonical_of: Ints
) -> dict[str, dict[str, float]]:
    """Return each zero-shot protocol's test accuracy, and that of random guessing.

    `ranks` is from `rank_zero_shot`, and is empty if the encoder has no text side.
    """
    labels = raw.labels("test")
    scores = {
        name: Accuracy.of(rank, canonical_of[labels] if name == "canonical" else labels)
        for name, rank in ranks.items()
    }
    chance = 1 / len(raw.classes)
    scores["uniform_random"] = Accuracy(chance, min(1.0, 5 * chance), chance)
    return {name: asdict(score) for name, score in scores.items()}


def recall_by_tertile(right: Floats, labels: Ints, training: Sequence[int]) -> list[float | None]:
    """Return the macro recall of the rarest, middle and commonest third of the test's classes.

    `right` is the share of seeds that get each image right. `training[c]` is the number of training
    images of class `c`.
    """
    tested = sorted(set(labels.tolist()), key=lambda c: (training[c], c))
    recalls = np.array([right[labels == c].mean() for c in tested])
    return [float(third.mean()) if len(third) else None for third in np.array_split(recalls, 3)]
