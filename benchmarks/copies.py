"""Compare tools at finding planted copies: `python benchmarks/copies.py FOLDER PHOTOGRAPHS COPIES`

Rennet runs with its defaults. Each other tool gets whichever threshold does best on these very
images. `--quick` runs only Rennet's default and imagededup's CNN. Each finder is timed with an
empty cache, after a run on a few files that takes imports and Numba's compiling out of the time.
"""

import argparse
import itertools
import shutil
import tempfile
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import polars as pl
import psutil

import rennet
from copy_peers import PEERS
from edits import EDITS, plant
from plain import plain_embedding
from rennet.archive.in_place import open_folder
from rennet.config import Group
from rennet.copies.groups import name_groups
from rennet.copies.search import link_images
from rennet.images.reading import open_image
from rennet.split.draw import draw_scenes
from timing import clocked, empty_cache, timed

PRECISION = 0.995
SHARES = {"val": 0.15, "test": 0.15}


@cache
def one_photograph(first, second):
    """Whether two source files are copies, by a slow check of their own.

    Real collections already hold copies, which must not count as false pairs. The check is the same
    for every tool, and shares no code with Rennet's comparison.
    """
    greys = [open_image(Path(path)).convert("L") for path in (first, second)]
    for grey in greys:
        grey.thumbnail((512, 512))
    a, b = map(np.asarray, greys)
    (here, codes), (there, others) = (cv2.SIFT.create().detectAndCompute(g, None) for g in (a, b))
    if min(len(here), len(there)) < 20:
        return False
    nearest = cv2.BFMatcher().knnMatch(codes, others, 2)
    good = [
        (here[m.queryIdx].pt, there[m.trainIdx].pt)
        for m, n in nearest
        if m.distance < 0.75 * n.distance
    ]
    if len(good) < 20:
        return False
    affine, inliers = cv2.estimateAffine2D(*np.float32(good).transpose(1, 0, 2).copy())
    if affine is None or inliers.sum() < 20:
        return False
    warped, inside = (cv2.warpAffine(grey, affine, b.shape[::-1]) for grey in (a, np.ones_like(a)))
    return np.corrcoef(warped[inside > 0], b[inside > 0])[0, 1] > 0.95


def score(pairs, source_of, wanted):
    """Return the planted pairs found and the count of false pairs, at the best threshold.

    That is the lowest threshold that reaches PRECISION or, if none does, the highest.
    """
    found, false, best = set(), 0, None
    ranked = sorted(pairs, key=pairs.get, reverse=True)
    for _, tied in itertools.groupby(ranked, key=pairs.get):
        for pair in tied:
            if pair in wanted:
                found.add(pair)
            else:
                false += not one_photograph(*sorted(source_of[path] for path in pair))
        if best is None or len(found) >= PRECISION * (len(found) + false):
            best = set(found), false
        if false > (1 - PRECISION) / PRECISION * len(wanted):
            break
    return best or (found, false)


def rennet_pairs(folder, method):
    groups = rennet.find_duplicates(folder, method=method).group_by("group").agg("path")["path"]
    return {frozenset(pair): 1 for paths in groups for pair in itertools.combinations(paths, 2)}


def warm_up(find, folder, paths):
    with tempfile.TemporaryDirectory() as few:
        for path in paths:
            shutil.copy(folder / path, few)
        timed(find, Path(few))


def cpu_seconds():
    """The CPU time of this process and its helpers, whether or not they have ended."""
    this = psutil.Process()
    return sum(sum(one.cpu_times()[:4]) for one in [this, *this.children(recursive=True)])


def contest(folder, truth, edit_of, quick):
    source_of = dict(truth.select("path", "source").rows())
    contenders = {f"Rennet {m}": lambda f, m=m: rennet_pairs(f, m) for m in ("verified", "hash")}
    recalls = {}
    print(f"| finder | recall | precision | missed | false pairs | time | CPU |\n|{'---|' * 7}")
    for name, find in (contenders | PEERS).items():
        if quick and name not in ("Rennet verified", "imagededup CNN"):
            continue
        warm_up(find, folder, truth["path"][:8])
        before = cpu_seconds()
        pairs, seconds = timed(find, folder)
        cpu = cpu_seconds() - before
        found, false = score(pairs, source_of, edit_of)
        recalls[name] = [pair in found for pair in edit_of]
        precision = f"{len(found) / (len(found) + false):.2%}" if found else "-"
        figures = f"{len(found) / len(edit_of):.1%} | {precision} | {len(edit_of) - len(found)}"
        print(f"| {name} | {figures} | {false} | {seconds:.1f} s | {cpu:.1f} s |", flush=True)

    kinds = np.array(["two edits" if "+" in edit else edit for edit in edit_of.values()])
    print(f"\n| edit | copies | {' | '.join(recalls)} |\n|{'---|' * (2 + len(recalls))}")
    for kind in [*EDITS, "two edits"]:
        shares = (f"{np.mean(np.array(found)[kinds == kind]):.0%}" for found in recalls.values())
        print(f"| {kind} | {np.sum(kinds == kind)} | {' | '.join(shares)} |")


def splits(folder, edit_of):
    """Print how many planted copies cross a split, over ten seeds, and the search's time."""

    def crossing(units, seed):
        split_of = draw_scenes(units.select("scene", "label").iter_rows(), SHARES, seed)
        fate = {path: split_of[scene] for path, scene in units.select("path", "scene").rows()}
        return sum(len({fate[path] for path in pair}) > 1 for pair in edit_of)

    with empty_cache(), open_folder(folder) as archive:
        images = archive.images
        paths = [folder / path for path in images["path"]]
        features = dict(zip(images["md5"], rennet.embed(paths), strict=True))
        by_name = sum(crossing(images.with_columns(scene="path"), seed) for seed in range(10))
        print(f"\nA split by filename leaks {by_name / 10:.0f} twins. Of these, still crossing:")
        seconds = {}
        for method in ("verified", "hash"):
            known = archive.sources, lambda files: np.array([features[md5] for md5 in files])
            links, seconds[method] = clocked(link_images, images, *known, Group(method=method))
            left = sum(crossing(name_groups(images, links), seed) for seed in range(10))
            print(f"  {method}: {left / by_name:.1%}")
    _, plain = clocked(plain_embedding, paths)
    share = seconds["verified"] / plain
    print(f"verified: {seconds['verified']:.1f} s, {share:.2f} of the plain loop's {plain:.1f} s.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("photographs", type=int)
    parser.add_argument("copies", type=int)
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        truth = plant(options.folder, folder, options.photographs, options.copies)
        twins = truth.filter("is_copy").join(truth.filter(~pl.col("is_copy")), on="source")
        rows = twins.select("path", "path_right", "edit").rows()
        edit_of = {frozenset((a, b)): edit for a, b, edit in rows}
        negatives = truth.filter(~pl.col("is_copy"))["edit"].is_not_null().sum()
        print(f"{len(truth):,} files, {len(edit_of):,} copies, {negatives:,} hard negatives\n")
        contest(folder, truth, edit_of, options.quick)
        if not options.quick:
            splits(folder, edit_of)
