import polars as pl
import pytest
from PIL import Image, ImageFilter

from rennet.config import Quality
from rennet.filtering.subset import choose_subset
from rennet.images.flags import quality_flags
from rennet.images.quality import score_quality
from scenery import on_white, photograph

PHOTOGRAPH = photograph(0, (640, 480))


def scored(*images):
    sizes = [{"width": image.width, "height": image.height} for image in images]
    scores = [score_quality(image.convert("L")) for image in images]
    return pl.DataFrame(sizes).hstack(pl.DataFrame(scores))


def with_soft_background():
    image = PHOTOGRAPH.filter(ImageFilter.GaussianBlur(12))
    image.paste(PHOTOGRAPH.crop((200, 150, 400, 330)), (200, 150))
    return image


@pytest.mark.parametrize(
    ("image", "flags"),
    [
        (PHOTOGRAPH, []),
        (PHOTOGRAPH.reduce(6), []),
        (on_white(PHOTOGRAPH, 110), []),
        (with_soft_background(), []),
        (PHOTOGRAPH.filter(ImageFilter.GaussianBlur(6)), ["blurry"]),
        (PHOTOGRAPH.point(lambda v: v * 0.2), ["dark"]),
        (PHOTOGRAPH.point(lambda v: 200 + v * 0.2), ["washed_out"]),
        (Image.new("RGB", (300, 200), "white"), ["blank"]),
        (PHOTOGRAPH.reduce(10), ["tiny"]),
        (PHOTOGRAPH.crop((0, 0, 640, 150)), ["odd_aspect"]),
        (Image.new("RGB", (1, 1)), ["blank", "dark", "tiny"]),
    ],
)
def test_each_fault_raises_its_own_flag(image, flags):
    assert scored(image).select(quality_flags(Quality())).item().to_list() == flags


@pytest.mark.parametrize("score", [None, 0.9])
def test_flags_drop_only_on_request_and_never_over_the_user_or_the_test_set(score):
    dark = PHOTOGRAPH.point(lambda v: v * 0.2)
    names = pl.Series(list("abcd"))
    images = scored(PHOTOGRAPH, dark, dark, dark).with_columns(
        path=names, md5=names, label=names, given=pl.Series([None, None, None, "test"])
    )
    given = images, pl.Series([score] * 4, dtype=pl.Float64), {"c": True}, 0.5
    assert choose_subset(*given, Quality())["keep"].all()
    dropped = choose_subset(*given, Quality(drop=["dark", "tiny"])).filter(~pl.col("keep"))
    assert dropped["path", "reason", "detail"].rows() == [("b", "low_quality", "dark")]
