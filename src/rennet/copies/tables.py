"""The tables of `rennet dupes` and `rennet leaks`."""

from collections import defaultdict, deque

import polars as pl

from rennet.archive.inventory import UNREADABLE, best_first
from rennet.copies.groups import name_groups

IDENTICAL = "identical bytes"
# From the worst leak to the least.
LEAK_KINDS = {"exact": "exact", "copy": "copy", "part": "copy", "scene": "scene"}


def duplicates_table(files: pl.DataFrame, links: pl.DataFrame) -> pl.DataFrame:
    """A row per file, by path. Following `copy_of` from any image leads to the one that is kept.

    `files` is from `judge_files`, and `links` from `with_paths`.
    """
    images = best_first(name_groups(files.filter(pl.col("reason").is_null()), links))
    images = images.with_columns(keep=pl.col("group").is_first_distinct())
    steps = _steps_towards(images.filter("keep")["md5"].to_list(), links)
    first = pl.col("path").first().over("md5")
    repeated = pl.col("path") != first
    overlapped = pl.col("overlaps").list.first().replace(*images.filter("keep")["group", "path"])
    images = images.join(steps, on="md5", how="left", maintain_order="left").select(
        "path",
        "group",
        "keep",
        copy_of=pl.when(repeated).then(first).otherwise("copy_of"),
        evidence=pl.when(repeated).then(pl.lit(IDENTICAL)).otherwise("evidence"),
        overlaps=overlapped,
    )
    status = pl.when(pl.col("reason").is_null()).then(pl.lit("ok"))
    return files.join(images, on="path", how="left", maintain_order="left").select(
        "path",
        status.when(UNREADABLE)
        .then(pl.lit("unreadable"))
        .otherwise(pl.lit("not_image"))
        .alias("status"),
        pl.coalesce(pl.format("{}: {}", "reason", "detail"), "reason").alias("reason"),
        "group",
        pl.col("keep").fill_null(False),
        "copy_of",
        "evidence",
        "overlaps",
        "width",
        "height",
    )


def _steps_towards(kept: list[str], links: pl.DataFrame) -> pl.DataFrame:
    """For each other `md5`, the first link of a shortest path to a kept picture."""
    around = defaultdict(list)
    for row in links.filter(kind="copy").iter_rows(named=True):
        around[row["a"]].append((row["b"], row["path_a"], row["evidence"]))
        around[row["b"]].append((row["a"], row["path_b"], row["evidence"]))
    steps, reached, waiting = [], set(kept), deque(kept)
    while waiting:
        for step in around.get(waiting.popleft(), []):
            if step[0] not in reached:
                steps.append(step)
                reached.add(step[0])
                waiting.append(step[0])
    schema = dict.fromkeys(["md5", "copy_of", "evidence"], pl.String)
    return pl.DataFrame(steps, schema=schema, orient="row")


def leaks_table(test: pl.DataFrame, train: pl.DataFrame, links: pl.DataFrame) -> pl.DataFrame:
    """Each leaking test image, by path, with the training image that it is most like.

    `test` and `train` have a `path` and an `md5`, and `links` is from `with_paths`.
    """
    about = "kind", "evidence", "inliers"
    same = test.select(md5="md5", other="md5", kind=pl.lit("exact"), evidence=pl.lit(IDENTICAL))
    both_ways = [links.select(*about, md5=one, other=two) for one, two in ("ab", "ba")]
    firsts = train.sort("path").unique("md5", keep="first").select(other="md5", train_path="path")
    return (
        pl.concat([same.unique(), *both_ways], how="diagonal")
        .filter(pl.col("kind").is_in(list(LEAK_KINDS)))
        .join(firsts, on="other")
        .sort(pl.col("kind").cast(pl.Enum(list(LEAK_KINDS))), -pl.col("inliers"), "train_path")
        .unique("md5", keep="first")
        .join(test.select("md5", test_path="path"), on="md5")
        .select("test_path", "train_path", pl.col("kind").replace(LEAK_KINDS), "evidence")
        .sort("test_path")
    )


def count_leaks(leaks: pl.DataFrame) -> dict[str, int]:
    return {kind: len(leaks.filter(kind=kind)) for kind in dict.fromkeys(LEAK_KINDS.values())}
