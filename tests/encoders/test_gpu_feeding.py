"""The decoders that feed a GPU, against Pillow. They run on CUDA if there is one."""

import io
from dataclasses import asdict
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision.io import decode_jpeg

from helpers import encode, write_files
from rennet import RennetError
from rennet.encoders.device import Device
from rennet.encoders.engine import ImageSide
from rennet.encoders.gpu import feeding, nvjpeg
from rennet.encoders.gpu.feeding import pixels_for, shared_out
from rennet.encoders.gpu.framing import Framing
from rennet.encoders.gpu.nvjpeg import NvJpeg
from rennet.encoders.views import Inputs, plain_pixels
from rennet.images.helper_tasks import square
from scenery import photograph

pytestmark = pytest.mark.filterwarnings("ignore:The image decoding and encoding")

CPU = torch.device("cpu")
WHERE = torch.device("cuda") if torch.cuda.is_available() else CPU


def backbone(share=0.875, how="bilinear", mode="center"):
    inputs = Inputs(96, share, how, (0.5,) * 3, (0.5,) * 3, mode)
    return ImageSide(96, plain_pixels, (asdict(inputs),), None)


CLIP = ImageSide(96, square, (288, 96, False, "bicubic"), None)
SIDES = [CLIP, ImageSide(96, square, (288, 96, True, "bicubic"), None), backbone()]


def plain_files():
    sizes = [(161, 120), (131, 201), (40, 33), (96, 96)]
    return {
        f"{seed} {subsampling}.jpg": encode(photograph(seed, size), subsampling=subsampling)
        for seed, size in enumerate(sizes)
        for subsampling in range(3)
    }


def other_files():
    photo, sideways = photograph(0, (160, 120)), Image.Exif()
    sideways[0x0112] = 6
    return {
        "sideways.jpg": encode(photo, exif=sideways),
        "cmyk.jpg": encode(photo.convert("CMYK")),
        "grey.jpg": encode(photo.convert("L")),
        "rgb.jpg": encode(photo, keep_rgb=True),
        "progressive.jpg": encode(photo, progressive=True),
        "no end.jpg": encode(photo)[:-2],
        "large.jpg": encode(photo.resize((900, 1300))),
        "strip.jpg": encode(photo.resize((900, 20))),
        "lossless.png": encode(photo, "PNG"),
    }


def on_disk(folder, files):
    return [write_files(folder, files) / name for name in files]


