"""The flags that follow from a picture's quality scores."""

import polars as pl

from rennet.config import Quality


def quality_flags(params: Quality) -> pl.Expr:
    """The list of each image's flags, from its scores, `width` and `height`."""
    short, long = pl.min_horizontal("width", "height"), pl.max_horizontal("width", "height")
    blank, dark = pl.col("content") < params.content, pl.col("brightness") < params.brightness
    flags = {
        "blank": blank,
        "dark": dark,
        "washed_out": (pl.col("contrast") < params.contrast) & ~dark & ~blank,
        "blurry": (pl.col("sharpness") < params.sharpness) & ~blank,
        "tiny": short < params.side,
        "odd_aspect": long > params.aspect * short,
    }
    named = (pl.when(raised).then(pl.lit(name)) for name, raised in flags.items())
    return pl.concat_list(named).list.drop_nulls()
