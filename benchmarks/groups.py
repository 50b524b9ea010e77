"""How well the draw balances a table's groups: python benchmarks/groups.py CSV GROUP LABEL."""

import sys

import numpy as np
import polars as pl

from rennet.split.balancing import draw_units
from rennet.split.draw import draw_scenes

SHARES, SEEDS = {"val": 0.15, "test": 0.15}, range(20)
DRAWS = {
    "each group drawn as a scene": lambda rows, seed: draw_scenes(rows.iter_rows(), SHARES, seed),
    "Rennet's draw": lambda rows, seed: draw_units(rows, SHARES, seed),
}


def measure(rows, draw, seed):
    def fates(drawn):
        return pl.col("group").replace_strict(drawn)

    drawn, fewer = draw(rows, seed), rows.sample(fraction=0.98, seed=seed)
    tested = rows.with_columns(test=fates(drawn) == "test")
    by_class = tested.group_by("label").agg(pl.mean("test"))["test"]
    moved = fewer.select((fates(drawn) != fates(draw(fewer, seed))).mean()).item()
    largest = tested.filter("test")["group"].unique_counts().max() / tested["test"].sum()
    return tested["test"].mean(), (by_class - SHARES["test"]).abs().mean(), moved, largest


def main(path, group, label):
    rows = pl.read_csv(path, infer_schema=False).select(group=group, label=label).drop_nulls()
    print(
        "| | test share | a class's mean distance from 15% | images that 2% more rows move "
        "| the largest group's share of test, at worst |"
    )
    print("|---|---|---|---|---|")
    for name, draw in DRAWS.items():
        share, distance, moved, largest = np.array([measure(rows, draw, seed) for seed in SEEDS]).T
        print(
            f"| {name} | {share.min():.1%} to {share.max():.1%} | "
            f"{100 * distance.mean():.1f} points | {moved.mean():.1%} | {largest.max():.0%} |"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
