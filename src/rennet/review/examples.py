"""The images that stand for a class, beside one that is in doubt."""

import polars as pl
import polars.selectors as cs

from rennet.project.fates import KEPT
from rennet.project.paths import CLEANSE, FILTERED
from rennet.review.run import Run

# How many are chosen for each label. Some may be dropped or moved before the next run.
MOST = 20
# A trusted image is more likely than not to have the right label, and to be on topic.
EVEN_ODDS = 0.5


def trusted_examples(run: Run) -> dict[str, list[str]]:
    """For each raw label, the MD5s of its surest training images, all of different scenes.

    An image is left out if its label is doubted, another class is preferred, or it is off topic.
    Those that the user has confirmed come first.
    """
    return _first(run.once(_surest_first).filter("trusted"))


def any_examples(run: Run) -> dict[str, list[str]]:
    """`trusted_examples`, filled up with the next surest of each label's images."""
    return _first(run.once(_surest_first))


def _surest_first(run: Run) -> pl.DataFrame:
    judged = run.project.read(CLEANSE)
    if "preferred" in judged:
        agreed = pl.col("keep") & (pl.col("preferred") == pl.col("canonical"))
        own = pl.mean_horizontal(cs.starts_with("own:"), 1 - pl.col("doubt"))
        judged = judged.select("path", agreed=agreed & (pl.col("doubt") < EVEN_ODDS), own=own)
    else:  # No arm needed cleansing, so only the off-topic scores can tell.
        judged = judged.select("path", agreed=True, own=1.0)
    filtered = run.project.read(FILTERED)
    if "off_topic" not in filtered:  # An earlier Rennet had no such score.
        filtered = filtered.with_columns(off_topic=0.0)
    filtered = filtered.select("path", on_topic=1 - pl.col("off_topic").fill_null(0))
    images = run.images.join(judged, on="path", how="left").join(filtered, on="path", how="left")
    confirmed = pl.col("reason").is_in(["confirmed", "relabelled"])
    in_train = pl.col("fate") == "train"
    trusted = in_train & (confirmed | (pl.col("agreed") & (pl.col("on_topic") > EVEN_ODDS)))
    return images.with_columns(trusted=trusted.fill_null(False)).sort(
        *(~pl.col("trusted"), ~in_train, ~KEPT, ~confirmed),
        *(-pl.col("own") * pl.col("on_topic"), "md5"),
        nulls_last=True,
    )


def _first(images: pl.DataFrame) -> dict[str, list[str]]:
    distinct = images.unique(["label", "scene"], keep="first", maintain_order=True)
    return dict(distinct.group_by("label").agg(pl.col("md5").head(MOST)).iter_rows())
