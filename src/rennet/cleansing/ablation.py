"""An ablation of the cleansing rule: the accuracy of `QuickRecognisers` under each part of it."""

from collections.abc import Iterator
from itertools import product
from typing import Any, get_args

import numpy as np
import polars as pl

from rennet.base.arrays import Bools, Floats
from rennet.base.progress import track
from rennet.cleansing.criteria import Rule, with_floor
from rennet.cleansing.quick_recognisers import QuickRecognisers
from rennet.config import Cleanse, Vote
from rennet.split.arms import RandomRemoval, Task

SHARES = (1.0, 0.95, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3)
# The margins that are tried if the params have none above 0.
THRESHOLDS = [0.2, 0.5]


def ablation_tables(
    assessed: pl.DataFrame, arm: pl.DataFrame, features: Floats, params: Cleanse
) -> dict[str, pl.DataFrame]:
    """Make two tables of accuracy: by the `criteria` applied, and by the `share_kept`.

    `arm` is the canonical arm. `assessed` is the cleanse stage's table, with the arm's training
    images in the same order. If cleansing could not run, there are no tables.
    """
    if assessed["doubt"].has_nulls():
        return {}
    task = Task.of(arm)
    recognisers, targets = QuickRecognisers(features, task, ("val", "test")), task.labels("train")
    doubt, removal = (
        assessed["doubt"].to_numpy(),
        RandomRemoval(arm.filter(fate="train"), params.seed),
    )
    known: dict[bytes, dict[str, Any]] = {}

    def scored(keep: Bools) -> dict[str, Any]:
        if (key := np.packbits(keep).tobytes()) in known:
            return known[key]
        row = known[key] = {"share_kept": float(keep.mean())}
        for recogniser in (recognisers.probe, recognisers.neighbour):
            row |= {
                f"{recogniser.__name__}_{fate}": float(right.mean())
                for fate, right in recogniser(keep).items()
            }
        return row

    def floored(keep: Bools) -> Bools:
        return with_floor(keep, doubt, targets, params.floor)

    criteria = [
        {"classifiers": "none", "criteria": "none"} | scored(np.ones(len(doubt), bool)),
        {"classifiers": "as chosen", "criteria": "as chosen"} | scored(assessed["keep"].to_numpy()),
        *(settings | scored(floored(keep)) for settings, keep in _rules(assessed, params)),
    ]
    shares, places = [], np.argsort(np.argsort(doubt, kind="stable"))
    for share in track(SHARES, len(SHARES), "Trying other shares of the images"):
        keep = floored(places < share * len(doubt))
        ways = {"most doubted": keep, "at random": removal.like(keep)}
        shares += [{"removed": way} | scored(kept) for way, kept in ways.items()]
    first = "classifiers", "criteria", "threshold"
    return {
        "criteria": pl.DataFrame(criteria).select(*first, pl.exclude(first)),
        "share_kept": pl.DataFrame(shares),
    }


def _rules(assessed: pl.DataFrame, params: Cleanse) -> Iterator[tuple[dict[str, Any], Bools]]:
    """Yield each variant of the paper's rule, and the images that it keeps. Doubt is ignored.

    The variants are each criterion alone and both, under each classifier and each vote.
    """
    names = [c.removeprefix("margin:") for c in assessed.columns if c.startswith("margin:")]
    panels: dict[str, tuple[list[str], Vote]] = {name: ([name], "all") for name in names}
    if len(names) > 1:
        panels |= {f"{vote} of {len(names)}": (names, vote) for vote in get_args(Vote)}
    thresholds = sorted(set(params.thresholds) - {0}) or THRESHOLDS
    parts = [("match", 0.0), *product(("margin", "both"), thresholds)]
    for panel, (members, vote) in panels.items():
        margin = assessed.select(f"margin:{name}" for name in members).to_numpy()
        matches = np.column_stack(
            [assessed[f"preferred:{name}"] == assessed["canonical"] for name in members]
        )
        for part, threshold in parts:
            keep = Rule(threshold, vote, match=part != "margin").passes(margin, matches)
            yield {"classifiers": panel, "criteria": part, "threshold": threshold}, keep
