"""The table of links between pictures, and the groups and scenes that follow from it."""

from collections import Counter

import numpy as np
import polars as pl

from rennet.archive.inventory import best_first
from rennet.copies.copy_fixes import CopyDecisions, correct_links
from rennet.copies.hash_search import hash_pairs
from rennet.numerics.components import component_roots

# `a` and `b` are MD5s. A link from the hash rule has only `a`, `b` and `kind`.
LINKS_SCHEMA = pl.Schema(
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
    """One row per MD5, best first, with its hashes and its first `path`."""
    by_content = best_first(images).group_by("md5", maintain_order=True)
    return by_content.agg(pl.first("path", "dhash", "ahash"))


def hash_links(pictures: pl.DataFrame, radius: int) -> pl.DataFrame:
    """Link pictures by the paper's hash rule: each group's best picture to each of its others."""
    a, b = hash_pairs(pictures["dhash"].to_numpy(), pictures["ahash"].to_numpy(), radius).T
    return as_copies(pl.DataFrame({"a": pictures["md5"].gather(a), "b": pictures["md5"].gather(b)}))


def as_copies(ends: pl.DataFrame) -> pl.DataFrame:
    """Turn a table of `a` and `b` into copy links with no evidence, as the hash rule makes."""
    copies = ends.select("a", "b", kind=pl.lit("copy"))
    return pl.concat([LINKS_SCHEMA.to_frame(), copies], how="diagonal")


def name_groups(images: pl.DataFrame, links: pl.DataFrame) -> pl.DataFrame:
    """Add each image's `group`, `scene` and `overlaps`.

    Groups are the connected components of the copy links, and scenes those of the copy and scene
    links. Each is named by its least MD5, so that it keeps its name, and its split, as the archive
    grows. `overlaps` lists the other groups to which the image's group has a `part` link.
    """
    md5s = images["md5"].unique().sort()

    def least_md5(*kinds: str) -> pl.Series:
        ends = links.filter(pl.col("kind").is_in(kinds)).select("a", "b")
        pairs = np.stack([md5s.search_sorted(end).to_numpy() for end in ends], axis=1)
        return md5s.gather(component_roots(len(md5s), pairs))

    names = pl.DataFrame(
        {"md5": md5s, "group": least_md5("copy"), "scene": least_md5("copy", "scene")}
    )
    parts = links.filter(kind="part").select(pl.col("a", "b").replace(md5s, names["group"]))
    overlaps = (
        pl.concat([parts.select(group="a", other="b"), parts.select(group="b", other="a")])
        .filter(pl.col("group") != pl.col("other"))
        .group_by("group")
        .agg(overlaps=pl.col("other").unique().sort())
    )
    names = names.join(overlaps, on="group", how="left")
    return images.join(names, on="md5", maintain_order="left")


def group_with_fixes(
    images: pl.DataFrame, links: pl.DataFrame, decisions: CopyDecisions
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Apply the user's decisions to `links`, and return the corrected links and the groups.

    So that the split can measure the decisions' effect, each image also gets the `group_unaided`
    and `scene_unaided` that it would have without them. `copy_fixes` counts the decisions on its
    MD5, each under the lower MD5 of its pair.
    """
    images = images.select("path", "label", "md5")
    unaided = name_groups(images, links)
    corrected = correct_links(links, images, decisions)
    return corrected, name_groups(images, corrected).with_columns(
        group_unaided=unaided["group"],
        scene_unaided=unaided["scene"],
        copy_fixes=pl.col("md5").replace_strict(
            Counter(lower for lower, _ in decisions), default=0, return_dtype=pl.Int64
        ),
    )


def count_groups(groups: pl.DataFrame) -> dict[str, int]:
    """The `group` stage's metrics. A group's size is in files, and a scene's in groups."""
    per_group = groups.group_by("group").agg(
        pl.first("scene"), files=pl.len(), labels=pl.n_unique("label")
    )
    return per_group.select(
        groups=pl.len(),
        groups_with_copies=(pl.col("files") > 1).sum(),
        groups_across_labels=(pl.col("labels") > 1).sum(),
        largest_group=pl.max("files"),
        scenes=pl.n_unique("scene"),
        largest_scene=pl.len().over("scene").max(),
    ).row(0, named=True)


def with_paths(links: pl.DataFrame, pictures: pl.DataFrame) -> pl.DataFrame:
    """Add to each link a path for each end, their hash distances, and the evidence in words."""
    for end in "ab":
        hashes = pictures.select("md5", "path", "dhash", "ahash")
        links = links.join(
            hashes.select(pl.all().name.suffix(f"_{end}")), left_on=end, right_on=f"md5_{end}"
        )
    bits = {
        f"{name}_bits": pl.col(f"{name}_a").xor(pl.col(f"{name}_b")).bitwise_count_ones()
        for name in ("dhash", "ahash")
    }
    links = links.select(*LINKS_SCHEMA, "path_a", "path_b", **bits).sort("a", "b")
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
