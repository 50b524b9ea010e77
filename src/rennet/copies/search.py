"""Search for copies within one set of images, or for leaks between two sets.

The stages and the commands both call these functions, which choose between the two methods.
"""

from collections.abc import Mapping

import numpy as np
import polars as pl

from rennet.base.arrays import Floats
from rennet.base.errors import RennetError
from rennet.base.workers import LOCAL, Workers
from rennet.config import Group
from rennet.copies.groups import as_copies, distinct_pictures, hash_links, name_groups, with_paths
from rennet.copies.tables import leaks_table
from rennet.encoders.feature_table import Embedder
from rennet.images.reading import Source


def search_params(method: str) -> Group:
    try:
        return Group.model_validate({"method": method})
    except ValueError:
        raise RennetError(f"There is no method {method!r}.", "Choose verified or hash.") from None


def link_images(
    images: pl.DataFrame,
    sources: Mapping[str, Source],
    embed: Embedder | None,
    params: Group,
    workers: Workers = LOCAL,
) -> pl.DataFrame:
    """Find the links between `images`, with their evidence. `sources` has the files by MD5.

    Copies need no features. Scenes do, and matter only to a split. So they are looked for only if
    there is an `embed`, and some image has a label.
    """
    pictures = distinct_pictures(images)
    if params.method == "hash" or len(pictures) < 2:
        return with_paths(hash_links(pictures, params.radius), pictures)

    from rennet.copies.search_cache import remembered, search_key  # OpenCV is slow to import.

    labelled = images["label"].is_not_null().any()
    features = _features(pictures, sources, embed) if embed and labelled else None

    def search() -> pl.DataFrame:
        from rennet.copies.sketch_cache import build_index  # So is Numba.
        from rennet.copies.verified_search import find_links, links_table

        links = find_links(build_index(pictures, sources, features, workers), params.radius)
        return links_table(links, pictures["md5"])

    return with_paths(remembered(search_key(pictures, features, params.radius), search), pictures)


def _features(pictures: pl.DataFrame, sources: Mapping[str, Source], embed: Embedder) -> Floats:
    return embed({md5: sources[md5] for md5 in pictures["md5"]})


def search_leaks(
    test: pl.DataFrame,
    train: pl.DataFrame,
    sources: Mapping[str, Source],
    embed: Embedder,
    params: Group,
    workers: Workers = LOCAL,
    within: pl.DataFrame | None = None,
) -> pl.DataFrame:
    """Find the images of `test` that are in `train`, have a copy there, or share a scene.

    If `link_images` has searched a set that holds both, give it as `within` to reuse that work.
    """
    pictures = distinct_pictures(pl.concat([train, test]) if within is None else within)
    if params.method == "hash":
        groups = name_groups(pictures, hash_links(pictures, params.radius))
        first_in_train = groups.join(train, on="md5", how="semi").unique("group", keep="first")
        ends = groups.select("group", a="md5").join(
            first_in_train.select("group", b="md5"), on="group"
        )
        return leaks_table(test, train, with_paths(as_copies(ends), pictures))

    from rennet.copies.sketch_cache import build_index
    from rennet.copies.verified_search import find_links_between, links_table

    sides = (pictures["md5"].is_in(side["md5"].implode()) for side in (test, train))
    index = build_index(pictures, sources, _features(pictures, sources, embed), workers)
    links = find_links_between(index, *map(np.flatnonzero, sides))
    return leaks_table(test, train, with_paths(links_table(links, pictures["md5"]), pictures))
