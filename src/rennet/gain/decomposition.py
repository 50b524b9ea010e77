"""Where a gain from merging labels came from: the easier label space, or retraining."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from rennet.base.arrays import Bools, Ints
from rennet.config import Evaluate
from rennet.gain.class_map import ClassMap
from rennet.gain.nulls import Comparisons, compare_merges
from rennet.gain.outputs import Outputs
from rennet.gain.rescoring import rank_spaces
from rennet.gain.verdict import write_verdict
from rennet.numerics.statistics import Gain, paired_gain, wilson

# Each gain, and the label spaces that it leads from and to.
GAINS = {
    "definitional": ("raw", "rescored"),
    "residual": ("rescored", "retrained"),
    "total": ("raw", "retrained"),
    "definitional_argmax": ("raw", "argmax_mapped"),
    "residual_argmax": ("argmax_mapped", "retrained"),
    "rescoring_rule": ("argmax_mapped", "rescored"),
}


@dataclass(frozen=True)
class MergedClass:
    """`gain` is what leaving this class unmerged would cost."""

    canonical: str
    entries: int
    kind: str
    origin: str
    gain: float


@dataclass(frozen=True)
class ConflictFree:
    """The gains on the images whose scene has a single canonical label."""

    images: int
    gains: dict[str, Gain]


@dataclass(frozen=True)
class Decomposition:
    """Accuracies and gains are fractions, and are means over the seeds.

    What needs single predictions is the first seed's: `won`, `lost`, `wilson`, `comparisons` and
    `merged_classes`. What needs a retrained model is None, or left out of a dict, without one.
    """

    raw: float
    argmax_mapped: float
    rescored: float
    retrained: float | None
    definitional: float
    residual: float | None
    won: int
    lost: int
    null_matched_mean: float
    verdict: str
    images: int
    scenes: int
    seeds: int
    raw_classes: int
    canonical_classes: int
    top5: dict[str, float]
    wilson: dict[str, tuple[float, float]]
    gains: dict[str, Gain]
    conflict_free: ConflictFree
    comparisons: Comparisons
    merged_classes: list[MergedClass]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def decompose(
    runs: Sequence[tuple[Outputs, Outputs | None]],
    labels: Ints,
    class_map: ClassMap,
    scenes: Ints,
    params: Evaluate,
) -> Decomposition:
    """Each run is one seed's raw model and, in all runs or none, its retrained one.

    `labels` are raw, and `scenes` numbers the images that are not independent of each other.
    """
    by_seed = [rank_spaces(*run, labels, class_map.canonical_of) for run in runs]
    ranks = {space: np.stack([seed[space] for seed in by_seed]) for space in by_seed[0]}
    right = {space: rank == 0 for space, rank in ranks.items()}
    top1 = {space: float(hits.mean()) for space, hits in right.items()}
    gains = _gains(right, scenes, params)

    pairs = np.unique(np.stack([scenes, class_map.canonical_of[labels]]), axis=1)
    agreed = np.bincount(pairs[0])[scenes] == 1
    agreed_right = {space: hits[:, agreed] for space, hits in right.items() if agreed.any()}

    merged = class_map.merged
    groups, kinds = [one.members for one in merged], [one.kind for one in merged]
    comparisons = compare_merges(runs[0][0], labels, groups, kinds, params.draws, params.seed)
    classes = [
        MergedClass(one.name, len(one.members), one.kind, one.origin, gain)
        for one, gain in zip(merged, comparisons.by_group, strict=True)
    ]
    return Decomposition(
        raw=top1["raw"],
        argmax_mapped=top1["argmax_mapped"],
        rescored=top1["rescored"],
        retrained=top1.get("retrained"),
        definitional=gains["definitional"].value,
        residual=gains["residual"].value if "residual" in gains else None,
        won=gains["definitional"].won,
        lost=gains["definitional"].lost,
        null_matched_mean=comparisons.matched["rescored"].mean,
        verdict=write_verdict(gains, comparisons, merged),
        images=len(labels),
        scenes=len(np.unique(scenes)),
        seeds=len(runs),
        raw_classes=len(class_map.canonical_of),
        canonical_classes=len(class_map.names),
        top5={space: float(np.mean(rank < 5)) for space, rank in ranks.items()},
        wilson={space: wilson(int(hits[0].sum()), len(labels)) for space, hits in right.items()},
        gains=gains,
        conflict_free=ConflictFree(int(agreed.sum()), _gains(agreed_right, scenes[agreed], params)),
        comparisons=comparisons,
        merged_classes=sorted(classes, key=lambda one: -one.gain),
    )


def _gains(right: Mapping[str, Bools], scenes: Ints, params: Evaluate) -> dict[str, Gain]:
    return {
        name: paired_gain(right[before], right[after], scenes, params.resamples, params.seed)
        for name, (before, after) in GAINS.items()
        if before in right and after in right
    }
