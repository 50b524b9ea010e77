"""Decoding plain JPEGs on the GPU with nvJPEG, and resizing them there.

Most JPEGs store colour at half the resolution. libjpeg interpolates it, whereas nvJPEG may repeat
each sample, which would bring CLIP's features down to a cosine of 0.987. So a test picture is
decoded first, and shows whether the colours must be blended.
"""

import io
from collections.abc import Sequence
from queue import SimpleQueue
from typing import Any

import numpy as np
import torch
import torchvision
from PIL import Image
from torch import Tensor
from torch.nn.functional import avg_pool2d

from rennet.base.workers import batched
from rennet.encoders.device import is_out_of_memory
from rennet.encoders.gpu.framing import Framing, Pixels, is_strip
from rennet.images.flattening import STRIP
from rennet.images.jpeg_scans import JPEG_END
from rennet.images.pillow import open_header
from rennet.images.plain_jpegs import plain_size

# At most this many threads hold this many decoded pictures each: 1.2 GB, for the largest ones.
STREAMS, AT_ONCE = 3, 64
# The mean error on the test picture, in levels of 255. Rounding gives 0.4, and wrong colours 5.
TOLERANCE = 0.8
LUMA = (0.299, 0.587, 0.114)

# A JPEG's bytes, and how many pixels one sample of its colour covers: down, and across.
Plain = tuple[bytes, tuple[int, int]]


class NvJpeg:
    """Gives the pixels of `framing.view` for the files that `plain` accepts."""

    def __init__(self, framing: Framing, where: torch.device, blend: bool) -> None:
        self._framing, self._where, self._blend = framing, where, blend
        self._luma = torch.tensor(LUMA, device=where).view(3, 1, 1)
        # The decoder writes its output without waiting for the stream that allocated it. So each
        # call takes a stream that no other thread has, and leaves it idle.
        self._streams: SimpleQueue[Any] = SimpleQueue()
        for _ in range(STREAMS):
            self._streams.put(torch.get_device_module(where).Stream())

    @staticmethod
    def checked(framing: Framing, where: torch.device) -> "NvJpeg | None":
        """The decoder, or None if this machine's fails, or can't match Pillow's pixels."""
        data = _test_picture(framing.inputs.resized)
        expected = np.asarray(framing.view(data), float)
        for blend in (True, False):
            try:
                [view] = (decoder := NvJpeg(framing, where, blend)).views([(data, (2, 2))])
            except (AttributeError, Warning):  # torchvision 0.29 warns that it will drop decoders.
                return None
            if view is not None and np.abs(view - expected).mean() < TOLERANCE:
                return decoder
        return None

    def plain(self, data: bytes) -> Plain | None:
        """Accept a baseline YCbCr JPEG with its end marker and no EXIF, unless it is large.

        A CPU decodes a large one at a reduced size, which is quicker and gives other pixels.
        """
        size = plain_size(data) if data.endswith(JPEG_END) else None
        if size is None or not 16 <= min(size) < 2 * self._framing.at_least:
            return None
        if is_strip(size) or size[0] * size[1] > STRIP:
            return None
        try:
            (band, across, down, _), *_ = open_header(data).layer  # type: ignore[attr-defined]
        except OSError:
            return None
        usual = band != ord("R") and (down, across) in ((1, 1), (1, 2), (2, 2))
        return (data, (down, across)) if usual else None

    def views(self, jpegs: Sequence[Plain]) -> list[Pixels | None]:
        """Each one's (side, side, 3) pixels, or None if nvJPEG refuses it."""
        return [view for some in batched(jpegs, AT_ONCE) for view in self._tried(some)]

    def _tried(self, jpegs: list[Plain]) -> list[Pixels | None]:
        """After a failure each is tried alone, so that no file's pixels depend on its batch."""
        stream = self._streams.get()
        try:
            with torch.get_device_module(self._where).stream(stream):
                return list(self._decoded(jpegs))
        except RuntimeError as error:
            if self._where.type == "cuda":
                stream.synchronize()
            if is_out_of_memory(error):  # Another decoder would give other pixels than next time.
                raise
        finally:
            self._streams.put(stream)
        return [None] if len(jpegs) == 1 else [self._tried([jpeg])[0] for jpeg in jpegs]

    def _decoded(self, jpegs: list[Plain]) -> Pixels:
        encoded = [torch.frombuffer(bytearray(data), dtype=torch.uint8) for data, _ in jpegs]
        pictures = torchvision.io.decode_jpeg(encoded, "RGB", self._where)
        views = [
            self._framing.fit(self._blended(picture[None].float(), covered))
            for picture, (_, covered) in zip(pictures, jpegs, strict=True)
        ]
        rounded = torch.cat(views).clamp_(0, 255).round_().byte()
        return rounded.permute(0, 2, 3, 1).contiguous().cpu().numpy()

    def _blended(self, picture: Tensor, covered: tuple[int, int]) -> Tensor:
        """Blur the colour, and keep the brightness.

        On repeated samples, the kernel (1, 2, 1) gives libjpeg's weights of 3/4 and 1/4.
        """
        if not self._blend or covered == (1, 1):
            return picture
        padding = covered[0] - 1, covered[1] - 1
        blurred = avg_pool2d(picture, covered, 1, padding, count_include_pad=False)
        blurred = avg_pool2d(blurred, covered, 1)
        return blurred.add_(picture.sub_(blurred).mul_(self._luma).sum(dim=1, keepdim=True))


def _test_picture(side: int) -> bytes:
    """A JPEG of coloured blotches, with colour at half the resolution."""
    blotches = np.random.default_rng(0).integers(64, 192, (side // 4 + 1,) * 2 + (3,), np.uint8)
    file = io.BytesIO()
    Image.fromarray(blotches).resize((side, side)).save(file, "JPEG", quality=95, subsampling=2)
    return file.getvalue()
