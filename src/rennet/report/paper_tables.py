"""The paper's tables and figures as data. Accuracies and gains are fractions, unrounded."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from rennet.gain.breakdown import Step
from rennet.gain.evaluation import CONTROLS, recall_by_tertile
from rennet.gain.results import Findings, Setting
from rennet.numerics.statistics import Gain, across_seeds, share_interval

Row = dict[str, Any]
SPACES = ("raw", "argmax_mapped", "rescored", "retrained")
TESTS = "gain low high seeds seed_sd seed_low seed_high seed_p clear"


def paper_tables(results: Findings) -> dict[str, pl.DataFrame]:
    """Each table by its file name. An empty table still has its columns."""
    p = "mcnemar_p" if results.units is None else "group_p"
    tables = {
        "table2": (_recognisers, "model top1 top1_low top1_high top5"),
        "table3": (
            _decompositions,
            "model parameters seeds raw argmax_mapped rescored retrained definitional "
            "definitional_sd residual residual_sd residual_argmax residual_argmax_sd",
        ),
        "table4": (_comparisons, f"before after first_seed_gain lost won {p} {TESTS}"),
        "interaction": (_interactions, "smaller larger mean sd low high p seeds"),
        "controls": (_controls, "model arm seeds top1 macro_recall rarest middle commonest"),
        "seeds": (_seeds, "model seed label_space top1 top5 macro_recall val_top1"),
        "figure3a": (_accuracies, "model label_space top1"),
        "figure3b": (_left_out, "canonical entries kind origin gain"),
        "figure4": (lambda results: iter(results.curves), "cell epoch train_loss val_top1"),
        "nulls": (_nulls, "merges gain share_of_draws"),
    }
    return {name: _table(rows_of(results), columns) for name, (rows_of, columns) in tables.items()}


def breakdown_table(steps: Mapping[str, list[Step]]) -> pl.DataFrame:
    rows = (
        _compared(step.before, step.after, step.gain)
        | {"model": model, "source": step.source, "top1": step.top1}
        | ({f"images_{key}": n for key, n in vars(step.images).items()} if step.images else {})
        for model, model_steps in steps.items()
        for step in model_steps
    )
    images = "images_before images_after images_removed images_added images_relabelled"
    return _table(rows, f"model source before after top1 {TESTS} {images}")


def _table(rows: Iterable[Row], columns: str) -> pl.DataFrame:
    rows = list(rows)
    return pl.DataFrame({c: [row.get(c) for row in rows] for c in columns.split()}, strict=False)


def _compared(before: Setting, after: Setting, gain: Gain) -> Row:
    seeds = vars(gain.across_seeds) if gain.across_seeds else {}
    return (
        vars(gain)
        | {f"seed_{key}": value for key, value in seeds.items()}
        | {"before": " ".join(before), "after": " ".join(after)}
        | {"group_p" if gain.by_group else "mcnemar_p": gain.p}
        | {"gain": gain.value, "seeds": seeds.get("seeds", 1)}
    )


def _recognisers(results: Findings) -> Iterator[Row]:
    """Table 2. As in the paper, a fine-tuned model's row is that of its first seed."""
    scores = {f"zero_shot {name}": accuracy for name, accuracy in results.zero_shot.items()}
    yield {"model": "uniform random", **scores.pop("zero_shot uniform_random")}
    right = {f"zero_shot {name}": hits for name, hits in results.zero_shot_right.items()}
    for model in sorted(results.runs, key=lambda name: results.sizes.get(name, 0)):
        if "raw" in (first := next(iter(results.runs[model].values()))).right:
            scores[model], right[model] = first.accuracies["raw"], first.right["raw"]
    for model, accuracy in scores.items():
        low, high = share_interval(right[model], results.units)
        yield {"model": model, "top1_low": low, "top1_high": high, **accuracy}


def _decompositions(results: Findings) -> Iterator[Row]:
    for model, decomposition in results.decompositions.items():
        row: Row = {
            "model": model,
            "parameters": results.sizes.get(model),
            "seeds": decomposition.seeds,
        }
        row |= {space: getattr(decomposition, space) for space in SPACES}
        for name, gain in decomposition.gains.items():
            row |= {name: gain.value, f"{name}_sd": gain.across_seeds and gain.across_seeds.sd}
        yield row


def _comparisons(results: Findings) -> Iterator[Row]:
    steps = [("raw", "rescored"), ("argmax_mapped", "rescored"), ("rescored", "retrained")]
    steps += [*(("retrained", arm) for arm in CONTROLS), ("random_removal", "cleansed")]
    pairs = [((a, s), (b, s)) for s in ("raw", "retrained") for a, b in results.capacity_steps()]
    pairs += [((model, a), (model, b)) for model in results.runs for a, b in steps]
    for before, after in pairs:
        if gain := results.gain(before, after):
            first = (gain.won - gain.lost) / len(results.labels)
            yield _compared(before, after, gain) | {"first_seed_gain": first}


def _interactions(results: Findings) -> Iterator[Row]:
    """Test, across seeds, whether a larger backbone gains more on canonical labels than on raw."""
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


def _controls(results: Findings) -> Iterator[Row]:
    """Each control arm, after the canonical arm on the same seeds."""
    for model, runs in results.runs.items():
        for control in CONTROLS:
            seeds = [seed for seed, run in runs.items() if control in run.right]
            for space, arm in (("retrained", f"canonical, beside {control}"), (control, control)):
                if not (arm_runs := [runs[seed] for seed in seeds if space in runs[seed].right]):
                    continue
                row: Row = {"model": model, "arm": arm, "seeds": len(arm_runs)}
                for key in ("top1", "macro_recall"):
                    row[key] = float(np.mean([run.accuracies[space][key] for run in arm_runs]))
                right = np.mean([run.right[space] for run in arm_runs], axis=0)
                thirds = recall_by_tertile(right, results.labels, results.training)
                yield row | dict(zip(("rarest", "middle", "commonest"), thirds, strict=True))


def _seeds(results: Findings) -> Iterator[Row]:
    for model, runs in results.runs.items():
        for seed, run in runs.items():
            for space, scores in run.accuracies.items():
                yield {"model": model, "seed": seed, "label_space": space, **scores}


def _accuracies(results: Findings) -> Iterator[Row]:
    for model, decomposition in results.decompositions.items():
        for space in decomposition.top5:
            yield {"model": model, "label_space": space, "top1": getattr(decomposition, space)}


def _left_out(results: Findings) -> Iterator[Row]:
    for first in list(results.decompositions.values())[:1]:
        yield from map(vars, first.merged_classes)


def _nulls(results: Findings) -> Iterator[Row]:
    for first in list(results.decompositions.values())[:1]:
        others = first.comparisons
        # One merged class can't be regrouped, so the matched null would be the real map.
        nulls = {"matched": others.matched} if len(first.merged_classes) > 1 else {}
        for name, null in (nulls | {"permute-all": others.permute_all}).items():
            for gain, draws in null["rescored"].histogram:
                yield {"merges": name, "gain": gain, "share_of_draws": draws / others.draws}
        yield {"merges": "the real map", "gain": others.observed["rescored"], "share_of_draws": 0.0}
