import io
import struct
import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image, ImageOps, PngImagePlugin

from helpers import encode, picture
from rennet.images import reading
from rennet.images.hashes import hash_image
from rennet.images.jpeg_scans import read_scans
from rennet.images.reading import UnreadableImageError, open_image, read_image
from rennet.report.thumbnails import thumbnail

# Only the writer, so that Rennet must still read HEIF with no plugin registered.
Image.register_save("HEIF", pillow_heif.as_plugin._save_heif)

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


def test_so_it_is_for_hashes_models_and_thumbnails(tmp_path):
    (file := tmp_path / "sideways").write_bytes(sideways("PNG"))
    assert hash_image(read_image(file.read_bytes(), grey=True).image) == hash_image(ORIGINAL)
    assert open_image(file, 224).tobytes() == ORIGINAL.tobytes()
    assert difference(thumbnail(file, 160, 90), ORIGINAL.reduce(2)) < 3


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


@pytest.mark.parametrize(("format", "options"), [("PNG", {}), ("WEBP", {"exact": True})])
def test_two_cut_outs_of_one_picture_do_not_match_through_hidden_pixels(format, options):
    hashes = []
    for box in [(0, 0, 120, 120), (200, 120, 320, 240)]:
        alpha, cutout = Image.new("L", ORIGINAL.size), ORIGINAL.copy()
        alpha.paste(255, box)
        cutout.putalpha(alpha)
        hashes.append(hash_image(read_image(encode(cutout, format, **options), grey=True).image))
    assert all((one ^ other).bit_count() > 10 for one, other in zip(*hashes, strict=True))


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

    @pytest.mark.parametrize("grey", [False, True])
    def test_a_cut_off_download_that_was_given_an_end_marker_is_dropped(
        self, options, at_least, grey
    ):
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = 6
        data = encode(ORIGINAL, exif=exif.tobytes(), **options)
        first = read_scans(data)[0]
        cut = data[: (first.start + first.end) // 2] + b"\xff\xd9"
        assert reason(cut, at_least=at_least, grey=grey) == "damaged_image"

    def test_a_whole_picture_on_grey_is_not_taken_as_cut_off(self, options, at_least):
        on_grey = ImageOps.expand(ORIGINAL, 64, (128, 128, 128))
        data = encode(on_grey, **options)
        for whole in (data, data[:-2] + b"\xff\xff\xd9", data + data[:999]):
            assert read_image(whole, at_least).image.getpixel((-1, -1)) == (128, 128, 128)

    def test_one_that_is_padded_with_zeros_is_dropped(self, options, at_least):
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


def claiming(width, height):
    """A PNG's header with no pixels after it."""
    data = encode(Image.new("L", (1, 1)), "PNG")
    header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + header + zlib.crc32(header).to_bytes(4) + data[33:]


@pytest.mark.parametrize("pillows_limit", [Image.MAX_IMAGE_PIXELS, None])
@pytest.mark.parametrize("size", [(16_000, 16_000), (1, 250_001), (2**31 - 1, 1)])
def test_a_size_past_the_limits_is_refused_by_its_header(monkeypatch, pillows_limit, size):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", pillows_limit)
    assert reason(claiming(*size)) == "too_large"


def segment(kind, body):
    return bytes([255, kind]) + (len(body) + 2).to_bytes(2) + body


def flat_jpeg(width, height, lossless=False):
    """Mid-grey, in which a single bit codes each difference of zero and each empty block."""
    one_code = bytes([1, *[0] * 16])
    tables = segment(0xC4, b"\x00" + one_code) + segment(0xC4, b"\x10" + one_code)
    frame = struct.pack(">BHHB3B", 8, height, width, 1, 1, 0x11, 0)
    if lossless:
        header = segment(0xC3, frame) + tables + segment(0xDA, bytes([1, 1, 0, 1, 0, 0]))
        return b"\xff\xd8" + header + bytes(width * height // 8) + b"\xff\xd9"
    tables += segment(0xDB, bytes([0, *[1] * 64]))
    header = segment(0xC0, frame) + tables + segment(0xDA, bytes([1, 1, 0, 0, 63, 0]))
    return b"\xff\xd8" + header + bytes(width * height // 256) + b"\xff\xd9"


@pytest.mark.filterwarnings("error")
def test_a_phones_200_megapixels_are_read():
    found = read_image(flat_jpeg(16_320, 12_240), 128, grey=True)
    assert (found.width, found.height, found.image.size) == (16_320, 12_240, (2040, 1530))


@pytest.mark.parametrize("at_least", [None, 16, 128])
def test_a_lossless_jpeg_is_read_whatever_size_is_asked_for(at_least):
    grey = Image.new("L", (160, 160), 128)
    assert difference(flat_jpeg(160, 160, lossless=True), grey, at_least=at_least) == 0


@pytest.mark.parametrize("options", [{}, {"at_least": 16, "grey": True}], ids=["RGB", "grey"])
def test_colours_that_libjpeg_cannot_give_are_refused_in_grey_too(options):
    data = bytearray(encode(Image.effect_noise((320, 240), 60).convert("RGB"), subsampling=0))
    frame = data.index(b"\xff\xc0")
    data[frame + 11], data[frame + 14] = 0x31, 0x21
    data[frame + 5 : frame + 9] = struct.pack(">HH", 64, 64)
    assert reason(bytes(data), **options) == "damaged_image"


def test_a_png_with_a_long_note_is_read():
    notes = PngImagePlugin.PngInfo()
    notes.add_text("history", "edited " * 300_000, zip=True)
    assert difference(encode(ORIGINAL, "PNG", pnginfo=notes)) == 0


def described(picture):
    image = picture.image
    return image.mode, image.size, image.tobytes(), picture.width, picture.height, picture.box


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "GIF", "ICO", "AVIF", "HEIF"])
@pytest.mark.parametrize("options", [{}, {"at_least": 50, "grey": True}], ids=["RGB", "grey"])
def test_the_callers_own_pixel_limit_changes_no_picture(monkeypatch, format, options):
    usual = described(read_image(data := sideways(format), **options))
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert described(read_image(data, **options)) == usual
    assert Image.MAX_IMAGE_PIXELS == 100


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
@pytest.mark.filterwarnings("error")
def test_nor_does_a_filter_that_makes_warnings_errors(format):
    exif = Image.Exif()
    exif.update({ExifTags.Base.Orientation: 6, ExifTags.Base.Software: "a long name"})
    data = encode(ORIGINAL.transpose(Image.Transpose.ROTATE_90), format, exif=exif.tobytes()[:-6])
    with pytest.raises(UserWarning):
        Image.open(io.BytesIO(data)).getexif()
    assert difference(data) < 3


def awkward_pictures():
    colour = picture(0, (321, 243))
    grey, cutout = np.asarray(colour.convert("L")), colour.copy()
    cutout.putalpha(colour.getchannel("R"))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 7
    return {
        "plain": encode(colour, "BMP"),
        "turned cut-out": encode(cutout, "PNG", exif=exif.tobytes()),
        "turned TIFF": encode(colour, "TIFF", exif=exif.tobytes()),
        "palette": encode(colour.convert("P"), "PNG", transparency=0),
        "16-bit": encode(Image.fromarray(grey.astype("u2") * 257), "PNG", transparency=257 * 99),
        "float": encode(
            Image.fromarray(np.linspace(0, 9, 243, dtype="f4")[:, None] + 0 * grey), "TIFF"
        ),
    }


@pytest.mark.parametrize("kind", awkward_pictures())
def test_a_large_picture_is_converted_in_strips_to_the_same_pixels(monkeypatch, kind):
    data = awkward_pictures()[kind]
    whole = read_image(data, at_least=60)
    assert whole.image.size == (whole.width, whole.height)
    monkeypatch.setattr(reading, "LARGE", 10_000)
    monkeypatch.setattr(reading, "STRIP", 5_000)
    assert difference(data, whole.image) == 0

    reduced = read_image(data, at_least=60)
    assert (reduced.width, reduced.height) == whole.image.size
    assert sorted(reduced.image.size) == [61, 81]
    one, other = (np.asarray(p.image.resize((8, 8), box=p.box), int) for p in (whole, reduced))
    assert np.abs(one - other).mean() < 1


@pytest.mark.parametrize(("budget", "together"), [(320 * 240, 1), (2 * 320 * 240, 2)])
def test_threads_decode_only_as_many_pictures_as_the_budget_allows(monkeypatch, budget, together):
    inside, seen, flatten = set(), [], reading.flatten

    def slowly(*arguments):
        inside.add(threading.get_ident())
        time.sleep(0.02)
        seen.append(len(inside))
        inside.remove(threading.get_ident())
        return flatten(*arguments)

    monkeypatch.setattr(reading, "STRIP", 5_000)
    monkeypatch.setattr("rennet.base.pixel_budget.AT_ONCE", budget)
    monkeypatch.setattr(reading, "flatten", slowly)
    data = encode(ORIGINAL, "PNG")
    assert reason(data[:999]) == "damaged_image"  # And it frees its share of the budget.
    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(difference, [data] * 6)) == {0}
    assert max(seen) <= together
