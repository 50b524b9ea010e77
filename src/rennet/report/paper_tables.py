"""The paper's tables and figures as data. Accuracies and gains are fractions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from rennet.base.arrays import Bools, Ints
from rennet.config import Evaluate
from rennet.core.decomposition import Decomposition
from rennet.core.evaluation import CONTROLS, Scored, recall_by_tertile
from rennet.core.statistics import Gain, across_seeds, paired_gain, wilson

Row = dict[str, Any]
SPACES = ("raw", "argmax_mapped", "rescored", "retrained")


@dataclass(frozen=True)
class Results:
    """`runs` is by model and then by seed, and `sizes` counts each backbone's parameters.

    `labels` and `scenes` are the test images', and `training` counts each canonical class's images.
    """

    runs: Mapping[str, Mapping[int | None, Scored]]
    zero_shot: Mapping[str, Mapping[str, float]]
    decompositions: Mapping[str, Decomposition]
    sizes: Mapping[str, int]
    curves: Sequence[Row]
    labels: Ints
    scenes: Ints
    training: Sequence[int]
    params: Evaluate

    def right(self, model: str, space: str) -> dict[int | None, Bools]:
        return {s: run.right[space] for s, run in self.runs[model].items() if space in run.right}

    def gain(self, before: tuple[str, str], after: tuple[str, str]) -> Gain | None:
        """From one (model, space) to another, over the seeds that both have."""
        first, second = self.right(*before), self.right(*after)
        if not (seeds := [seed for seed in first if seed in second]):
            return None
        stacked = (np.stack([side[seed] for seed in seeds]) for side in (first, second))
        return paired_gain(
            next(stacked), next(stacked), self.scenes, self.params.resamples, self.params.seed
        )

    def capacity_steps(self) -> list[tuple[str, str]]:
        return list(combinations(sorted(self.sizes, key=lambda name: self.sizes[name]), 2))


def paper_tables(results: Results) -> dict[str, pl.DataFrame]:
    """By file name. A table with nothing to hold still has its columns."""
    tests = "gain low high seeds seed_sd seed_low seed_high seed_p clear"
    tables = {
        "table2": (_recognisers, "model top1 top1_low top1_high top5"),
        "table3": (
            _decompositions,
            "model parameters seeds raw argmax_mapped rescored retrained definitional "
            "definitional_sd residual residual_sd residual_argmax residual_argmax_sd",
        ),
        "table4": (_comparisons, f"before after first_seed_gain lost won mcnemar_p {tests}"),
        "interaction": (_interactions, "smaller larger mean sd low high p seeds"),
        "controls": (_controls, "model arm seeds top1 macro_recall rarest middle commonest"),
        "seeds": (_seeds, "model seed label_space top1 top5 macro_recall val_top1"),
        "figure3a": (_accuracies, "model label_space top1"),
        "figure3b": (_left_out, "canonical entries kind origin gain"),
        "figure4": (lambda results: iter(results.curves), "cell epoch train_loss val_top1"),
        "nulls": (_nulls, "merges gain share_of_draws"),
    }
    made = {}
    for name, (rows_of, columns) in tables.items():
        rows = list(rows_of(results))
        table = pl.DataFrame(
            {c: [row.get(c) for row in rows] for c in columns.split()}, strict=False
        )
        made[name] = table.with_columns(pl.col(pl.Float64).round_sig_figs(6))
    return made


def _recognisers(results: Results) -> Iterator[Row]:
    """As in the paper, each fine-tuned row is the first seed's."""
    scores = {f"zero_shot {name}": one for name, one in results.zero_shot.items()}
    yield {"model": "uniform random", **scores.pop("zero_shot uniform_random")}
    for model in sorted(results.runs, key=lambda name: results.sizes.get(name, 0)):
        if first := next(iter(results.runs[model].values())).accuracies.get("raw"):
            scores[model] = first
    images = len(results.labels)
    for model, one in scores.items():
        low, high = wilson(round(one["top1"] * images), images)
        yield {"model": model, "top1_low": low, "top1_high": high, **one}


