"""Give each image an `off_topic` score, from 0 to 1, for how foreign it is to its archive."""

import numpy as np
import polars as pl
from scipy.special import expit

from rennet.base.arrays import Floats
from rennet.base.progress import note
from rennet.config import Embed
from rennet.filtering.foreignness import CLEAR, measure_foreignness
from rennet.filtering.picture_kinds import are_photographs, kind_logits

# The score's log-odds rise by 1 for this much evidence.
EVIDENCE_PER_LOGIT = 2.0


def find_off_topic(images: pl.DataFrame, features: Floats, params: Embed) -> pl.DataFrame:
    """Add the column `off_topic` to `images`, which has `md5`, and a `label` that may be null.

    A score of 0.5 or more is a clear case. Identical files count once, and get the same score.
    """
    distinct = images.select("md5", "label").with_row_index().sort("md5", "label", nulls_last=True)
    distinct = distinct.unique("md5", keep="first", maintain_order=True)
    classes = np.unique(distinct["label"].fill_null("").to_numpy(), return_inverse=True)[1]
    features = features[distinct["index"].to_numpy()]
    logits = kind_logits(features, params)
    photographs = np.ones(len(classes), bool) if logits is None else are_photographs(logits)
    found = measure_foreignness(features, classes, logits, photographs)
    if found.spared:
        note(
            f"{found.spared:,} of {len(classes):,} images are unlike the rest, but may be a "
            "subject or a style that you want. They are ranked, and not dropped as off topic."
        )
    scores = expit((found.evidence - CLEAR) / EVIDENCE_PER_LOGIT).round(6)
    return images.with_columns(off_topic=images["md5"].replace_strict(distinct["md5"], scores))


def among_wanted(
    images: pl.DataFrame, features: Floats, wanted: pl.Series, params: Embed
) -> pl.DataFrame:
    """Lower each `off_topic` score of `images` to what it is among the `wanted` ones alone.

    The user's filter may want the minority, such as the drawings in a scrape of photographs.
    """
    if not wanted.any():
        return images
    again = find_off_topic(
        images.filter(wanted)["path", "md5", "label"], features[wanted.to_numpy()], params
    )
    rescored = images.join(again["path", "off_topic"], on="path", how="left", maintain_order="left")
    lower = pl.min_horizontal("off_topic", "off_topic_right")
    return rescored.with_columns(off_topic=lower).drop("off_topic_right")
