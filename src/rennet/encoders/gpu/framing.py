"""Resizing and cropping with torch, to the pixels that Pillow gives, within rounding.

Pillow takes twice as long to shrink a photograph as to decode it, and torch's AVX2 kernel a third
as long as Pillow. A helper process would need seconds to import torch, so this runs in the calling
thread. Each slow step releases the GIL.
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import pyarrow as pa
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor
from torch.utils.dlpack import from_dlpack

from rennet.encoders.engine import ImageSide
from rennet.encoders.views import Inputs, placement, plain_pixels
from rennet.images.helper_tasks import square
from rennet.images.reading import LONGEST_ASPECT, UnreadableImageError, decode

Pixels = NDArray[np.uint8]


@dataclass(frozen=True)
class Framing:
    """How an encoder sees a file: decoded to `at_least` pixels a side, then as `inputs` says."""

    inputs: Inputs
    at_least: int

    @staticmethod
    def of(image_side: ImageSide[Any]) -> "Framing | None":
        """None unless the encoder only resizes and crops, with an interpolation that torch has."""
        arguments: tuple[Any, ...] = image_side.arguments
        if image_side.decode is square:
            at_least, side, squash, how = arguments
            inputs = Inputs(side, 1, how, (), (), "squash" if squash else "center")
        elif image_side.decode is plain_pixels:
            inputs = Inputs(**arguments[0])
            at_least = inputs.resized
        else:
            return None
        pads = inputs.crop_mode == "border" or inputs.resized < inputs.size
        known = inputs.interpolation in ("bilinear", "bicubic")
        return Framing(inputs, at_least) if known and not pads else None

    def fit(self, picture: Tensor) -> Tensor:
        """Resize and crop (1, bands, height, width) to (1, bands, side, side), on its device."""
        (width, height), (left, top) = placement((picture.shape[3], picture.shape[2]), self.inputs)
        resized: Tensor = torch.nn.functional.interpolate(
            picture, (height, width), mode=self.inputs.interpolation, antialias=True
        )
        return resized[..., top : top + self.inputs.size, left : left + self.inputs.size]

    def view(self, data: bytes) -> Pixels | None:
        """A file's (side, side, 3) pixels. None if it is a strip, or can't be read here."""
        try:
            image = decode(data, self.at_least).image
        except UnreadableImageError:
            return None
        if is_strip(image.size):
            return None
        fitted = self.fit(_bands(image).permute(0, 3, 1, 2))
        padded = fitted.numpy()[0].transpose(1, 2, 0)
        return np.asarray(cv2.cvtColor(padded, cv2.COLOR_RGBA2RGB))  # NumPy is 25 times as slow.


def is_strip(size: tuple[int, int]) -> bool:
    """Whether a picture is so long that it has to be cropped before it is resized."""
    return max(size) > LONGEST_ASPECT * min(size)


def _bands(image: Image.Image) -> Tensor:
    """An RGB image as (1, height, width, 4), since Pillow pads each pixel to four bytes.

    Arrow shares Pillow's memory, whereas NumPy copies it while holding the GIL.
    """
    with suppress(ValueError):  # An image of over 16 MB lies in several blocks.
        return from_dlpack(pa.array(image).flatten()).view(1, image.height, image.width, 4)
    return torch.from_numpy(np.array(image.convert("RGBX")))[None]
