"""Each image's file format and mean brightness, which the search for shortcuts needs."""

import json
from collections.abc import Mapping
from functools import partial

import polars as pl
from PIL import ImageStat

from rennet.base.workers import thread_map
from rennet.images.reading import READER, Source, image_format, read_image
from rennet.project.cache import cached

APPEARANCE = pl.Schema({"format": pl.String, "mean_grey": pl.Float64})


def appearance_of(images: Mapping[str, Source]) -> pl.DataFrame:
    """The `md5`, `format` and `mean_grey`, from 0 to 1, of readable `images`, keyed by MD5."""
    recipe = READER | {"appearance": 1}
    values = cached("appearance", recipe, images, partial(thread_map, _measure), "Measuring light")
    table = pl.DataFrame(list(map(json.loads, values)), schema=APPEARANCE, orient="row")
    return table.insert_column(0, pl.Series("md5", list(images), dtype=pl.String))


def _measure(source: Source) -> bytes:
    data = source.read_bytes()
    grey = read_image(data, at_least=8).image.convert("L")
    return json.dumps([image_format(data) or "other", ImageStat.Stat(grey).mean[0] / 255]).encode()
