"""What a backbone sees of a picture: an augmented view for training, or the plain one.

Each loader process imports this module, so it imports no more than it needs.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import torch
from PIL import Image
from torchvision.transforms import InterpolationMode, v2

from rennet.base.errors import RennetError
from rennet.encoders.device import Device
from rennet.images.reading import Source, open_image


@dataclass(frozen=True)
class Inputs:
    """How a picture is shown to a network at test time: resized, centre-cropped, normalised.

    `crop_mode` is timm's, and says what is resized to `size / crop_share`: the short side
    (`center`), both sides (`squash`), or the long side, with the rest padded (`border`).
    """

    size: int
    crop_share: float
    interpolation: str
    mean: tuple[float, ...]
    std: tuple[float, ...]
    crop_mode: str = "center"


def plain_view(picture: Source, inputs: Inputs) -> Image.Image:
    side, how = round(inputs.size / inputs.crop_share), InterpolationMode(inputs.interpolation)
    if inputs.crop_mode == "border":
        from timm.data.transforms import CenterCropOrPad, ResizeKeepRatio

        fill: Any = tuple(round(255 * value) for value in inputs.mean)
        resize = ResizeKeepRatio(side, longest=1, interpolation=inputs.interpolation)
        crop = CenterCropOrPad(inputs.size, fill)
    else:
        resize = v2.Resize((side, side) if inputs.crop_mode == "squash" else side, how)
        crop = v2.CenterCrop(inputs.size)
    view: Image.Image = crop(resize(open_image(picture, side)))
    return view


def augmented_view(picture: Source, inputs: Inputs, min_crop_area: float, seed: int) -> Image.Image:
    """A random crop, flip and RandAugment, which depend on `seed` alone."""
    how = InterpolationMode(inputs.interpolation)
    crop = v2.RandomResizedCrop(inputs.size, (min_crop_area, 1.0), interpolation=how)
    # Enough pixels that the smallest crop need not be enlarged.
    image = open_image(picture, math.ceil(inputs.size / math.sqrt(min_crop_area)))
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        view: Image.Image = v2.RandAugment()(v2.RandomHorizontalFlip()(crop(image)))
    return view


def view_of(picture: Source, inputs: Inputs, min_crop_area: float, seed: int | None) -> Image.Image:
    if seed is None:
        return plain_view(picture, inputs)
    return augmented_view(picture, inputs, min_crop_area, seed)


def view_request(picture: Source, seed: int | None) -> bytes:
    """A line with the seed, empty for the plain view, and then the file's bytes."""
    return (b"\n" if seed is None else b"%d\n" % seed) + picture.read_bytes()


def serve_view(request: bytes, inputs: dict[str, Any], min_crop_area: float) -> bytes:
    """In a loader process: the RGB pixels for a `view_request`, or none if it is no picture."""
    seed, _, data = request.partition(b"\n")
    picture = SimpleNamespace(read_bytes=lambda: data)
    try:
        view = view_of(picture, Inputs(**inputs), min_crop_area, int(seed) if seed else None)
    except RennetError:
        return b""
    return view.tobytes()


def ready(_: bytes) -> bytes:
    """Does nothing. A loader process that is asked for it imports this module."""
    return b""


def normaliser(inputs: Inputs, device: Device) -> Callable[[torch.Tensor], torch.Tensor]:
    """The constants are sent once, since making a tensor on a GPU waits for all its work."""
    mean, std = (255 * torch.tensor(v, device=device.where) for v in (inputs.mean, inputs.std))
    return lambda pixels: device.as_images((device.send(pixels) - mean) / std)
