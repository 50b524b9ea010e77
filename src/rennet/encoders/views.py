"""Preprocessing for backbones: an image's augmented view for training, or its plain view.

Helper processes import this module, so torch is imported only for the views that need it.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from rennet.base.errors import RennetError
from rennet.base.helper_processes import Stopped
from rennet.images.reading import Source, no_picture, open_image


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

    @property
    def resized(self) -> int:
        return round(self.size / self.crop_share)


def plain_view(picture: Source, inputs: Inputs) -> Image.Image:
    """The pixels that timm's and torchvision's evaluation transforms give."""
    side = inputs.resized
    image = open_image(picture, side)
    if inputs.crop_mode == "border":
        from timm.data.transforms import CenterCropOrPad, ResizeKeepRatio

        fill: Any = tuple(round(255 * value) for value in inputs.mean)
        resize = ResizeKeepRatio(side, longest=1, interpolation=inputs.interpolation)
        view: Image.Image = CenterCropOrPad(inputs.size, fill)(resize(image))
        return view
    size, (left, top) = placement(image.size, inputs)
    image = image.resize(size, Image.Resampling[inputs.interpolation.upper()])
    return image.crop((left, top, left + inputs.size, top + inputs.size))


def placement(size: tuple[int, int], inputs: Inputs) -> tuple[tuple[int, int], tuple[int, int]]:
    """The width and height that a picture is resized to, and the left and top of its crop."""
    side, squash = inputs.resized, inputs.crop_mode == "squash"
    width, height = (side if squash else int(side * n / min(size)) for n in size)
    # A crop share above 1 pads with black. torchvision rounds a crop and a padding differently.
    margins = ((length - inputs.size) / 2 for length in (width, height))
    left, top = (round(margin) if margin > 0 else int(margin) for margin in margins)
    return (width, height), (left, top)


def augmented_view(picture: Source, inputs: Inputs, min_crop_area: float, seed: int) -> Image.Image:
    """A random crop, flip and RandAugment, which depend on `seed` alone."""
    import torch
    from torchvision.transforms import InterpolationMode, v2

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
    """The input of `serve_view`: a line with the seed, if there is one, then the file's bytes."""
    return (b"\n" if seed is None else b"%d\n" % seed) + picture.read_bytes()


def serve_view(request: bytes, inputs: dict[str, Any], min_crop_area: float) -> bytes:
    """In a helper process: a `view_request`'s RGB pixels, or no bytes if it is not an image."""
    seed, _, data = request.partition(b"\n")
    picture = SimpleNamespace(read_bytes=lambda: data)
    try:
        view = view_of(picture, Inputs(**inputs), min_crop_area, int(seed) if seed else None)
    except RennetError:
        return b""
    return view.tobytes()


def plain_pixels(data: bytes, inputs: dict[str, Any]) -> bytes:
    """`serve_view` for the plain view of a file's bytes."""
    return serve_view(b"\n" + data, inputs, 1)


def preload(_: bytes) -> bytes:
    """In a helper process: import what augmentation needs, ahead of the first batch."""
    import torchvision.transforms.v2  # noqa: F401

    return b""


def stack_pixels(
    files: Sequence[Source], squares: Iterable[bytes | Stopped], side: int
) -> NDArray[np.uint8]:
    """Stack the RGB `squares` that helper processes made of `files`, as (files, side, side, 3).

    If a helper crashed on a file, or gave no pixels for it, the error names that file.
    """
    pixels = bytearray()
    for file, square in zip(files, squares, strict=True):
        if isinstance(square, Stopped):
            raise no_picture(file, f"its decoder {square.how}")
        if not square:
            open_image(file)  # Raises the error that says why.
        pixels += square
    return np.frombuffer(pixels, np.uint8).reshape(len(files), side, side, 3)