def _decompositions(results: Results) -> Iterator[Row]:
    for model, found in results.decompositions.items():
        row: Row = {"model": model, "parameters": results.sizes.get(model), "seeds": found.seeds}
        row |= {space: getattr(found, space) for space in SPACES}
        for name, gain in found.gains.items():
            row |= {name: gain.value, f"{name}_sd": gain.across_seeds and gain.across_seeds.sd}
        yield row


def _comparisons(results: Results) -> Iterator[Row]:
    steps = [("raw", "rescored"), ("argmax_mapped", "rescored"), ("rescored", "retrained")]
    steps += [("retrained", arm) for arm in CONTROLS]
    pairs = [((a, s), (b, s)) for s in ("raw", "retrained") for a, b in results.capacity_steps()]
    pairs += [((model, a), (model, b)) for model in results.runs for a, b in steps]
    for before, after in pairs:
        if gain := results.gain(before, after):
            seeds = vars(gain.across_seeds) if gain.across_seeds else {}
            yield (
                vars(gain)
                | {f"seed_{key}": value for key, value in seeds.items()}
                | {
                    "before": " ".join(before),
                    "after": " ".join(after),
                    "first_seed_gain": (gain.won - gain.lost) / len(results.labels),
                    "mcnemar_p": gain.p,
                    "gain": gain.value,
                    "seeds": seeds.get("seeds", 1),
                }
            )


def _interactions(results: Results) -> Iterator[Row]:
    """Within each seed: what the larger backbone gains on canonical labels, less that on raw."""
    for pair in results.capacity_steps():
        top1 = [
            np.array([right.mean() for right in results.right(model, space).values()])
            for space in ("retrained", "raw")
            for model in pair
        ]
        if all(map(len, top1)):
            differences = (top1[1] - top1[0]) - (top1[3] - top1[2])
            test = across_seeds(differences)
            only = {"mean": float(differences[0]), "seeds": 1}
            yield {"smaller": pair[0], "larger": pair[1], **(vars(test) if test else only)}


def _controls(results: Results) -> Iterator[Row]:
    """Each control arm, after the canonical arm on the same seeds."""
    for model, runs in results.runs.items():
        for control in CONTROLS:
            seeds = [seed for seed, run in runs.items() if control in run.right]
            for space, arm in (("retrained", f"canonical, beside {control}"), (control, control)):
                if not (own := [runs[seed] for seed in seeds if space in runs[seed].right]):
                    continue
                row: Row = {"model": model, "arm": arm, "seeds": len(own)}
                for key in ("top1", "macro_recall"):
                    row[key] = float(np.mean([run.accuracies[space][key] for run in own]))
                right = np.mean([run.right[space] for run in own], axis=0)
                thirds = recall_by_tertile(right, results.labels, results.training)
                yield row | dict(zip(("rarest", "middle", "commonest"), thirds, strict=True))


def _seeds(results: Results) -> Iterator[Row]:
    for model, runs in results.runs.items():
        for seed, run in runs.items():
            for space, scores in run.accuracies.items():
                yield {"model": model, "seed": seed, "label_space": space, **scores}


def _accuracies(results: Results) -> Iterator[Row]:
    for model, found in results.decompositions.items():
        for space in found.top5:
            yield {"model": model, "label_space": space, "top1": getattr(found, space)}


def _left_out(results: Results) -> Iterator[Row]:
    for first in list(results.decompositions.values())[:1]:
        yield from map(vars, first.merged_classes)


def _nulls(results: Results) -> Iterator[Row]:
    for first in list(results.decompositions.values())[:1]:
        others = first.comparisons
        for name, null in (("matched", others.matched), ("permute-all", others.permute_all)):
            for gain, draws in null["rescored"].histogram:
                yield {"merges": name, "gain": gain, "share_of_draws": draws / others.draws}
        yield {"merges": "the real map", "gain": others.observed["rescored"], "share_of_draws": 0.0}
