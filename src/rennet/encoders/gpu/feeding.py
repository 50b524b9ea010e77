"""Choosing each file's decoder. The choice follows from its bytes alone, and so do its pixels."""

import zlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch

from rennet.base.progress import note
from rennet.encoders.device import Device
from rennet.encoders.engine import ImageSide
from rennet.encoders.gpu.framing import Framing, Pixels
from rennet.encoders.gpu.nvjpeg import NvJpeg, Plain
from rennet.images.jpeg_scans import JPEG_START
from rennet.images.reading import Source

# The share of plain JPEGs that the GPU decodes. torchvision runs one nvJPEG decoder, which did
# 3,600 a second on an H100. That is too few alone, so the cores take the others.
ON_GPU = 0.5


def pixels_for(image_side: ImageSide[Any], device: Device) -> Callable[[Sequence[Source]], Pixels]:
    """`image_side.pixels`, or for CUDA a faster function that differs from it only in rounding.

    A stored cell, which runs in float32 so as to answer alike everywhere, keeps Pillow's pixels.
    """
    fast = device.where.type == "cuda" and device.dtype != torch.float32
    if not (fast and (framing := Framing.of(image_side))):
        return image_side.pixels
    if not (gpu := NvJpeg.checked(framing, device.where)):
        note("The GPU's JPEG decoder fails or gives other pixels here, so the CPU decodes.")
    return partial(shared_out, image_side, framing, gpu)


def shared_out(
    image_side: ImageSide[Any], framing: Framing, gpu: NvJpeg | None, files: Sequence[Source]
) -> Pixels:
    """The files' pixels, as (files, side, side, 3).

    Only JPEGs are decoded in this process, since other formats' decoders are likelier to crash. The
    rest go to a helper process, which also names any file that can't be read.
    """
    views: dict[int, Pixels | None] = dict.fromkeys(range(len(files)))
    for_gpu: dict[int, Plain] = {}
    for row, file in enumerate(files):
        if not (data := file.read_bytes()).startswith(JPEG_START):
            continue
        if gpu and zlib.crc32(data[-256:]) < ON_GPU * 2**32 and (plain := gpu.plain(data)):
            for_gpu[row] = plain
        else:
            views[row] = framing.view(data)
    if gpu:
        views.update(zip(for_gpu, gpu.views(list(for_gpu.values())), strict=True))
    rest = [row for row, view in views.items() if view is None]
    views.update(zip(rest, image_side.pixels([files[row] for row in rest]), strict=True))
    return np.stack([np.asarray(view) for view in views.values()])
