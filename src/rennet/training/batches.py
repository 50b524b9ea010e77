"""Loading images as batches of tensors: augmented for training, plain for scoring.

The loaders are Rennet's helper processes, in place of torch's `DataLoader`. They never import the
caller's script, so it needs no `__main__` guard under any start method. They send pixels through
pipes, so a small /dev/shm is no problem.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict

import numpy as np
import torch

from rennet.base.arrays import Ints
from rennet.base.helper_processes import in_helper
from rennet.base.workers import thread_map
from rennet.encoders.backbones import normaliser
from rennet.encoders.device import Device
from rennet.encoders.views import Inputs, preload, serve_view, stack_pixels, view_of, view_request
from rennet.images.reading import Source

# A picture's row, and the seed of its augmentation, or None for the plain view. Each view carries
# its own seed, so no result depends on which process draws it.
View = tuple[int, int | None]


def load_batches(
    pictures: Sequence[Source],
    batches: Sequence[list[View]],
    inputs: Inputs,
    device: Device,
    min_crop_area: float = 1,
) -> Iterator[torch.Tensor]:
    """Yield each batch, normalised on the device. It is sent as uint8, a quarter of the size."""

    def load_here(batch: list[View]) -> torch.Tensor:
        views = [view_of(pictures[row], inputs, min_crop_area, seed) for row, seed in batch]
        return torch.from_numpy(np.stack(list(map(np.asarray, views))))

    def load_in_helper(batch: list[View]) -> torch.Tensor:
        requests = (view_request(pictures[row], seed) for row, seed in batch)
        replies = in_helper(serve_view, requests, asdict(inputs), min_crop_area)
        files = [pictures[row] for row, _ in batch]
        return device.pin(torch.from_numpy(stack_pixels(files, replies, inputs.size)))

    pixels: Iterator[torch.Tensor]
    if device.loaders and len(batches) > 1:  # One batch is loaded sooner than a loader starts.
        pixels = thread_map(load_in_helper, batches, threads=device.loaders, queued=2)
    else:
        pixels = map(load_here, batches)
    return map(normaliser(inputs, device), pixels)


@contextmanager
def starting_loaders(device: Device) -> Iterator[None]:
    """Start the device's loaders while the block runs, since each takes seconds to import torch."""
    with ThreadPoolExecutor(max(1, device.loaders)) as pool:
        for _ in range(device.loaders):
            pool.submit(list, in_helper(preload, [b""]))  # Any failure recurs at the first batch.
        yield


def in_order(rows: Ints, batch_size: int) -> list[list[View]]:
    """Batches of the plain views of `rows`, for scoring."""
    views: list[View] = [(row, None) for row in rows.tolist()]
    return [views[start : start + batch_size] for start in range(0, len(views), batch_size)]
