"""The table of links between pictures, and the groups and scenes that follow from it."""

import numpy as np
import polars as pl

from rennet.archive.inventory import best_first
from rennet.copies.hash_search import hash_pairs
from rennet.numerics.components import first_of

# `a` and `b` are MD5s. A link of the hash rule has no more than them and its `kind`.
LINKS = pl.Schema(
    {
        "a": pl.String,
        "b": pl.String,
        "kind": pl.String,
        "inliers": pl.Int64,
        "agreement": pl.Float64,
        "cover_a": pl.Float64,
        "cover_b": pl.Float64,
        "mirrored": pl.Boolean,
        "degrees": pl.Int64,
    }
)


def distinct_pictures(images: pl.DataFrame) -> pl.DataFrame:
    """A row per MD5, best first, with its hashes, its first `path` and all of its `labels`."""
    by_content = best_first(images).group_by("md5", maintain_order=True)
    return by_content.agg(pl.first("path", "dhash", "ahash"), labels=pl.col("label").drop_nulls())


def hash_links(pictures: pl.DataFrame, radius: int) -> pl.DataFrame:
    """The paper's rule, as a link from the best picture of each group to each of the others."""
    a, b = hash_pairs(pictures["dhash"].to_numpy(), pictures["ahash"].to_numpy(), radius).T
    return as_copies(pl.DataFrame({"a": pictures["md5"].gather(a), "b": pictures["md5"].gather(b)}))


def as_copies(ends: pl.DataFrame) -> pl.DataFrame:
    """Links of the hash rule between each `a` and `b`."""
    copies = ends.select("a", "b", kind=pl.lit("copy"))
    return pl.concat([LINKS.to_frame(), copies], how="diagonal")


def name_groups(images: pl.DataFrame, links: pl.DataFrame) -> pl.DataFrame:
    """Add each image's `group` and `scene`, and `overlaps`: the groups that it shares a part with.

    Each is named by its least MD5, so that it keeps its name, and its split, as the archive grows.
    """
    md5s = images["md5"].unique().sort()

    def named(*kinds: str) -> pl.Series:
        ends = links.filter(pl.col("kind").is_in(kinds)).select("a", "b")
        pairs = np.stack([md5s.search_sorted(end).to_numpy() for end in ends], axis=1)
        return md5s.gather(first_of(len(md5s), pairs))

    names = pl.DataFrame({"md5": md5s, "group": named("copy"), "scene": named("copy", "scene")})
    parts = links.filter(kind="part").select(pl.col("a", "b").replace(md5s, names["group"]))
    overlaps = (
        pl.concat([parts.select(group="a", other="b"), parts.select(group="b", other="a")])
        .filter(pl.col("group") != pl.col("other"))
        .group_by("group")
        .agg(overlaps=pl.col("other").unique().sort())
    )
    names = names.join(overlaps, on="group", how="left")
    return images.join(names, on="md5", maintain_order="left")


def with_paths(links: pl.DataFrame, pictures: pl.DataFrame) -> pl.DataFrame:
    """Add a path of each end, the bits by which their hashes differ, and the evidence in words."""
    for end in "ab":
        own = pictures.select("md5", "path", "dhash", "ahash")
        links = links.join(
            own.select(pl.all().name.suffix(f"_{end}")), left_on=end, right_on=f"md5_{end}"
        )
    bits = {
        f"{name}_bits": pl.col(f"{name}_a").xor(pl.col(f"{name}_b")).bitwise_count_ones()
        for name in ("dhash", "ahash")
    }
    links = links.select(*LINKS, "path_a", "path_b", **bits).sort("a", "b")
    return links.with_columns(evidence=_in_words())


def _in_words() -> pl.Expr:
    def percent(share: pl.Expr) -> pl.Expr:
        return (100 * share).round().cast(pl.Int64)

    cover = percent(pl.min_horizontal("cover_a", "cover_b"))
    scene = pl.col("agreement").is_null()
    remarks = [
        pl.when(pl.col("inliers") > 0).then(pl.format("{} keypoints match", "inliers")),
        pl.format("{}% of the detail agrees", percent(pl.col("agreement"))),
        pl.when(scene).then(pl.format("they span {}% or more of both", cover)),
        pl.when(~scene & (cover < 95)).then(pl.format("one shows {}% of the other", cover)),
        pl.when("mirrored").then(pl.lit("mirrored")),
        pl.when(pl.col("degrees") != 0).then(pl.format("turned {}°", pl.col("degrees").abs())),
    ]
    by_hash = pl.format("the hashes differ by {} and {} bits", "dhash_bits", "ahash_bits")
    verified = pl.concat_str(remarks, separator=", ", ignore_nulls=True)
    return pl.when(pl.col("inliers").is_null()).then(by_hash).otherwise(verified)
