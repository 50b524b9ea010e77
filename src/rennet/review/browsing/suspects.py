"""The likeliest junk among the images that are still undecided."""

import numpy as np
import polars as pl

from rennet.base.arrays import Floats, Ints
from rennet.filtering.junk import cluster_suspects, junk_scores, suspect_count
from rennet.review.browsing import features
from rennet.review.browsing.decided import Decided


def junk_by_id(decided: Decided) -> Floats:
    """Each image's junk score, which follows the user's drops. NaN stands for no picture."""
    run, shown = decided.run, decided.shown
    by_rennet = (pl.col("reason") == "off_topic") & ~pl.col("stays")
    junk = shown.filter(by_rennet | pl.col("answer").eq_missing(False))["md5"]
    alike = features.by_id(run, run.once(features.likeness).to(junk))
    off_topic = shown.get_column("off_topic", default=pl.zeros(len(shown), eager=True)).to_numpy()
    scores, pictures = np.full(len(shown), np.nan), ~np.isnan(alike)
    if pictures.any():
        scores[pictures] = junk_scores(off_topic[pictures], alike[pictures])
    return scores


def junk_clusters(decided: Decided) -> tuple[Ints, list[Ints]]:
    """The undecided ids, likeliest junk first, and the first of them in clusters."""
    run, scores = decided.run, junk_by_id(decided)
    left = decided.shown.filter("stays", pl.col("decision").is_null())["id"].to_numpy()
    ranked = left[np.argsort(-scores[left], kind="stable")]
    suspects = ranked[: suspect_count(len(left))]
    vectors = run.once(features.likeness).directions(run.once(features.feature_rows)[suspects])
    return ranked, [suspects[rows] for rows in cluster_suspects(vectors, scores[suspects])]
