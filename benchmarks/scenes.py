"""Does a split by scene match one made by hand? `python benchmarks/scenes.py FOLDER`

FOLDER has `train/` and `test/` with no scene in common. They are pooled, and split again.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

import rennet
from rennet.archive.in_place import open_folder
from rennet.config import Group
from rennet.copies.groups import name_groups
from rennet.copies.search import link_images
from rennet.numerics.logistic import fit_path
from rennet.split.draw import draw_scenes

SEEDS = range(10)


def find_scenes(images, sources, features, method="verified"):
    def known(files):
        return np.array([features[md5] for md5 in files])

    return name_groups(images, link_images(images, sources, known, Group(method=method)))


def with_fates(images, shares, seed):
    kept = images.unique(["group", "label"], keep="first", maintain_order=True)
    split_of = draw_scenes(kept.select("scene", "label").iter_rows(), shares, seed)
    return kept.with_columns(fate=pl.col("scene").replace_strict(split_of))


def top1(images, features):
    x = np.array([features[md5] for md5 in images["md5"]])
    names, y = np.unique(images["label"], return_inverse=True)
    test = (images["fate"] == "test").to_numpy()
    [model] = fit_path(x[~test], y[~test], len(names), [0.1])
    return 100 * np.mean(model.probs(x[test]).argmax(axis=1) == y[test])


def spread(values):
    return f"{np.mean(values):.1f}% ({min(values):.1f} to {max(values):.1f})"


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    with open_folder(folder) as archive:
        images = archive.images
        embedded = rennet.embed(folder / path for path in images["path"])
        known = archive.sources, dict(zip(images["md5"], embedded, strict=True))
        given = images.with_columns(fate=pl.col("path").str.extract("^(train|test)/"))
        print(f"The given split: {top1(given, known[1]):.1f}%")
        units = {"filename": images.with_columns(group="path", scene="path")}
        units |= {method: find_scenes(images, *known, method) for method in ("hash", "verified")}
        for name, table in units.items():
            halves = [with_fates(table, {"test": 0.5}, seed) for seed in SEEDS]
            print(
                f"In half by {name}: {spread([top1(half, known[1]) for half in halves])}, with "
                f"{table['scene'].n_unique():,} scenes and {1 - len(halves[0]) / len(images):.1%} "
                "dropped as copies"
            )

        moved = []
        for seed in SEEDS[:5]:
            fewer = find_scenes(images.sample(fraction=1 / 1.05, seed=seed), *known)
            shares = {"val": 0.15, "test": 0.15}
            before, after = (with_fates(one, shares, seed) for one in (fewer, units["verified"]))
            both = before.join(after, on="path")
            moved.append(100 * (both["fate"] != both["fate_right"]).mean())
        print(f"Adding 5% more images moves {spread(moved)} of the old ones.")
