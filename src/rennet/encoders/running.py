"""Running any encoder over files or texts, on this machine or on a cluster.

An item's features do not depend on the rest of its batch, or on the number of cores.
"""

import platform
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from threading import Lock

import numpy as np

from rennet.base.arrays import STORED, Floats
from rennet.base.workers import Workers, batched, thread_map
from rennet.encoders.engine import EncodeFiles, Engine
from rennet.encoders.portable.engine import PortableEngine, instruction_sets
from rennet.encoders.portable.models import portable_model
from rennet.encoders.stored_weights import EncoderName, EncoderWeights
from rennet.images.reading import Source

LOADING = Lock()
# The devices of NVIDIA's driver, of AMD's, and of Windows' for Linux.
GPU_DEVICES = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")


@dataclass(frozen=True)
class Runner:
    """An encoder in its runtime, and the workers that run it."""

    engine: Engine
    workers: Workers

    @staticmethod
    def of(name: EncoderName, workers: Workers, stored: EncoderWeights | None = None) -> "Runner":
        """Find the encoder. If a cell's `stored` weights are given, it must have those.

        A stored cell runs in float32, so that it answers alike on every device, and when exported.
        """
        if model := portable_model(name):
            [cpu] = workers.map(_cpu_unless_gpu, [None], per_task=1, gpu=True)
            if cpu:
                return Runner(PortableEngine.of(model, cpu, stored), workers)
        from rennet.encoders.torch_engine import TorchEngine

        return Runner(TorchEngine.of(name, workers, stored), workers)

    def images(self, files: list[Source]) -> Iterator[bytes]:
        """Each file's features, in order."""
        batches = batched(self.workers.reach(files), self.engine.batch)
        return self._rows(self.workers.map(self._encode, batches, self.engine.per_task, gpu=True))

    def texts(self, texts: list[str]) -> list[bytes]:
        """For each text, its features and then the model's logit scale as a float64."""
        text_side = self.engine.load_text()
        tokens = text_side.tokenize(texts)
        batches = [
            batch
            for length in sorted({len(ids) for ids in tokens})
            for batch in batched(
                (row for row, ids in enumerate(tokens) if len(ids) == length), self.engine.batch
            )
        ]
        stacked = (np.stack([tokens[row] for row in batch]) for batch in batches)
        encoded = self._rows(thread_map(text_side.encode, stacked))
        features = dict(zip((row for batch in batches for row in batch), encoded, strict=True))
        scale = np.float64(text_side.logit_scale).tobytes()
        return [features[row] + scale for row in range(len(texts))]

    def _encode(self, files: list[Source]) -> Floats:
        with LOADING:
            encode = _load_images(self.engine)
        return encode(files)

    def _rows(self, batches: Iterable[Floats]) -> Iterator[bytes]:
        """Each row of the batches, L2-normalised."""
        with self.engine.one_core_each():
            for batch in batches:
                lengths = np.linalg.norm(batch, axis=1, keepdims=True).clip(1e-12)
                yield from (row.tobytes() for row in (batch / lengths).astype(STORED))


def _cpu_unless_gpu(_: None) -> str | None:
    """This machine's kind of CPU, or None if it has a GPU. torch is asked only if it may have."""
    apple = (platform.system(), platform.machine()) == ("Darwin", "arm64")
    if apple or shutil.which("nvidia-smi") or any(Path(one).exists() for one in GPU_DEVICES):
        from rennet.encoders.device import best_device

        if best_device().where.type != "cpu":
            return None
    return instruction_sets()


@lru_cache(maxsize=1)
def _load_images(engine: Engine) -> EncodeFiles:
    return engine.load_images()
