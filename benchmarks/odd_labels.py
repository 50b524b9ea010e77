"""How far do three odd labels move the filter? `python benchmarks/odd_labels.py FOLDER LABELS.csv`

LABELS.csv has the `path` and `keep` of every image. The odd labels say no to good images that the
filter had kept.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

import rennet
from rennet.config import Embed, Filter
from rennet.filtering.active_learning import ask, with_prompts
from rennet.filtering.filter_probe import run_filter, starting_odds
from rennet.filtering.off_topic import find_off_topic

SEEDS, ODD, ROUND = range(20), 3, 10


def choose(images, features, wanted, count, in_order, rng):
    """Rows to label: at random, or ten at random and the rest as Rennet asks for them."""
    rows = rng.choice(len(wanted), ROUND if in_order else count, replace=False).tolist()
    inputs = with_prompts(features, starting_odds(images, None, Filter()))
    while len(rows) < count:
        rows += ask(inputs, {row: wanted[row] for row in rows}, [], ROUND)[0].tolist()
    return rows


def trial(images, features, wanted, rows, params, rng):
    """Accuracy on the unlabelled images before and after, and the share of them that leaves."""

    def passes(labels):
        filter_labels = {str(row): keep for row, keep in labels.items()}
        found = run_filter(images, features, None, filter_labels, params)
        return found.scores.fill_null(1).to_numpy() >= params.threshold

    labels = {row: wanted[row] for row in rows}
    before, rest = passes(labels), ~np.isin(np.arange(len(wanted)), rows)
    odd = rng.choice(np.flatnonzero(before & wanted & rest), ODD, replace=False)
    after = passes(labels | dict.fromkeys(odd, False))
    rest[odd] = False
    return [np.mean(one[rest]) for one in (before == wanted, after == wanted, before & ~after)]


def measure(images, features, wanted):
    print("| labels | filter | accuracy | after three odd labels | images that leave | at worst |")
    for count, in_order in ((40, False), (40, True), (100, True)):
        chosen = [
            choose(images, features, wanted, count, in_order, np.random.default_rng(s))
            for s in SEEDS
        ]
        chosen = [rows for rows in chosen if min(np.bincount(wanted[rows], minlength=2)) >= 5]
        for robust in (False, True):
            params, rng = Filter(robust=robust), np.random.default_rng(0)
            found = np.array(
                [trial(images, features, wanted, rows, params, rng) for rows in chosen]
            )
            figures = (f"{one:.1%}" for one in (*found.mean(axis=0), found[:, 2].max()))
            labels = f"{count} " + ("in Rennet's order" if in_order else "at random")
            print("|", " | ".join([labels, "robust" if robust else "the paper's", *figures]), "|")


if __name__ == "__main__":
    folder, truth = Path(sys.argv[1]), pl.read_csv(sys.argv[2])
    features = rennet.embed(folder / path for path in truth["path"])
    rows = pl.int_range(pl.len()).cast(pl.String)
    images = truth.select("path", md5=rows, label=pl.col("path").str.extract("^([^/]*)"))
    measure(
        find_off_topic(images, features, Embed()), features, (truth["keep"] == "yes").to_numpy()
    )
