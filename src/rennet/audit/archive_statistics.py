"""The archive in numbers: its sizes at each step, its conflicts, and the filter's unevenness."""

from typing import Any

import numpy as np
import polars as pl
import scipy

from rennet.project.fates import KEPT, SPLITS


def archive_table(images: pl.DataFrame) -> pl.DataFrame:
    """The paper's Table 1. `images` are the labelled ones, with `keep`, `canonical` and fates."""
    filtered, kept = images.filter("keep"), images.filter(KEPT)
    sizes = kept.group_by("label").agg(pl.n_unique("group"))["group"].to_numpy()
    values = {
        "folders": images["label"].n_unique(),
        "readable images": len(images),
        "images kept by the filter": len(filtered),
        "distinct photographs": filtered["group"].n_unique(),
        "raw classes": len(sizes),
        "distinct images per class, median": np.median(sizes),
        "distinct images per class, mean": sizes.mean().round(1),
        "images in the recognition set": len(kept),
        **{fate: len(kept.filter(fate=fate)) for fate in SPLITS},
        "distinct photographs in test": kept.filter(fate="test")["group"].n_unique(),
        "canonical classes": kept["canonical"].n_unique(),
    }
    return pl.DataFrame({"quantity": list(values), "value": [f"{v:.10g}" for v in values.values()]})


def scenes_by_label(images: pl.DataFrame) -> pl.DataFrame:
    """Each class's kept images, its scenes and its splits. Those with fewest scenes come first."""
    return (
        images.filter(KEPT)
        .group_by("label")
        .agg(
            images=pl.len(),
            scenes=pl.n_unique("scene"),
            largest_scene=pl.col("scene").unique_counts().max(),
            **{fate: (pl.col("fate") == fate).sum() for fate in SPLITS},
        )
        .sort("scenes", "label")
    )


def conflicts(images: pl.DataFrame) -> dict[str, int]:
    """Photographs that sit under several labels."""
    filtered = images.filter("keep")

    def spanning(rows: pl.DataFrame, column: str) -> pl.DataFrame:
        return rows.filter(pl.col(column).n_unique().over("group") > 1)

    in_test = spanning(images.filter(fate="test"), "canonical")
    return {
        "groups_across_raw_labels": spanning(filtered, "label")["group"].n_unique(),
        "groups_across_canonical_labels": spanning(filtered, "canonical")["group"].n_unique(),
        "test_groups_across_canonical_labels": in_test["group"].n_unique(),
        "test_images_in_them": len(in_test),
    }


def retention_spread(images: pl.DataFrame) -> dict[str, Any]:
    """How unevenly the filter thins the labels, and whether that follows their size or merging."""
    folders = (
        images.group_by("label")
        .agg(pl.first("canonical"), size=pl.len(), share=pl.mean("keep"), is_class=KEPT.any())
        .sort("label")
    )
    classes = folders.filter("is_class").with_columns(merged=pl.len().over("canonical") > 1)
    merged, alone = (classes.filter(merged=flag)["share"] for flag in (True, False))
    found = {
        "mean": folders["share"].mean(),
        "sd": folders["share"].std(),
        "merged_mean": merged.mean(),
        "unmerged_mean": alone.mean(),
    }
    if min(folders["share"].n_unique(), folders["size"].n_unique()) > 1:
        by_size = scipy.stats.pearsonr(folders["size"].cast(pl.Float64), folders["share"])
        found |= {"size_correlation": float(by_size.statistic), "size_p": float(by_size.pvalue)}
    if min(merged.n_unique(), alone.n_unique()) > 1:
        found["merged_p"] = float(scipy.stats.ttest_ind(merged, alone, equal_var=False).pvalue)
    return found


def score_histogram(images: pl.DataFrame) -> pl.DataFrame:
    """Images per twentieth of the filter's scale, by its midpoint. All 0 with no filter."""
    counts, _ = np.histogram(images["score"].drop_nulls().to_numpy(), bins=20, range=(0, 1))
    return pl.DataFrame({"score": (np.arange(20) + 0.5) / 20, "images": counts})
