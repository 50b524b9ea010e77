import io

import pytest
from PIL import Image

from helpers import encode
from rennet.images.jpeg_scans import for_grey
from rennet.images.reading import UnreadableImageError, read_image
from scenery import photograph


@pytest.mark.parametrize("at_least", [16, 60, 500])
@pytest.mark.parametrize(
    "options",
    [{}, {"subsampling": 0}, {"keep_rgb": True, "subsampling": 0}, {"restart_marker_blocks": 7}],
)
def test_skipping_scans_changes_no_grey_pixel(options, at_least):
    data = encode(photograph(0), progressive=True, **options) + encode(photograph(1))
    plain = Image.open(io.BytesIO(data))
    plain.draft("L", (at_least, at_least))
    assert read_image(data, at_least, grey=True).image.tobytes() == plain.tobytes()


def test_a_cut_off_file_with_an_end_marker_keeps_its_pixels_too():
    data = encode(photograph(0), progressive=True)
    plain = Image.open(io.BytesIO(data := data[: len(data) // 2] + b"\xff\xd9"))
    plain.draft("L", (16, 16))
    assert read_image(data, 16, grey=True).image.tobytes() == plain.tobytes()


def test_most_bytes_are_skipped_but_a_cut_off_file_is_still_refused():
    data = encode(photograph(0), progressive=True, quality=95)
    assert len(for_grey(data, Image.open(io.BytesIO(data)), eighth=True)) < len(data) / 3
    for share in (0.3, 0.6, 0.95):
        with pytest.raises(UnreadableImageError):
            read_image(data[: int(share * len(data))], 16, grey=True)


@pytest.mark.parametrize("options", [{}, {"at_least": 16, "grey": True}], ids=["RGB", "grey"])
def test_an_unknown_marker_in_a_scan_that_grey_skips_is_still_refused(options):
    data = encode(photograph(0), progressive=True)
    with pytest.raises(UnreadableImageError):
        read_image(data[:-99] + b"\xff\x10" + data[-99:], **options)
