"""The paper's Figure 1: what the filter drops and keeps, and labels that merge into one."""

from collections.abc import Callable

import polars as pl
from PIL import Image, ImageDraw, ImageFont, ImageOps

from rennet.merges.name_words import tokenize

TILE, CAPTION, PER_ROW = 200, 24, 6


def draw_examples(images: pl.DataFrame, open_image: Callable[[str], Image.Image]) -> Image.Image:
    """Draw a sheet of two rows of thumbnails.

    The top row has the lowest and highest filter scores. The bottom row has one image for each
    label of the largest merged class.
    """
    scored = images.drop_nulls("score").unique("md5", keep="first").sort("score", "md5")
    ends = pl.concat([scored.head(PER_ROW // 2), scored.tail(PER_ROW // 2)])
    top = [(md5, f"filter score {score:.2f}") for md5, score in ends.select("md5", "score").rows()]

    firsts = (
        images.filter(fate="train")
        .sort("label", "md5")
        .unique("label", keep="first", maintain_order=True)
    )
    entries = firsts.with_columns(entries=pl.len().over("canonical")).filter(pl.col("entries") > 1)
    entries = entries.sort(-pl.col("entries").cast(pl.Int64), "canonical", "label")
    largest = entries.filter(pl.col("canonical") == pl.col("canonical").first())
    named = largest.head(PER_ROW).select("md5", "label").rows()
    bottom = [(md5, " ".join(tokenize(label))) for md5, label in named]  # The font has no accents.

    rows = [row for row in (top, bottom) if row]
    sheet = Image.new("RGB", (TILE * PER_ROW, (TILE + CAPTION) * len(rows) or CAPTION), "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(14)
    if not rows:
        pen.text((4, 4), "There is no filter and no merged class to show.", "black", font)
    for y, row in enumerate(rows):
        for x, (md5, caption) in enumerate(row):
            left, upper = x * TILE, y * (TILE + CAPTION)
            sheet.paste(ImageOps.fit(open_image(md5), (TILE - 4, TILE - 4)), (left + 2, upper + 2))
            pen.text((left + 4, upper + TILE), caption[:26], "black", font)
    return sheet
