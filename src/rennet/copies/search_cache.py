"""Cache what was found in a whole set of pictures, so that a rerun on the same set is instant."""

import hashlib
from collections.abc import Callable

import cv2
import numpy as np
import polars as pl

from rennet.base.arrays import Floats
from rennet.images.reading import READER
from rennet.project.cache import open_cache
from rennet.project.code_digests import code_digest

RECIPE = READER | {"opencv": cv2.__version__}
# SQLite refuses a value of a gigabyte.
MOST_BYTES = 1 << 29


def search_key(pictures: pl.DataFrame, features: Floats | None, *options: object) -> str:
    """A digest of the rows of `pictures`, in order, and of all else that a search depends on."""
    digest = hashlib.sha256(repr(options).encode())
    digest.update(pictures.select("md5", "dhash", "ahash").write_csv().encode())
    if features is not None:
        digest.update(np.ascontiguousarray(features).data)
    return digest.hexdigest()


def remembered(key: str, search: Callable[[], pl.DataFrame]) -> pl.DataFrame:
    """Return the table that is cached under `key`, or else run `search` and cache its result."""
    recipe = RECIPE | {"code": code_digest("rennet.copies.search")}
    with open_cache("searches", recipe) as cache:
        if stored := cache.get([key]):
            return pl.read_ipc(stored[key])
        table = search()
        if len(data := table.write_ipc(None, compression="zstd").getvalue()) < MOST_BYTES:
            cache.put(key, data)
    return table
