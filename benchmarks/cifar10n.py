"""How well are people's wrong labels found? `python benchmarks/cifar10n.py FOLDER [SEEDS]`

FOLDER has CIFAR-10N's `images/` and `labels.csv`. Rennet's constants were set on the first 1,500
rows, so those are left out. Each seed draws a 70/15/15 split. The figures are
for train, at the `cleanse` stage's default decision. cleanlab gets the same features and folds.
"No split" is `judge_labels` on every row, as in `rennet check`. Accuracy is against true labels.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl
from cleanlab.filter import find_label_issues
from sklearn.metrics import precision_recall_curve, roc_auc_score

from flips import Flipped
from rennet.cleansing.evidence import judge_labels
from rennet.config import Params
from rennet.encoders.encoder import embed_images
from rennet.project.checked_files import LocalFile
from wrong_labels import cleanlab_doubts

ROWS = {
    "3,500 held out": (1500, 5000),
    "1,500 held out": (1500, 3000),
    "400 held out": (4600, 5000),
}
LABEL_SETS = ("majority", "one_worker", "worst")
PARAMS = Params(archive="unused")


def labelled(table, sources, label_set, seed):
    """Split the rows at random. Train and val get the workers' labels, and test the true ones."""
    place = np.random.default_rng(seed).permutation(len(table)) / len(table)
    fate = pl.Series(np.select([place < 0.7, place < 0.85], ["train", "val"], "test"))
    label = pl.when(fate == "test").then("true").otherwise(label_set)
    images = table.with_columns(
        fate=fate, label=label, target=label, path="image", scene="md5", trusted=False
    )
    features = embed_images({md5: sources[md5] for md5 in images["md5"]}, PARAMS.embed)
    return Flipped(images, features, sources)


def found(name, wrong, removed):
    hits = (wrong & removed).sum()
    return {f"{name}recall": hits / wrong.sum(), f"{name}precision": hits / max(1, removed.sum())}


def measure(data, label_set):
    done = data.cleanse(PARAMS)
    training, doubt = done.training, done.assessed.doubt
    wrong, labels = (
        (training.table["label"] != training.table["true"]).to_numpy(),
        training.raw.targets,
    )
    encoded = data.evidence(data.rows("train"), PARAMS).features
    (theirs, *_), probs, _ = cleanlab_doubts(encoded, labels, training.folds)
    precisions, recalls, _ = precision_recall_curve(wrong, doubt)

    every = np.ones(len(data.images), bool)
    whole = data.images.with_columns(label=label_set, target=label_set)
    keep = judge_labels(whole, data.evidence(every, PARAMS), every, PARAMS.cleanse).keep
    arms = data.arms(done, PARAMS)
    return {
        "wrong": wrong.mean(),
        "expected": doubt.mean(),
        **found("", wrong, ~done.choice.keep),
        "precision at 80% recall": precisions[recalls >= 0.8].max(),
        "1 − AUROC": 1 - roc_auc_score(wrong, doubt),
        "cleanlab 1 − AUROC": 1 - roc_auc_score(wrong, theirs),
        **found("cleanlab ", wrong, find_label_issues(labels, probs, n_jobs=1)),
        **found("no split: ", (whole["label"] != whole["true"]).to_numpy(), ~keep),
        **{f"top-1 {name}": data.probe_top1(task, PARAMS) for name, task in arms.items()},
    }


if __name__ == "__main__":
    folder, seeds = Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 3
    table = pl.read_csv(folder / "labels.csv", infer_schema=False)
    files = [LocalFile.at(folder / "images" / f"{image}.jpg") for image in table["image"]]
    table = table.with_columns(md5=pl.Series([file.md5 for file in files]))
    sources = {file.md5: file for file in files}
    for title, (start, end) in ROWS.items():
        columns = [
            pl.DataFrame(
                [measure(labelled(table[start:end], sources, one, s), one) for s in range(seeds)]
            ).mean()
            for one in LABEL_SETS
        ]
        print(f"\n| {title}, % | {' | '.join(LABEL_SETS)} |\n{'|---' * 4}|")
        for name, values in pl.concat(columns).to_dict().items():
            print(
                f"| {name} | {' | '.join(f'{100 * value:.1f}' for value in values)} |", flush=True
            )
