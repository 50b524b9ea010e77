"""Running an encoder of any family with torch, on a GPU or on the CPU."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from threading import Lock
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from rennet.base.arrays import Floats
from rennet.base.errors import RennetError
from rennet.base.workers import Workers
from rennet.encoders.device import Device, best_device, is_out_of_memory
from rennet.encoders.engine import EncodeFiles, TextSide, in_full_batches, mixed_nodes
from rennet.encoders.families import Encoder, family_of
from rennet.encoders.gpu.feeding import pixels_for
from rennet.encoders.stored_weights import EncoderName, EncoderWeights

# A GPU takes one batch at a time, while the other threads decode the next ones.
GPU = Lock()


@dataclass(frozen=True)
class TorchEngine:
    """An `Engine`. `device` is that of the `cluster`'s nodes, or else of this machine."""

    encoder: Encoder
    device: Device
    cluster: str | None

    @staticmethod
    def of(name: EncoderName, workers: Workers, stored: EncoderWeights | None) -> "TorchEngine":
        encoder = find_encoder(name, stored)
        [device] = workers.map(_device, [workers.address], per_task=1, gpu=True)
        return TorchEngine(encoder, device.in_float32() if stored else device, workers.address)

    @property
    def batch(self) -> int:
        return self.device.batch

    @property
    def per_task(self) -> int:
        return 4 if self.device.where.type == "cpu" else 32

    def settings(self) -> dict[str, Any]:
        return self.encoder.settings() | {"device": repr(self.device)}

    def load_images(self) -> EncodeFiles:
        if self.device not in (here := _device(self.cluster), here.in_float32()):
            raise mixed_nodes(self.device, here)
        with self._naming_full_memory():
            image_side = self.encoder.load_images(self.device)
            pixels = pixels_for(image_side, self.device)
        encode = in_full_batches(partial(self._encode, image_side.encode), self.batch)
        return self._naming_full_memory()(lambda files: encode(pixels(files)))

    def load_text(self) -> TextSide[NDArray[Any]]:
        text_side = self.encoder.load_text(self.device)
        return TextSide(
            lambda texts: [ids.numpy() for ids in text_side.tokenize(texts)],
            in_full_batches(partial(self._encode, text_side.encode), self.batch),
            text_side.logit_scale,
        )

    def check_text(self) -> None:
        self.encoder.check_text()

    @contextmanager
    def one_core_each(self) -> Iterator[None]:
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(threads)

    def _encode(self, encode: Callable[[Tensor], Tensor], rows: NDArray[Any]) -> Floats:
        batch = self.device.pin(torch.from_numpy(rows))
        one_at_a_time = nullcontext() if self.device.where.type == "cpu" else GPU
        with self._naming_full_memory(), one_at_a_time, torch.inference_mode():
            return encode(batch).float().cpu().numpy()

    @contextmanager
    def _naming_full_memory(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            raise RennetError(
                f"Embedding ran out of memory on {self.device.name}.",
                "Stop what else is using it, or choose a smaller model. "
                "The work done so far is kept.",
            ) from None


def find_encoder(name: EncoderName, stored: EncoderWeights | None) -> Encoder:
    """Download or locate the encoder's weights, and refuse any but those that a cell `stored`."""
    encoder = family_of(name).find(name, stored)
    encoder.weights.require_stored(stored, name, encoder.file)
    return encoder


def _device(cluster: str | None) -> Device:
    """The best device here. A cluster's has no name, as its nodes need only the same arithmetic."""
    return replace(best_device(), name="a cluster") if cluster else best_device()
