import polars as pl
import pytest
from PIL import Image, ImageFilter

from helpers import REPOSITORY
from rennet import RennetError
from rennet.config import read_yaml
from rennet.filtering.subset import choose_subset
from rennet.images.checks import CHECKS, SCORES, score_image
from rennet.images.checks.definition import SmallImage
from rennet.images.fingerprints import FINGERPRINTS
from rennet.images.quality import parse_quality, quality_flags
from scenery import on_white, photograph

PHOTOGRAPH = photograph(0, (640, 480))


def scored(*images):
    sizes = [{"width": image.width, "height": image.height} for image in images]
    scores = [score_image(SmallImage(image.convert("L"), image.copy)) for image in images]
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
    raised = scored(image).select(quality_flags(parse_quality({}))).item()
    # A check that is added later has its own test, and may flag these pictures too.
    tested = ("blank", "dark", "washed_out", "blurry", "tiny", "odd_aspect")
    assert [flag for flag in raised if flag in tested] == flags


@pytest.mark.parametrize("score", [None, 0.9])
def test_flags_drop_only_on_request_and_never_over_the_user_or_the_test_set(score):
    dark = PHOTOGRAPH.point(lambda v: v * 0.2)
    names = pl.Series(list("abcd"))
    images = scored(PHOTOGRAPH, dark, dark, dark).with_columns(
        path=names, md5=names, label=names, given=pl.Series([None, None, None, "test"])
    )
    given = images, pl.Series([score] * 4, dtype=pl.Float64), {"c": True}, 0.5
    assert choose_subset(*given, parse_quality({}))["keep"].all()
    quality = parse_quality({"drop": ["Dark", "tiny"]})
    dropped = choose_subset(*given, quality).filter(~pl.col("keep"))
    assert dropped["path", "reason", "detail"].rows() == [("b", "low_quality", "dark")]


def test_the_public_flags_and_columns_keep_their_order():
    assert list(CHECKS)[:6] == ["blank", "dark", "washed_out", "blurry", "tiny", "odd_aspect"]
    assert SCORES[:4] == ("sharpness", "brightness", "contrast", "content")


def test_each_check_has_its_own_names_and_its_default_in_params_yaml():
    files = (REPOSITORY / "src/rennet/images/checks").glob("[!_]*.py")
    assert set(CHECKS) == {file.stem for file in files} - {"definition"}
    defaults = {check.param: check.threshold for check in CHECKS.values()}
    assert len(defaults) == len(CHECKS) and not defaults.keys() & FINGERPRINTS.keys()
    assert read_yaml(REPOSITORY / "params.yaml")["quality"] == {"drop": [], **defaults}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"drop": ["dim"]}, "quality.drop is ['dim']. It must be a list of flags: blank, dark, wa"),
        ({"drop": "dark"}, "quality.drop is 'dark'. It must be a list of flags"),
        ({"sharpness": 25}, "quality.sharpness is 25. It must be a number from 0 to 1."),
        ({"side": 6.5}, "quality.side is 6.5. It must be a whole number, 1 or more."),
        ({"aspect": 0.5}, "quality.aspect is 0.5. It must be a number, 1 or more."),
        ({"content": "0.1"}, "Write a number without quotation marks"),
        ({"blur": 1}, "quality.blur is not a param. The keys here are: drop, content, brightness"),
    ],
)
def test_an_error_names_the_key_and_what_its_check_allows(values, message):
    with pytest.raises(RennetError) as error:
        parse_quality(values)
    assert message in str(error.value)
