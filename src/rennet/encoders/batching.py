"""Features from any network, the same whatever the batch, the cache and the number of cores."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from threading import Lock

import torch

from rennet.base.arrays import STORED
from rennet.base.errors import RennetError
from rennet.base.helper_processes import Stopped
from rennet.encoders.device import Device, is_out_of_memory
from rennet.images.reading import Source, no_picture, open_image

# A GPU takes one batch at a time, while the other threads decode the next ones.
GPU = Lock()


def stack_pixels(
    files: Sequence[Source], squares: Iterable[bytes | Stopped], side: int
) -> torch.Tensor:
    """The RGB `squares` that helper processes made of `files`, as (files, side, side, 3).

    A file for which a helper crashed, or gave no pixels, is named in an error.
    """
    pixels = bytearray()
    for file, square in zip(files, squares, strict=True):
        if isinstance(square, Stopped):
            raise no_picture(file, f"its decoder {square.how}")
        if not square:
            open_image(file)  # It says why.
        pixels += square
    return torch.frombuffer(pixels, dtype=torch.uint8).view(len(files), side, side, 3)


def encode_batch(
    encode: Callable[[torch.Tensor], torch.Tensor], device: Device, inputs: list[torch.Tensor]
) -> list[bytes]:
    """Unit vectors. The batch is padded, since kernels round differently for different shapes."""
    batch = device.pin(torch.stack(inputs + inputs[:1] * (device.batch - len(inputs))))
    try:
        with nullcontext() if device.where.type == "cpu" else GPU, torch.inference_mode():
            features = torch.nn.functional.normalize(encode(batch).float())[: len(inputs)].cpu()
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise RennetError(
            f"Embedding ran out of memory on {device.name}.",
            "Stop what else is using it, or choose a smaller model. The work done so far is kept.",
        ) from None
    return [row.tobytes() for row in features.numpy().astype(STORED)]


def side_by_side(batches: Iterable[list[bytes]]) -> Iterator[bytes]:
    """The rows of batches that threads compute, each on one core, which beats sharing them all."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        for batch in batches:
            yield from batch
    finally:
        torch.set_num_threads(threads)
