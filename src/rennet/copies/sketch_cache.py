"""Build the search index. Sketches are cached by content, and loaded a batch at a time."""

from collections.abc import Iterator, Mapping
from itertools import chain

import numpy as np
import polars as pl

from rennet.base.arrays import Bools, Floats, Ints
from rennet.base.workers import Workers, batched
from rennet.copies.candidates import Links, SearchIndex
from rennet.copies.comparison_cache import compare_pairs
from rennet.copies.outlines import OUTLINE, Outlines, may_be_related
from rennet.copies.search_cache import remembered, search_key
from rennet.copies.similar import similar_pairs
from rennet.copies.sketch import SIDE, SKETCHER, Sketch, make_sketch, one_opencv_thread, outline_of
from rennet.images.reading import READER, Source, open_image
from rennet.numerics.slicing import slices
from rennet.project.cache import cached, fill_cache

RECIPE, DOING = READER | SKETCHER, "Finding keypoints"
FILES_AT_ONCE, PAIRS_AT_ONCE = 8, 512


@one_opencv_thread()
def build_index(
    pictures: pl.DataFrame, sources: Mapping[str, Source], features: Floats | None, workers: Workers
) -> SearchIndex:
    """Sketch every row of `pictures`, a table from `distinct_pictures`.

    `sources` has the files by MD5. The index looks for scenes only if there are `features`,
    which have a row for each picture.
    """
    md5s = pictures["md5"].to_list()
    scenes = features is not None

    def sketch_all(missing: list[Source]) -> Iterator[bytes]:
        batches = batched(workers.reach(missing), FILES_AT_ONCE)
        return chain.from_iterable(workers.map(_sketch_files, batches, per_task=16))

    def stored(wanted: list[str]) -> list[bytes]:
        return cached("sketches", RECIPE, {md5: sources[md5] for md5 in wanted}, sketch_all, DOING)

    def load(rows: list[int]) -> list[Sketch]:
        return list(map(Sketch.from_bytes, stored([md5s[row] for row in rows])))

    def outline_all(missing: list[str]) -> Iterator[bytes]:
        return (outline_of(data) for batch in batched(missing, 1024) for data in stored(batch))

    fill_cache("sketches", RECIPE, {md5: sources[md5] for md5 in md5s}, sketch_all, DOING)
    # Outlines are cached apart too, since they are a fifth as much to read.
    outlines = np.empty(len(md5s), OUTLINE)
    for rows in slices(len(md5s), 16_384):
        keys = {md5: md5 for md5 in md5s[rows]}
        values = cached("outlines", RECIPE, keys, outline_all, "Reading keypoints")
        outlines[rows] = np.frombuffer(b"".join(values), OUTLINE)

    def screen(pairs: Ints) -> Ints:
        batches = slices(len(pairs), PAIRS_AT_ONCE)
        ends = ((outlines[pairs[rows, 0]], outlines[pairs[rows, 1]]) for rows in batches)
        passed = list(workers.map(_screen, ends, per_task=8)) if batches else []
        return np.compress(np.concatenate([np.empty(0, bool), *passed]), pairs, axis=0)

    def compare(pairs: Ints) -> Links:
        return compare_pairs(md5s, load, workers, scenes, screen(pairs))

    similar = np.empty((0, 2), np.int64)
    if features is not None:
        key = search_key(pictures, features, "similar")
        similar = remembered(
            key, lambda: pl.DataFrame(list(similar_pairs(features, screen).T))
        ).to_numpy()
    dhash, ahash = (pictures[name].to_numpy() for name in ("dhash", "ahash"))
    return SearchIndex(outlines, dhash, ahash, similar, load, compare)


def _screen(ends: tuple[Outlines, Outlines]) -> Bools:
    return may_be_related(*ends)


def _sketch_files(files: list[Source]) -> list[bytes]:
    return [_sketch(file).to_bytes() for file in files]


def _sketch(source: Source) -> Sketch:
    sketch = make_sketch(image := open_image(source, SIDE))
    # A subject inside wide margins is decoded again, so that it keeps its detail.
    if sketch.zoom > 1 and sketch.area < 0.8:
        larger = open_image(source, 2 * SIDE)
        return sketch if larger.size == image.size else make_sketch(larger)
    return sketch
