"""Build the search index. Sketches are cached by content, and loaded a batch at a time."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
import polars as pl

from rennet.base.workers import Workers
from rennet.copies.candidates import SearchIndex
from rennet.copies.comparison_cache import compare_pairs
from rennet.copies.sketch import SIDE, SKETCHER, Sketch, make_sketch
from rennet.encoders.feature_table import Embedder
from rennet.images.reading import READER, Source, open_image
from rennet.numerics.neighbours import whiten
from rennet.project.cache import cached, fill_cache

KIND, RECIPE, DOING = "sketches", READER | SKETCHER, "Finding keypoints"


def build_index(
    pictures: pl.DataFrame, sources: Mapping[str, Source], embed: Embedder, workers: Workers
) -> SearchIndex:
    """Embed and sketch every row of `pictures`, a table from `distinct_pictures`.

    `sources` has the files by MD5. Scenes matter only to a split, so the index looks for them only
    if some picture has a label.
    """
    md5s = pictures["md5"].to_list()
    labels = [frozenset(labels) for labels in pictures["labels"].to_list()]
    files = {md5: sources[md5] for md5 in md5s}
    features = whiten(embed(files))

    def sketch_all(missing: list[Source]) -> Iterator[bytes]:
        return workers.map(_sketch_bytes, workers.reach(missing), per_task=128)

    def load(rows: list[int]) -> list[Sketch]:
        wanted = {md5s[row]: sources[md5s[row]] for row in rows}
        return list(map(Sketch.from_bytes, cached(KIND, RECIPE, wanted, sketch_all, DOING)))

    fill_cache(KIND, RECIPE, files, sketch_all, DOING)
    batches = np.array_split(np.arange(len(md5s)), 1 + len(md5s) // 1024)
    return SearchIndex(
        features=features,
        layouts=np.array([sketch.layout for rows in batches for sketch in load(rows.tolist())]),
        dhash=pictures["dhash"].to_numpy(),
        ahash=pictures["ahash"].to_numpy(),
        labels=labels,
        sketches=load,
        compare=partial(compare_pairs, md5s, load, workers, any(labels)),
    )


def _sketch_bytes(source: Source) -> bytes:
    # Decode at twice the thumbnail's side, so that a subject inside wide margins keeps its detail.
    return make_sketch(open_image(source, 2 * SIDE)).to_bytes()
