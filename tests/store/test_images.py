import numpy as np
import pytest
from PIL import ExifTags, Image

from helpers import encode, picture
from rennet.store.images import UnreadableImageError, open_image, read_image

ORIGINAL = picture(0, (320, 240))


def difference(data, expected=ORIGINAL, **options):
    image = read_image(data, **options).image
    assert (image.mode, image.size) == ("RGB", expected.size)
    return np.abs(np.asarray(image, dtype=int) - np.asarray(expected.convert("RGB"))).mean()


def reason(data, **options):
    with pytest.raises(UnreadableImageError) as error:
        read_image(data, **options)
    return error.value.reason


def sideways(format, turn=Image.Transpose.ROTATE_90, orientation=6):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return encode(ORIGINAL.transpose(turn), format, exif=exif.tobytes())


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
def test_a_photograph_stored_sideways_is_the_upright_one(format):
    assert difference(sideways(format)) < 3
    found = read_image(sideways(format), at_least=60)
    assert (found.width, found.height) == (320, 240)


def test_a_mirrored_orientation_is_undone():
    assert difference(sideways("JPEG", Image.Transpose.TRANSPOSE, 5)) < 3


@pytest.mark.parametrize("orientation", range(1, 9))
def test_the_box_of_a_reduced_jpeg_lines_up_with_the_full_one(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    data = encode(picture(0, (321, 241)), exif=exif.tobytes(), subsampling=0)
    full, reduced = read_image(data), read_image(data, at_least=30)
    assert (reduced.width, reduced.height) == full.image.size != reduced.image.size
    one, other = (np.asarray(p.image.resize((8, 8), box=p.box), int) for p in (full, reduced))
    assert np.abs(one - other).mean() < 1


def test_reduced_decoding_keeps_the_pixels_asked_for():
    assert difference(sideways("JPEG"), ORIGINAL.reduce(4), at_least=60) < 4
    assert difference(sideways("JPEG"), ORIGINAL.reduce(2), at_least=61) < 4


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_damaged_exif_costs_no_picture():
    exif = Image.Exif()
    exif.update({ExifTags.Base.Orientation: 1, ExifTags.Base.Make: "maker", 282: 72.0, 296: 2})
    good, rng = exif.tobytes(), np.random.default_rng(0)
    for _ in range(300):
        damaged = bytearray(good[: rng.integers(8, len(good) + 1)])
        damaged[rng.integers(6, len(damaged))] = rng.integers(256)
        found = read_image(encode(ORIGINAL, exif=bytes(damaged)))
        assert sorted(found.image.size) == [240, 320]


@pytest.mark.parametrize("format", ["PNG", "WEBP", "GIF", "TIFF"])
def test_transparency_is_laid_on_white(format):
    alpha = Image.new("L", ORIGINAL.size)
    alpha.paste(255, (0, 0, 160, 240))
    cutout = ORIGINAL.copy()
    cutout.putalpha(alpha)
    pixels = np.asarray(read_image(encode(cutout, format)).image, dtype=int)
    assert (pixels[:, 160:] == 255).all()
    assert np.abs(pixels[:, :160] - np.asarray(ORIGINAL)[:, :160]).mean() < 8


@pytest.mark.parametrize(("mode", "clear"), [("L", 0), ("RGB", (0, 0, 0)), ("I;16", 0)])
def test_a_transparent_colour_is_white(mode, clear):
    data = encode(Image.new(mode, (8, 8)), "PNG", transparency=clear)
    assert difference(data, Image.new("RGB", (8, 8), "white")) == 0


@pytest.mark.parametrize(
    ("format", "dtype", "white"),
    [
        ("PNG", "<u2", 65535),
        ("TIFF", "<u2", 65535),
        ("TIFF", ">u2", 65535),
        ("PPM", "<i4", 65535),
        ("TIFF", "<f4", 1),
    ],
)
def test_deep_greys_are_scaled_and_not_clipped(format, dtype, white):
    grey = ORIGINAL.convert("L")
    deep = Image.fromarray((np.asarray(grey) * (white / 255)).astype(dtype))
    assert difference(encode(deep, format), grey) < 0.1


@pytest.mark.parametrize(
    ("mode", "format"),
    [("CMYK", "JPEG"), ("CMYK", "TIFF"), ("L", "JPEG"), ("P", "PNG"), ("P", "GIF"), ("1", "PNG")]
    + [("RGB", format) for format in ("BMP", "TIFF", "AVIF", "HEIF", "WEBP", "JPEG2000", "MPO")],
)
def test_every_kind_of_file_is_read_as_rgb(mode, format):
    image = ORIGINAL.convert(mode)
    assert difference(encode(image, format), image) < 3


@pytest.mark.parametrize("format", ["GIF", "WEBP", "PNG", "TIFF"])
def test_an_animation_gives_its_first_frame(format):
    data = encode(ORIGINAL, format, save_all=True, append_images=[picture(1, ORIGINAL.size)])
    assert difference(data) < 8


@pytest.mark.parametrize(
    "options", [{}, {"progressive": True}, {"restart_marker_blocks": 2}], ids=str
)
@pytest.mark.parametrize("at_least", [None, 16])
class TestJpegEndings:
    def test_a_missing_end_marker_is_forgiven(self, options, at_least):
        for seed in range(40):
            data = encode(picture(seed, (200, 150)), quality=50 + seed, **options)
            whole = read_image(data, at_least).image
            for ending in (data[:-2], data[:-1], data + b"trailing words", data + bytes(99)):
                assert difference(ending, whole, at_least=at_least) == 0

    def test_a_cut_off_download_is_dropped(self, options, at_least):
        data = encode(ORIGINAL, **options)
        for length in range(10, len(data) - 30, 3):
            assert reason(data[:length], at_least=at_least) == "damaged_image", length

    def test_so_is_one_that_is_padded_with_zeros(self, options, at_least):
        data = encode(ORIGINAL, **options)
        assert reason(data[:2000].ljust(9 * len(data), b"\0"), at_least=at_least) == "damaged_image"


@pytest.mark.parametrize("format", ["PNG", "GIF", "WEBP", "BMP", "AVIF", "HEIF"])
def test_other_cut_off_formats_are_dropped(format):
    data = encode(ORIGINAL, format)
    assert reason(data[: len(data) // 2]) == "damaged_image"


@pytest.mark.parametrize("format", ["PNG", "WEBP", "AVIF", "HEIF"])
def test_other_downloads_that_end_in_unwritten_zeros_are_dropped(format):
    data = encode(Image.effect_noise((300, 300), 60).convert("RGB"), format)
    assert reason(data[: len(data) // 2].ljust(len(data), b"\0")) == "damaged_image"


def test_a_model_sees_only_the_middle_of_a_strip(tmp_path):
    Image.new("RGB", (50_000, 2)).save(tmp_path / "strip.png")
    assert open_image(tmp_path / "strip.png").size == (40, 2)


def test_what_is_no_picture_has_a_reason():
    assert reason(b"") == "empty_file"
    assert {reason(bytes([byte])) for byte in range(256)} == {"not_an_image"}
    assert reason(b"<!DOCTYPE html><html>404</html>") == "not_an_image"
    assert reason(encode(ORIGINAL, "EPS")) == "not_an_image"
    assert reason(encode(Image.new("1", (20_000, 20_000)), "PNG")) == "too_large"
