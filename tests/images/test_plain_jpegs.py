import random

import pytest
from PIL import Image

from helpers import encode, picture
from rennet.images import reading
from rennet.images.plain_jpegs import plain_size
from rennet.images.reading import UnreadableImageError, decode


def outcomes(data):
    def outcome(at_least, grey):
        try:
            read = decode(data, at_least, grey)
        except UnreadableImageError as error:
            return error.reason, error.detail
        return read.width, read.height, read.box, read.image.mode, read.image.tobytes()

    return [outcome(at_least, grey) for at_least in (8, 20, 40, 128) for grey in (False, True)]


def assert_as_without_the_short_cut(files, monkeypatch):
    quick = list(map(outcomes, files))
    monkeypatch.setattr(reading, "plain_size", lambda data: None)
    assert quick == list(map(outcomes, files))


@pytest.mark.parametrize(
    "options",
    [{}, {"subsampling": 0}, {"subsampling": 1}, {"restart_marker_blocks": 2, "comment": "a"}],
    ids=str,
)
def test_a_plain_jpeg_has_the_pixels_that_pillows_plugin_gives(options, monkeypatch):
    data = encode(picture(0, (131, 83)), **options)
    assert plain_size(data) == (131, 83)
    assert_as_without_the_short_cut([data], monkeypatch)


def test_a_jpeg_with_an_orientation_or_other_colours_is_not_plain():
    (exif := Image.Exif())[274] = 6
    image = picture(0, (32, 32))
    others = [encode(image, exif=exif), encode(image, progressive=True)]
    others += [encode(image.convert(mode)) for mode in ("L", "CMYK")]
    assert list(map(plain_size, others)) == [None] * 4


def test_a_damaged_jpeg_has_the_same_fate_either_way(monkeypatch):
    data, rng = encode(picture(0, (67, 45))), random.Random(0)
    files = [data[:at] for at in (*range(3, len(data), 97), -2, -1)]
    for at in rng.sample(range(len(data)), 150):
        files.append(data[:at] + bytes([rng.randrange(256)]) + data[at + 1 :])
    assert_as_without_the_short_cut(files, monkeypatch)
