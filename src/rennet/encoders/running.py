"""Running any `Encoder` over files or texts, on this machine or on a cluster.

An item's features do not depend on the rest of its batch, or on the number of cores.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from threading import Lock

import numpy as np
import torch
from torch import Tensor

from rennet.base.arrays import STORED
from rennet.base.errors import RennetError
from rennet.base.helper_processes import in_helper
from rennet.base.workers import Workers, batched, thread_map
from rennet.encoders.device import Device, best_device, is_out_of_memory
from rennet.encoders.families import Encoder, ImageSide, family_of
from rennet.encoders.stored_weights import EncoderName, EncoderWeights
from rennet.encoders.views import stack_pixels
from rennet.images.reading import Source

# A GPU takes one batch at a time, while the other threads decode the next ones.
GPU = Lock()
LOADING = Lock()


@dataclass(frozen=True)
class Runner:
    """An encoder, the workers that run it, and the device that those workers have."""

    encoder: Encoder
    device: Device
    workers: Workers

    @staticmethod
    def of(name: EncoderName, workers: Workers, stored: EncoderWeights | None = None) -> "Runner":
        """Find the encoder. If a cell's `stored` weights are given, it must have those.

        A stored cell runs in float32, so that it answers alike on every device, and when exported.
        """
        encoder = find_encoder(name, stored)
        [device] = workers.map(_device, [workers.address], per_task=1, gpu=True)
        return Runner(encoder, device.in_float32() if stored else device, workers)

    def images(self, files: list[Source]) -> Iterator[bytes]:
        """Each file's features, in order."""
        batches = batched(self.workers.reach(files), self.device.batch)
        per_task = 4 if self.device.where.type == "cpu" else 32
        return _one_core_each(self.workers.map(self._encode_images, batches, per_task, gpu=True))

    def texts(self, texts: list[str]) -> list[bytes]:
        """For each text, its features and then the model's logit scale as a float64."""
        text_side = self.encoder.load_text(self.device)
        tokens = text_side.tokenize(texts)
        encode = partial(_encode_batch, text_side.encode, self.device)
        features: dict[int, bytes] = {}
        for length in sorted({len(ids) for ids in tokens}):
            rows = [row for row, ids in enumerate(tokens) if len(ids) == length]
            batches = batched((tokens[row] for row in rows), self.device.batch)
            features |= dict(zip(rows, _one_core_each(thread_map(encode, batches)), strict=True))
        scale = np.float64(text_side.logit_scale).tobytes()
        return [features[row] + scale for row in range(len(texts))]

    def _encode_images(self, files: list[Source]) -> list[bytes]:
        node_device = _device(self.workers.address)
        if self.device not in (node_device, node_device.in_float32()):
            raise RennetError(
                "The cluster's nodes would give different features: "
                f"{self.device} and {node_device}.",
                "Use nodes of one kind.",
            )
        with LOADING:
            image_side = _load_images(self.encoder, self.device)
        return _encode_batch(image_side.encode, self.device, _decode(files, image_side))


def find_encoder(name: EncoderName, stored: EncoderWeights | None) -> Encoder:
    """Download or locate the encoder's weights, and refuse any but those that a cell `stored`."""
    encoder = family_of(name).find(name, stored)
    if stored and stored.sha256 not in (None, digest := encoder.weights.sha256):
        raise RennetError(
            f"{encoder.file or 'The download'} holds other weights of {name.model} than the "
            f"cell was trained on: its SHA-256 checksum is {digest}, not {stored.sha256}.",
            "Put the earlier file back, or set embed.pretrained to the path of a copy of it.\n"
            "To train again on these weights, run `dvc repro --force --downstream embed`.",
        )
    return encoder


def _device(cluster: str | None) -> Device:
    """The best device here. A cluster's has no name, as its nodes need only the same arithmetic."""
    return replace(best_device(), name="a cluster") if cluster else best_device()


@lru_cache(maxsize=1)
def _load_images(encoder: Encoder, device: Device) -> ImageSide:
    return encoder.load_images(device)


def _decode(files: list[Source], image_side: ImageSide) -> list[Tensor]:
    """Decode in a helper process, since threads that share the GIL can't keep a GPU busy."""
    contents = (file.read_bytes() for file in files)
    squares = in_helper(image_side.decode, contents, *image_side.arguments)
    return list(torch.from_numpy(stack_pixels(files, squares, image_side.side)))


def _encode_batch(
    encode: Callable[[Tensor], Tensor], device: Device, inputs: list[Tensor]
) -> list[bytes]:
    """L2-normalised features. A short batch is padded, since rounding depends on its shape."""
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


def _one_core_each(batches: Iterable[list[bytes]]) -> Iterator[bytes]:
    """Yield the batches' rows, with torch held to one thread while they are computed.

    A batch on each core is faster than all cores on each batch.
    """
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        for batch in batches:
            yield from batch
    finally:
        torch.set_num_threads(threads)
