"""Split the gain from merging labels into two parts: an easier task, and retraining.

A model that was trained on the raw labels is scored in three label spaces: `raw`, `argmax_mapped`
(its top class, mapped to the canonical one) and `rescored` (its probabilities, summed within each
canonical class). `retrained` is a model that was trained on the canonical labels. The
`definitional` gain is rescored - raw, and the `residual` gain is retrained - rescored.
"""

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
from rennet.gain.verdict import describe_test_set, write_verdict
from rennet.numerics.statistics import Gain, paired_gain, share_interval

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
    """A merged class. `entries` counts its members, and `gain` is what its merge adds."""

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
    """The result of the gain analysis. Accuracies and gains are fractions, averaged over seeds.

    `won`, `lost`, `wilson`, `comparisons` and `merged_classes` come from the first seed alone.
    Without a retrained model, the fields that need one are None, and such keys are left out of the
    dicts.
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
    units: Ints | None = None,
) -> Decomposition:
    """Run the gain analysis on one test set.

    `runs` has a (raw model, retrained model) pair per seed. The retrained model is None in all of
    them or in none. `labels` are raw class indices. Images with the same number in `scenes` are not
    independent, and are resampled together. If the user has named groups, every interval and test
    is by `units` instead.
    """
    by_seed = [rank_spaces(*run, labels, class_map.canonical_of) for run in runs]
    ranks = {space: np.stack([seed[space] for seed in by_seed]) for space in by_seed[0]}
    right = {space: rank == 0 for space, rank in ranks.items()}
    top1 = {space: float(hits.mean()) for space, hits in right.items()}
    gains = _gains(right, scenes, units, params)

    merged = class_map.merged
    groups, kinds = [merge.members for merge in merged], [merge.kind for merge in merged]
    comparisons = compare_merges(runs[0][0], labels, groups, kinds, params.draws, params.seed)
    classes = [
        MergedClass(merge.name, len(merge.members), merge.kind, merge.origin, gain)
        for merge, gain in zip(merged, comparisons.by_group, strict=True)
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
        verdict=write_verdict(gains, comparisons, merged, describe_test_set(scenes, units)),
        images=len(labels),
        scenes=len(np.unique(scenes)),
        seeds=len(runs),
        raw_classes=len(class_map.canonical_of),
        canonical_classes=len(class_map.names),
        top5={space: float(np.mean(rank < 5)) for space, rank in ranks.items()},
        wilson={space: share_interval(hits[0], units) for space, hits in right.items()},
        gains=gains,
        conflict_free=_conflict_free(right, class_map.canonical_of[labels], scenes, units, params),
        comparisons=comparisons,
        merged_classes=sorted(classes, key=lambda merge: -merge.gain),
    )


def _conflict_free(
    right: Mapping[str, Bools],
    canonical_labels: Ints,
    scenes: Ints,
    units: Ints | None,
    params: Evaluate,
) -> ConflictFree:
    scene_labels = np.unique(np.stack([scenes, canonical_labels]), axis=1)
    one_label = np.bincount(scene_labels[0])[scenes] == 1
    if not one_label.any():
        return ConflictFree(0, {})
    right = {space: hits[:, one_label] for space, hits in right.items()}
    units = None if units is None else units[one_label]
    return ConflictFree(int(one_label.sum()), _gains(right, scenes[one_label], units, params))


def _gains(
    right: Mapping[str, Bools], scenes: Ints, units: Ints | None, params: Evaluate
) -> dict[str, Gain]:
    return {
        name: paired_gain(right[before], right[after], scenes, params.resamples, params.seed, units)
        for name, (before, after) in GAINS.items()
        if before in right and after in right
    }