def repeating_colours(encoded, *_):
    """Decode 4:2:0 files with each colour sample repeated over its four pixels."""
    pictures = []
    for data in encoded:
        full, half = (Image.open(io.BytesIO(data.numpy().tobytes())) for _ in range(2))
        full.draft("L", full.size)
        half.draft("YCbCr", (full.width // 2, full.height // 2))
        bands = np.asarray(half).repeat(2, axis=0).repeat(2, axis=1)[: full.height, : full.width]
        bands[..., 0] = full
        rgb = Image.frombytes("YCbCr", full.size, bands.tobytes()).convert("RGB")
        pictures.append(torch.tensor(np.asarray(rgb)).permute(2, 0, 1))
    return pictures


def errors(found, expected):
    return np.abs(np.asarray(found, float) - expected).mean(axis=(1, 2, 3))


@pytest.mark.parametrize("share", [0, 0.5, 1])
@pytest.mark.parametrize("side", SIDES)
def test_every_kind_of_file_gets_pillows_pixels_whatever_its_batch(
    side, share, tmp_path, monkeypatch
):
    monkeypatch.setattr(feeding, "ON_GPU", share)
    monkeypatch.setattr(nvjpeg, "AT_ONCE", 5)
    files, framing = on_disk(tmp_path, other_files() | plain_files()), Framing.of(side)
    gpu = NvJpeg.checked(framing, WHERE)
    found = shared_out(side, framing, gpu, files)
    wrong = errors(found, side.pixels(files))
    assert gpu and wrong[:9].max() < 0.25 and wrong.max() < (0.8 if share else 0.25)
    assert np.array_equal(found[::-2], shared_out(side, framing, gpu, files[::-2]))


def test_only_plain_jpegs_go_to_the_gpu():
    gpu = NvJpeg(Framing.of(CLIP), CPU, blend=False)
    assert [gpu.plain(data)[1] for data in plain_files().values()] == [(1, 1), (1, 2), (2, 2)] * 4
    assert not any(map(gpu.plain, other_files().values()))


def test_repeated_colours_are_found_out_and_blended(tmp_path, monkeypatch):
    monkeypatch.setattr("torchvision.io.decode_jpeg", repeating_colours)
    files = {name: data for name, data in plain_files().items() if name.endswith("2.jpg")}
    expected, framing = CLIP.pixels(on_disk(tmp_path, files)), Framing.of(CLIP)
    blended, unblended = (
        errors(gpu.views(list(map(gpu.plain, files.values()))), expected)
        for gpu in (NvJpeg.checked(framing, CPU), NvJpeg(framing, CPU, blend=False))
    )
    assert blended.max() < 0.8 and np.all(blended < unblended)


@pytest.mark.parametrize(
    "decoder",
    [
        Mock(side_effect=RuntimeError("torchvision not compiled with nvJPEG support")),
        Mock(side_effect=AttributeError("decode_jpeg")),
        lambda *arguments: [picture.flip(0) for picture in decode_jpeg(*arguments)],
    ],
)
def test_a_decoder_that_fails_or_gives_other_pixels_is_not_used(decoder, monkeypatch):
    monkeypatch.setattr("torchvision.io.decode_jpeg", decoder)
    assert NvJpeg.checked(Framing.of(CLIP), CPU) is None


def test_a_file_that_the_gpu_refuses_changes_no_other(tmp_path, monkeypatch):
    monkeypatch.setattr(feeding, "ON_GPU", 1)
    files, framing = on_disk(tmp_path, plain_files()), Framing.of(CLIP)
    gpu = NvJpeg.checked(framing, WHERE)
    expected = shared_out(CLIP, framing, gpu, files)
    expected[1] = CLIP.pixels(files[1:2])

    def refusing(encoded, *arguments):
        if any(data.numpy().tobytes() == files[1].read_bytes() for data in encoded):
            raise RuntimeError("nvjpegDecodeBatched failed")
        return decode_jpeg(encoded, *arguments)

    monkeypatch.setattr("torchvision.io.decode_jpeg", refusing)
    assert np.array_equal(shared_out(CLIP, framing, gpu, files), expected)

    monkeypatch.setattr("torchvision.io.decode_jpeg", Mock(side_effect=torch.OutOfMemoryError()))
    with pytest.raises(torch.OutOfMemoryError):  # Pillow's pixels would be cached in its place.
        shared_out(CLIP, framing, gpu, files)


def test_a_cut_off_file_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(feeding, "ON_GPU", 1)
    files = on_disk(tmp_path, plain_files() | {"half.jpg": encode(photograph(0))[:3000]})
    with pytest.raises(RennetError, match=r"half\.jpg is no readable image"):
        shared_out(CLIP, Framing.of(CLIP), NvJpeg.checked(Framing.of(CLIP), WHERE), files)


def test_a_picture_that_pillow_holds_in_several_blocks_is_read():
    data = encode(photograph(0).resize((2400, 1900)))
    expected = np.frombuffer(square(data, 1000, 96, False, "bicubic"), np.uint8)
    view = Framing(Framing.of(CLIP).inputs, 1000).view(data)
    assert np.abs(view.ravel().astype(int) - expected).max() <= 1


def test_padding_other_kernels_stored_cells_and_other_devices_keep_pillow(monkeypatch):
    monkeypatch.setattr(NvJpeg, "checked", Mock())
    cuda, mps = (Device(torch.device(kind), torch.float16, kind) for kind in ("cuda", "mps"))
    assert pixels_for(CLIP, cuda).func is shared_out
    for side in (backbone(mode="border"), backbone(share=1.15), backbone(how="lanczos")):
        assert pixels_for(side, cuda) == side.pixels
    assert pixels_for(CLIP, cuda.in_float32()) == pixels_for(CLIP, mps) == CLIP.pixels
