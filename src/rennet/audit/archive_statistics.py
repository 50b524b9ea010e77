"""Statistics of the archive: its size at each step, and how evenly the filter treats labels."""

from typing import Any

import numpy as np
import polars as pl
from scipy import special  # `scipy.stats` would take half a second more to import.

from rennet.base.arrays import Floats
from rennet.project.fates import KEPT, SPLITS


def archive_table(images: pl.DataFrame) -> pl.DataFrame:
    """Count the images and classes at each step, as in the paper's Table 1.

    `images` are all labelled images, with `keep`, `canonical` and `fate`.
    """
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
    """Count each class's kept images, scenes and images per split, fewest scenes first."""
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


def retention_spread(images: pl.DataFrame) -> dict[str, Any]:
    """Measure how the share of images that the filter keeps varies between labels.

    It also tests whether that share depends on a label's size (Pearson's r), or on whether the
    label is merged (Welch's t-test).
    """
    folders = (
        images.group_by("label")
        .agg(pl.first("canonical"), size=pl.len(), share=pl.mean("keep"), is_class=KEPT.any())
        .sort("label")
    )
    classes = folders.filter("is_class").with_columns(merged=pl.len().over("canonical") > 1)
    merged, unmerged = (classes.filter(merged=flag)["share"] for flag in (True, False))
    spread = {
        "mean": folders["share"].mean(),
        "sd": folders["share"].std(),
        "merged_mean": merged.mean(),
        "unmerged_mean": unmerged.mean(),
    }
    if min(folders["share"].n_unique(), folders["size"].n_unique()) > 1:
        r = float(np.corrcoef(folders["size"], folders["share"])[0, 1])
        p = special.betainc(len(folders) / 2 - 1, 0.5, 1 - r * r) if len(folders) > 2 else 1
        spread |= {"size_correlation": r, "size_p": float(p)}
    if min(merged.n_unique(), unmerged.n_unique()) > 1:
        spread["merged_p"] = _welch_p(merged.to_numpy(), unmerged.to_numpy())
    return spread


def _welch_p(first: Floats, second: Floats) -> float:
    """The two-sided p-value of Welch's t-test."""
    counts = np.array([len(first), len(second)])
    variances = np.array([first.var(ddof=1), second.var(ddof=1)]) / counts
    freedom = variances.sum() ** 2 / (variances**2 / (counts - 1)).sum()
    t = abs(first.mean() - second.mean()) / variances.sum() ** 0.5
    return float(2 * special.stdtr(freedom, -t))


def score_histogram(images: pl.DataFrame) -> pl.DataFrame:
    """Count the filter's scores in 20 bins, named by midpoint. With no filter, all are 0."""
    counts, _ = np.histogram(images["score"].drop_nulls().to_numpy(), bins=20, range=(0, 1))
    return pl.DataFrame({"score": (np.arange(20) + 0.5) / 20, "images": counts})
