"""Search a project's images."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from rennet.api.arguments import StrPath
from rennet.base.progress import note, working

if TYPE_CHECKING:
    import polars as pl


@working("Searching")
def search(
    text: str | None = None,
    *,
    like: StrPath | None = None,
    top: int = 20,
    with_test: bool = False,
    project: StrPath = ".",
) -> "pl.DataFrame":
    """The `top` images of a project that best match a `text`, or that are most `like` an image.

    `like` is a file on disk, or a path in the archive. The columns are `path`, `score` (the cosine
    of the features), `label`, `fate` and `reason`, and the best match comes first. Dropped images
    are searched too. Test images, and those that share a scene with one, need `with_test`.
    """
    from rennet.base.errors import RennetError
    from rennet.project.paths import LEDGER, Project
    from rennet.review.run import reviewable
    from rennet.searching.index import FeatureIndex, best_matches
    from rennet.searching.queries import TextQueries, example_vector

    if (text is None) == (like is None):
        raise RennetError(
            "A search takes either a text or an example image.",
            'Run `rennet search "a bottle"`, or `rennet search --like FILE`.',
        )
    if top < 1:
        raise RennetError(f"top is {top}.", "Ask for at least one image.")
    root = Project.find(Path(project))
    images, index = root.read(LEDGER).drop_nulls("scene"), FeatureIndex.of(root)
    if like is None:
        query = TextQueries(root).vector(text or "")
    else:
        query = example_vector(root, index, os.fspath(like))
    if not with_test:
        count, images = len(images), reviewable(root, images)
        note(f"{count - len(images):,} images are left out, as they could reveal the test set.")
    return best_matches(images, index, query, top).select(
        "path", "score", "label", "fate", "reason"
    )
