"""The images that stand for a class, beside one that is in doubt."""

import polars as pl
import polars.selectors as cs

from rennet.cleansing.evidence import PROBABLY
from rennet.project.paths import CLEANSE, FILTERED
from rennet.review.run import Run

# How many are chosen for each label. Some may be dropped or moved before the next run.
MOST = 20


def trusted_examples(run: Run) -> dict[str, list[str]]:
    """For each raw label, the MD5s of its surest training images, all of different scenes.

    An image is left out if its label is doubted, another class is preferred, or it is off topic.
    Those that the user has confirmed come first.
    """
    judged = run.project.read(CLEANSE)
    if "preferred" in judged:
        agreed = pl.col("keep") & (pl.col("preferred") == pl.col("canonical"))
        own = pl.mean_horizontal(cs.starts_with("own:"), 1 - pl.col("doubt"))
        judged = judged.select("path", agreed=agreed & (pl.col("doubt") < PROBABLY), own=own)
    else:  # No arm needed cleansing, so only the off-topic scores can tell.
        judged = judged.select("path", agreed=True, own=1.0)
    filtered = run.project.read(FILTERED)
    off_topic = pl.col("off_topic").fill_null(0) if "off_topic" in filtered else pl.lit(0.0)
    confirmed = pl.col("reason").is_in(["confirmed", "relabelled"])
    images = (
        run.images.filter(fate="train")
        .join(judged, on="path")
        .join(filtered.select("path", on_topic=1 - off_topic), on="path")
        .filter(confirmed | (pl.col("agreed") & (pl.col("on_topic") > PROBABLY)))
    )
    return _first(images.sort(~confirmed, -pl.col("own") * pl.col("on_topic"), "md5"))


def any_examples(run: Run) -> dict[str, list[str]]:
    """`trusted_examples`, and for a label that has none, whichever of its images may be shown."""
    return _first(run.images.sort(pl.col("fate") != "train", "md5")) | run.once(trusted_examples)


def _first(images: pl.DataFrame) -> dict[str, list[str]]:
    distinct = images.unique(["label", "scene"], keep="first", maintain_order=True)
    return dict(distinct.group_by("label").agg(pl.col("md5").head(MOST)).iter_rows())
