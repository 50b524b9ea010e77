"""The correlation between the pixels of two pictures, cached by their contents."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

import numpy as np
from PIL import Image

from rennet.base.arrays import Floats
from rennet.base.workers import thread_map
from rennet.images.reading import READER, Source, open_image
from rennet.project.cache import cached

DECODED_SIDE, COMPARED_SIDE = 256, 64


def pixel_correlations(sources: Mapping[str, Source], pairs: Sequence[tuple[str, str]]) -> Floats:
    """Pearson's r for each pair of MD5s. For a flat picture: 1 if the two are equal, else 0."""

    @lru_cache(maxsize=4096)
    def pixels(md5: str) -> Floats:
        image = open_image(sources[md5], DECODED_SIDE)
        return np.asarray(image.resize((COMPARED_SIDE,) * 2, Image.Resampling.BOX)).ravel()

    def correlation(pair: tuple[str, str]) -> bytes:
        a, b = map(pixels, pair)
        flat = np.ptp(a) == 0 or np.ptp(b) == 0
        return np.float64(np.array_equal(a, b) if flat else np.corrcoef(a, b)[0, 1]).tobytes()

    def correlate_all(missing: list[tuple[str, str]]) -> Iterator[bytes]:
        return thread_map(correlation, missing, at_once=16)

    recipe = READER | {"sides": (DECODED_SIDE, COMPARED_SIDE)}
    keyed = {" ".join(pair): pair for pair in pairs}
    values = cached("correlations", recipe, keyed, correlate_all, "Checking the hash rule")
    value_of = dict(zip(keyed.values(), np.frombuffer(b"".join(values)), strict=True))
    return np.array([value_of[pair] for pair in pairs])
