"""Does cleansing help a model? `python benchmarks/cleansing.py PROJECT SHARE probe|BACKBONE`

PROJECT has been through `dvc repro split`. SHARE of its train and val scenes get a wrong label.
The noisy and the cleansed arm each choose C, or a learning rate, on the noisy val. The rest is the
project's recipe. For the probe each seed also redraws the split, except an archive's own test set.
The arm `moved` gives the very sure cases their suggested class, where `cleansed` drops them.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

from flips import flipped
from rennet.base.wording import points
from rennet.gain.verdict import describe_gain
from rennet.numerics.statistics import across_seeds, paired_gain
from rennet.project.paths import LEDGER, Project
from rennet.split.draw import draw_scenes
from rennet.training.finetune import fine_tune

RATES = (0.0003, 0.001)


def arms_of(data, params):
    done = data.cleanse(params)
    keep, table = done.choice.keep, done.training.table
    wrong = (table["label"] != table["truth"]).to_numpy()
    emptied = table["label"].n_unique() - table["label"].filter(keep).n_unique()
    print(
        f"Removed {(~keep).sum()} of {len(keep)}: {(wrong & ~keep).sum()} of the {wrong.sum()} "
        f"flipped. Classes emptied: {emptied}."
        f" Expected wrong: {done.assessed.doubt.mean():.1%}. "
        f"{done.choice.rule}, at a doubt of {done.choice.least_doubt}",
        flush=True,
    )
    return data.arms(done, params)


def redrawn(ledger, seed):
    free = pl.col("reason").is_in(["drawn", "archive_split"]) & ~(
        (pl.col("reason") == "archive_split") & (pl.col("fate") == "test")
    )
    shares = {"val": 0.15} | ({"test": 0.15} if "test" in ledger.filter(free)["fate"] else {})
    split_of = draw_scenes(ledger.filter(free).select("scene", "label").iter_rows(), shares, seed)
    drawn = pl.col("scene").replace_strict(split_of, default=None)
    return ledger.with_columns(fate=pl.when(free).then(drawn).otherwise("fate"))


def with_probes(project, share, seeds):
    top1 = {}
    for seed in range(seeds):
        data = flipped(project, share, False, seed, redrawn(project.read(LEDGER), seed))
        arms = arms_of(data, project.params)
        noisy = arms["noisy"]
        for name, task in arms.items():
            # With nothing removed, the arms are all alike.
            whole = name != "noisy" and np.array_equal(task.targets, noisy.targets)
            whole = whole and len(task.rows["train"]) == len(noisy.rows["train"])
            score = top1["noisy"][-1] if whole else data.probe_top1(task, project.params)
            top1.setdefault(name, []).append(score)
    print(", ".join(f"{name} {np.mean(values):.1%}" for name, values in top1.items()))
    for other in ("noisy", "random_removal", "moved"):
        gain = across_seeds(np.subtract(top1["cleansed"], top1[other]))
        print(f"Over {other}: {points(gain.mean)} [{points(gain.low)}, {points(gain.high)}]")


def with_backbone(project, share, backbone):
    """Each seed draws its own flips. The first chooses the learning rates."""
    right, rates = {}, {}
    for seed in range(3):
        data = flipped(project, share, False, seed)
        pictures = [data.sources[md5] for md5 in data.images["md5"]]
        steps = len(data.images.filter(fate="train"))
        for name, task in arms_of(data, project.params).items():
            # val is scored once, beside test, and not after every epoch.
            held, val = np.concatenate([task.rows["val"], task.rows["test"]]), len(task.rows["val"])
            data_arguments = (
                task.targets,
                {**task.rows, "val": held[:1], "test": held},
                len(task.classes),
            )
            tuned, hits = "noisy" if name == "noisy" else "cleansed", {}
            for rate in [rates[tuned]] if tuned in rates else RATES:
                recipe = project.params.train.model_copy(update={"learning_rate": rate})
                model = fine_tune(
                    pictures, *data_arguments, backbone, seed, recipe, epoch_size=steps
                )
                hits[rate] = model.test_probs.argmax(axis=1) == task.targets[held]
            rates[tuned] = rate = max(hits, key=lambda rate_tried: hits[rate_tried][:val].mean())
            right.setdefault(name, []).append(hits[rate][val:])
            print(f"{name}: {right[name][-1].mean():.1%} at a learning rate of {rate}", flush=True)
    scenes = np.unique(data.images.filter(fate="test")["scene"], return_inverse=True)[1]
    for other in ("noisy", "random_removal", "moved"):
        gain = paired_gain(np.array(right[other]), np.array(right["cleansed"]), scenes, 5000, 0)
        print(f"Over {other}: {describe_gain(gain)}")


if __name__ == "__main__":
    project, share = Project(Path(sys.argv[1])), float(sys.argv[2])
    if sys.argv[3] == "probe":
        with_probes(project, share, int(sys.argv[4]) if sys.argv[4:] else 10)
    else:
        with_backbone(project, share, sys.argv[3])
