"""How well does the filter do from words, and from few labels?

`python benchmarks/prompts.py FOLDER LABELS.csv KEEP DROP`. LABELS.csv has the `path` and `keep` of
every image. KEEP and DROP are prompts, separated by semicolons. A fifth argument stops after
the prompts.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

import rennet
from rennet.base.wording import points
from rennet.config import Embed, Filter
from rennet.encoders.zero_shot import prompt_odds
from rennet.filtering.active_learning import ask, with_prompts
from rennet.filtering.filter_probe import run_filter
from rennet.numerics.statistics import across_seeds

SEEDS, ROUND = range(10), 10


def figures(passed, wanted):
    hits = (passed & wanted).sum()
    return np.mean(passed == wanted), hits / passed.sum(), hits / wanted.sum()


def trial(images, features, odds, wanted, seed):
    """Labels come from two thirds of the images, and the filter is judged on the rest."""
    order = np.random.default_rng(seed).permutation(len(images))
    judged, offered = np.split(order, [len(order) // 3])
    inputs = with_prompts(features, odds)[offered]

    def judge(places):
        verdicts = {images["md5"][row]: wanted[row] for row in offered[places].tolist()}
        scores = run_filter(images, features, odds, verdicts, Filter()).scores
        passed = scores.fill_null(1).to_numpy() >= 0.5  # With too few labels, everything stays.
        whole = np.mean((passed == wanted) | images["md5"].is_in(list(verdicts)).to_numpy())
        return *figures(passed[judged], wanted[judged]), whole

    asked = []
    while len(asked) < 100:
        asked += ask(inputs, {row: wanted[offered[row]] for row in asked}, [], ROUND)[0].tolist()
    at_once = ask(inputs, {}, [], 100)[0]
    return {
        "100 at random": judge(slice(100)),
        "208 at random": judge(slice(208)),
        f"100 in Rennet's order, {ROUND} at a time": judge(asked),
        "100 in Rennet's order, all at once": judge(at_once),
    }


if __name__ == "__main__":
    folder, labels = Path(sys.argv[1]), pl.read_csv(sys.argv[2])
    images, wanted = (
        labels.select("path", md5="path", label=pl.lit("")),
        (labels["keep"] == "yes").to_numpy(),
    )
    features = rennet.embed(folder / path for path in labels["path"])
    odds = prompt_odds(features, *(words.split(";") for words in sys.argv[3:5]), Embed())
    print(
        "Prompts alone: accuracy {:.1%}, precision {:.1%}, recall {:.1%}".format(
            *figures(odds >= 0, wanted)
        )
    )
    print("| prompts | labels | accuracy | precision | recall | whole folder | against 208 |")
    for name, own in (("yes", odds), ("no", None)) if not sys.argv[5:] else ():
        trials = [trial(images, features, own, wanted, seed) for seed in SEEDS]
        for way in trials[0]:
            means = (f"{mean:.1%}" for mean in np.mean([one[way] for one in trials], axis=0))
            gap = across_seeds(np.array([one[way][0] - one["208 at random"][0] for one in trials]))
            interval = f"[{points(gap.low)}, {points(gap.high)}]"
            print(f"| {name} | {way} | {' | '.join(means)} | {interval} |")
