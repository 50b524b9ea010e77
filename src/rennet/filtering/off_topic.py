"""Give each image an `off_topic` score, from 0 to 1, for how foreign it is to its archive."""

import numpy as np
import polars as pl
from scipy.special import expit

from rennet.base.arrays import Floats, Ints
from rennet.base.progress import note
from rennet.config import Embed
from rennet.filtering.foreignness import BLOCK, CLEAR, measure_foreignness
from rennet.filtering.picture_kinds import are_photographs, kind_logits
from rennet.numerics.neighbours import unit
from rennet.numerics.slicing import stack_slices

# The score's log-odds rise by 1 for this much evidence.
EVIDENCE_PER_LOGIT = 2.0


def find_off_topic(
    images: pl.DataFrame, features: Floats, params: Embed, rows: Ints | None = None
) -> pl.DataFrame:
    """Add the column `off_topic` to `images`, which has `md5`, and a `label` that may be null.

    A score of 0.5 or more is a clear case. Identical files count once, and get the same score. If
    the archive has `given` some images to test, the others' scores do not depend on those.
    `rows` has each image's row of `features`, if that is not its own.
    """
    rows = np.arange(len(images)) if rows is None else rows
    scores, spared = _score(images, features, rows, params)
    if "given" in images and (outside := images["given"].ne_missing("test")).n_unique() == 2:
        own, spared = _score(images.filter(outside), features, rows[outside.to_numpy()], params)
        scores = scores.scatter(outside.arg_true(), own)
    if spared:
        note(
            "Unlike the rest, but not dropped as off topic, since you may want that subject or "
            f"style: {spared:,} of {len(images):,} images."
        )
    return images.with_columns(off_topic=scores)


def _score(
    images: pl.DataFrame, features: Floats, rows: Ints, params: Embed
) -> tuple[pl.Series, int]:
    """Each row's score, and how many foreign images were spared."""
    distinct = images.select("md5", "label").with_row_index().sort("md5", "label", nulls_last=True)
    distinct = distinct.unique("md5", keep="first", maintain_order=True)
    classes = distinct["label"].fill_null("").rank("dense").to_numpy().astype(np.int64) - 1
    rows = rows[distinct["index"].to_numpy()]
    vectors = stack_slices(
        lambda block: unit(features[rows[block]].astype(np.float32)), len(rows), BLOCK
    )
    logits = kind_logits(vectors, params)
    photographs = np.ones(len(classes), bool) if logits is None else are_photographs(logits)
    found = measure_foreignness(vectors, classes, logits, photographs)
    scores = expit((found.evidence - CLEAR) / EVIDENCE_PER_LOGIT).round(6)
    return images["md5"].replace_strict(distinct["md5"], scores), found.spared


def among_wanted(
    images: pl.DataFrame, features: Floats, wanted: pl.Series, params: Embed
) -> pl.DataFrame:
    """Lower each `off_topic` score of `images` to what it is among the `wanted` ones alone.

    The user's filter may want the minority, such as the drawings in a scrape of photographs.
    """
    if not wanted.any():
        return images
    again = find_off_topic(images.filter(wanted), features, params, np.flatnonzero(wanted))
    rescored = images.join(again["path", "off_topic"], on="path", how="left", maintain_order="left")
    lower = pl.min_horizontal("off_topic", "off_topic_right")
    return rescored.with_columns(off_topic=lower).drop("off_topic_right")
