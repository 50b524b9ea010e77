"""Are one-way wrong labels found? `python benchmarks/strays.py FOLDER...`

Each FOLDER has a subfolder per class, and 1,000 of its images are taken. A share of one class, or
of every class, gets the label of one other class. The labels are judged as in `rennet check`.
cleanlab gets the same features. The folders' own wrong labels count as right ones.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl
from cleanlab.filter import find_label_issues

from comparing import some_images
from rennet.cleansing.evidence import computed_evidence, judge_labels
from rennet.config import Params
from rennet.encoders.encoder import embed_images
from rennet.project.checked_files import LocalFile
from wrong_labels import cleanlab_doubts

PARAMS, IMAGES, DRAWS = Params(archive="unused"), 1000, 4
# The share that is flipped, and whether in every class.
CASES = {"none": (0, False), "30% of one class": (0.3, False), "20% of each class": (0.2, True)}


def flipped(truth, share, everywhere, seed):
    rng = np.random.default_rng(seed)
    order = rng.permutation(truth.max() + 1)
    following = np.roll(order, -1)[np.argsort(order)]
    chosen = (rng.random(len(truth)) < share) & (everywhere | (truth == order[0]))
    return np.where(chosen, following[truth], truth)


def removed(images, evidence, labels):
    """What Rennet removes, and what cleanlab does."""
    named = pl.Series(evidence.names).gather(labels)
    images, every = images.with_columns(label=named, target=named), np.ones(len(labels), bool)
    _, probs, _ = cleanlab_doubts(evidence.features, labels, np.arange(len(labels)) % 5)
    ours = ~judge_labels(images, evidence, every, PARAMS.cleanse).keep
    return ours, find_label_issues(labels, probs, n_jobs=1)


def measure(folder):
    paths = {LocalFile.at(path).md5: path for path in some_images(folder, IMAGES)}
    sources = {md5: LocalFile.at(path) for md5, path in paths.items()}
    images = pl.DataFrame({"md5": list(paths), "label": [p.parent.name for p in paths.values()]})
    images = images.with_columns(scene="md5", trusted=False)
    evidence = computed_evidence(images, embed_images(sources, PARAMS.embed), sources, PARAMS)
    truth = evidence.columns(images["label"])
    for case, (share, everywhere) in CASES.items():
        draws = [flipped(truth, share, everywhere, seed) for seed in range(DRAWS if share else 1)]
        wrong = np.hstack([labels != truth for labels in draws])
        found = np.hstack([removed(images, evidence, labels) for labels in draws])
        cells = [f"{(out & wrong).sum()}, {(out & ~wrong).sum()}" for out in found]
        print("|", " | ".join([folder.name, case, str(wrong.sum()), *cells]), "|", flush=True)


if __name__ == "__main__":
    print("| data | flips | flipped | Rennet removes: flipped, others | cleanlab |")
    for argument in sys.argv[1:]:
        measure(Path(argument))
