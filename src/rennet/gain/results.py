"""Every trained model's outcome on the one test set, for paired comparisons."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from rennet.base.arrays import Bools, Ints
from rennet.config import CLEANSING_ARMS, Evaluate
from rennet.gain.decomposition import Decomposition
from rennet.gain.evaluation import BEFORE_RAW, ONE_ENCODER, Scored, summarise
from rennet.numerics.paired import paired_difference
from rennet.numerics.statistics import LEVEL, Gain, paired_gain, share_interval
from rennet.split.arms import Change, count_changes

# A model's name, and a label space or a control arm.
Setting = tuple[str, str]


@dataclass(frozen=True)
class Results:
    """Every model's scores on the test set.

    `runs` is keyed by model and then by seed, which is None for the probe. `sizes` is each
    backbone's number of parameters. `labels` and `scenes` are the test images', and so are `units`,
    which is None unless the user has named groups. `arms` has each arm's table.
    """

    runs: Mapping[str, Mapping[int | None, Scored]]
    sizes: Mapping[str, int]
    labels: Ints
    scenes: Ints
    params: Evaluate
    units: Ints | None = field(default=None, kw_only=True)
    arms: Mapping[str, pl.DataFrame] = field(default_factory=dict, kw_only=True)

    @property
    def independent(self) -> Ints:
        return self.scenes if self.units is None else self.units

    def right(self, model: str, space: str) -> dict[int | None, Bools]:
        runs = self.runs.get(model, {})
        return {seed: run.right[space] for seed, run in runs.items() if space in run.right}

    def top1(self, model: str, space: str) -> float:
        return float(np.mean(list(self.right(model, space).values())))

    def interval(self, model: str, space: str) -> tuple[float, float]:
        """The 95% interval of `top1`, by scene or group. An image counts its mean over seeds."""
        right = np.mean(list(self.right(model, space).values()), axis=0)
        return share_interval(right, self.independent)

    def summary(self, model: str) -> dict[str, Any]:
        """`summarise` the model's runs, and give each accuracy its interval."""
        summary = summarise(self.runs[model])
        for space, scores in summary.items():
            if self.right(model, space):
                scores["top1_low"], scores["top1_high"] = self.interval(model, space)
        return summary

    def gain(self, before: Setting, after: Setting) -> Gain | None:
        """Return the paired gain over the seeds that both settings have, or None if none.

        If `before` is the probe, its one run is paired with every seed of `after`.

        The paper's comparisons have its bootstrap interval. A step of cleaning often changes only a
        few predictions, where that is too narrow, so it has Bonett and Price's.
        """
        first, second = self.right(*before), self.right(*after)
        if None in first:
            first = dict.fromkeys(second, first[None])
        if not (seeds := [seed for seed in first if seed in second]):
            return None
        old, new = (np.stack([side[seed] for seed in seeds]) for side in (first, second))
        gain = paired_gain(
            old, new, self.scenes, self.params.resamples, self.params.seed, self.units
        )
        if {before[1], after[1]}.isdisjoint([*BEFORE_RAW, *CLEANSING_ARMS]):
            return gain
        if (old == new).all() and not self._may_differ(before, after):
            return gain
        wider = paired_difference(new.mean(axis=0) - old.mean(axis=0), self.independent)
        return replace(gain, low=wider.low, high=wider.high, clear=gain.clear and wider.p < LEVEL)

    def change(self, before: Setting, after: Setting) -> Change | None:
        """How the training set changes from one setting to the other, if the arms are known."""
        arms = [{"rescored": "raw", "retrained": "canonical"}.get(s, s) for _, s in (before, after)]
        return count_changes(*(self.arms[arm] for arm in arms)) if self.arms else None

    def _may_differ(self, before: Setting, after: Setting) -> bool:
        """Whether these are known to be two models, which further images could tell apart."""
        if before[0] != after[0] or before[1] == ONE_ENCODER:
            return True
        if change := self.change(before, after):
            return change.any
        known = (run.sure for run in self.runs[before[0]].values() if run.sure)
        return not all(np.allclose(sure[before[1]], sure[after[1]], atol=1e-4) for sure in known)

    @property
    def by_size(self) -> list[str]:
        return sorted(self.sizes, key=lambda name: self.sizes[name])

    def capacity_steps(self) -> list[tuple[str, str]]:
        """Return every pair of backbones, as (smaller, larger)."""
        return list(combinations(self.by_size, 2))


@dataclass(frozen=True)
class Findings(Results):
    """`Results`, plus everything else that the result tables need.

    `curves` has a row per training epoch, and `training` is each canonical class's number of
    training images.
    """

    zero_shot: Mapping[str, Mapping[str, float]]
    zero_shot_right: Mapping[str, Bools]
    decompositions: Mapping[str, Decomposition]
    curves: Sequence[dict[str, Any]]
    training: Sequence[int]
