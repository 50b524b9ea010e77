"""The tables of `rennet dupes` and `rennet leaks`."""

from collections import defaultdict, deque

import polars as pl

from rennet.archive.inventory import STATUS, best_first
from rennet.copies.groups import name_groups

IDENTICAL = "identical bytes"
# The kind of leak that each kind of link counts as, from the worst to the mildest.
LEAK_KINDS = {"exact": "exact", "copy": "copy", "part": "copy", "scene": "scene"}


def duplicates_table(files: pl.DataFrame, links: pl.DataFrame) -> pl.DataFrame:
    """One row per file, by path. Following `copy_of` always leads to the copy that is kept.

    `files` lists every file, with a `reason` if it is not a readable image. `links` is from
    `with_paths`.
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
    return files.join(images, on="path", how="left", maintain_order="left").select(
        "path",
        STATUS.alias("status"),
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
    """Give each picture that is not `kept` a `copy_of`, one link nearer to a kept one.

    This is a breadth-first search over the copy links, from all kept pictures at once.
    """
    steps_from = defaultdict(list)
    for row in links.filter(kind="copy").iter_rows(named=True):
        steps_from[row["a"]].append((row["b"], row["path_a"], row["evidence"]))
        steps_from[row["b"]].append((row["a"], row["path_b"], row["evidence"]))
    steps, reached, waiting = [], set(kept), deque(kept)
    while waiting:
        for step in steps_from.get(waiting.popleft(), []):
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
    link_columns = "kind", "evidence", "inliers"
    identical = test.select(
        md5="md5", other="md5", kind=pl.lit("exact"), evidence=pl.lit(IDENTICAL)
    )
    both_ways = [
        links.select(*link_columns, md5=this_end, other=other_end)
        for this_end, other_end in ("ab", "ba")
    ]
    train_paths = (
        train.sort("path").unique("md5", keep="first").select(other="md5", train_path="path")
    )
    return (
        pl.concat([identical.unique(), *both_ways], how="diagonal")
        .filter(pl.col("kind").is_in(list(LEAK_KINDS)))
        .join(train_paths, on="other")
        .sort(pl.col("kind").cast(pl.Enum(list(LEAK_KINDS))), -pl.col("inliers"), "train_path")
        .unique("md5", keep="first")
        .join(test.select("md5", test_path="path"), on="md5")
        .select("test_path", "train_path", pl.col("kind").replace(LEAK_KINDS), "evidence")
        .sort("test_path")
    )


def shared_user_groups(test: pl.DataFrame, train: pl.DataFrame) -> pl.DataFrame:
    """A row like those of `leaks_table` for each test image whose `user_group` is also in train."""
    first = train.drop_nulls("user_group").group_by("user_group").agg(train_path=pl.min("path"))
    shared = test.select("user_group", test_path="path").join(first, on="user_group")
    evidence = pl.format("both are in your group {}", "user_group")
    return shared.select("test_path", "train_path", kind=pl.lit("group"), evidence=evidence).sort(
        "test_path"
    )


def with_shared_user_groups(
    leaks: pl.DataFrame, test: pl.DataFrame, train: pl.DataFrame
) -> pl.DataFrame:
    """Add the shared user groups to `leaks`. One is a worse leak than a scene, but not a copy."""
    scene = pl.col("kind") == "scene"
    worst_first = [leaks.filter(~scene), shared_user_groups(test, train), leaks.filter(scene)]
    return pl.concat(worst_first).unique("test_path", keep="first").sort("test_path")


def count_leaks(leaks: pl.DataFrame) -> dict[str, int]:
    return {kind: len(leaks.filter(kind=kind)) for kind in dict.fromkeys(LEAK_KINDS.values())}
