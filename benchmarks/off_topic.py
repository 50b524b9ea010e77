"""Who finds junk best? `python benchmarks/off_topic.py NAME=FOLDER...`

A NAME with a table in benchmarks/labels/ is a scrape. Half of Sports and of Dishes set the
constants, so only the other half is scored. Any other NAME is a clean archive with a folder per
class, and the share that it loses is reported. The peers get Rennet's features. SelfClean's ranking
is run without its own pretraining, and needs `pip install selfclean`.
"""

import hashlib
import sys
from pathlib import Path

import numpy as np
import polars as pl
from cleanlab.outlier import OutOfDistribution
from cleanvision import Imagelab
from scipy.cluster.hierarchy import single
from scipy.spatial.distance import pdist
from selfclean.scoring.lad_scoring import LAD
from sklearn.metrics import roc_auc_score

import rennet
from rennet.config import Embed, OffTopic
from rennet.filtering.off_topic import find_off_topic
from rennet.images.fingerprints import fingerprint_files
from rennet.project.checked_files import LocalFile

LABELS, DEVELOPED_ON, MOST_CLEAN = Path(__file__).with_name("labels"), ("sports", "dishes"), 1500


def scored(folder, images):
    """The distinct readable `images` with their `off_topic` scores, and their features."""
    files = [LocalFile.at(folder / path) for path in images["path"]]
    images = images.with_columns(
        md5=pl.Series(file.md5 for file in files),
        label=pl.col("path").str.extract(r"([^/]*)/[^/]*$"),
    )
    readable = fingerprint_files(files, reduced=True).filter(pl.col("width") > 0)["md5"]
    images = images.filter(pl.col("md5").is_in(readable.implode()))
    images = images.unique("md5", keep="first", maintain_order=True)
    features = rennet.embed(folder / path for path in images["path"])
    return find_off_topic(images, features, Embed()), features


def peers(paths, features):
    ranked = LAD().calc_scores(single(pdist(features, "cosine") / 2), global_leaves=False)
    lab = Imagelab(filepaths=paths)
    checks = ("dark", "light", "blurry", "low_information", "odd_aspect_ratio", "odd_size")
    lab.find_issues({check: {} for check in checks}, verbose=False)
    return {
        "cleanlab": -OutOfDistribution().fit_score(features=features, verbose=False),
        "SelfClean": -np.array([score for score, _ in sorted(ranked, key=lambda row: row[1])]),
        "cleanvision": -lab.issues.loc[paths].filter(like="_score").min(axis=1).to_numpy(),
    }


def scrape(name, folder):
    images, features = scored(folder, pl.read_csv(LABELS / f"{name}.csv"))
    images = images.with_columns(**peers([str(folder / path) for path in images["path"]], features))
    if name in DEVELOPED_ON:
        images = images.filter(pl.col("md5").str.contains("[13579bdf]$"))
    known = images.filter(pl.col("judgement").is_in(["good", "junk"]))
    junk = (known["judgement"] == "junk").to_numpy()
    columns = ("off_topic", "cleanlab", "SelfClean", "cleanvision")
    errors = [f"{1 - roc_auc_score(junk, known[column]):.3f}" for column in columns]
    leaves = images.filter(pl.col("off_topic") >= OffTopic().threshold)
    counts = [
        f"{len(leaves.filter(judgement=kind))} of {len(images.filter(judgement=kind))}"
        for kind in ("junk", "unsure", "good")
    ]
    print("|", " | ".join([name, *errors, *counts]), "|", flush=True)


def clean(name, folder):
    paths = [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]
    paths.sort(key=lambda path: hashlib.md5(path.encode()).digest())
    images, _ = scored(folder, pl.DataFrame({"path": paths[:MOST_CLEAN]}))
    lost = (images["off_topic"] >= OffTopic().threshold).sum()
    print(f"| {name} | | | | | | | {lost} of {len(images)} |", flush=True)


if __name__ == "__main__":
    print("| 1 − AUROC | Rennet | cleanlab | SelfClean | cleanvision | junk | unsure | good |")
    for argument in sys.argv[1:]:
        name, _, folder = argument.partition("=")
        (scrape if (LABELS / f"{name}.csv").exists() else clean)(name, Path(folder))
