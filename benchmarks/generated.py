"""A project of any size, on a synthetic archive, with synthetic features in place of CLIP's."""

import io
import os
import zlib

import numpy as np
from PIL import Image

import rennet
from comparing import set_params
from rennet.base.arrays import STORED
from rennet.stages import run_stage

FOLDERS, WIDTH = 1824, 512
SPECTRUM = np.arange(1, WIDTH + 1, dtype=np.float32) ** -0.5


def make_project(root, count, method="verified"):
    """Every twentieth file is a copy, and every tenth folder's name merges with another's."""
    rng, archive = np.random.default_rng(0), root.parent / "archive"
    names = [f"aged kind{k - 1}" if k % 10 == 1 else f"kind{k}" for k in range(FOLDERS)]
    for name in names:
        (archive / name).mkdir(parents=True)
    for number in range(count):
        if number % 20 != 1:
            image = Image.fromarray(rng.integers(256, size=(8, 9, 3), dtype=np.uint8))
        buffer, folder = io.BytesIO(), number // 2 % FOLDERS
        image.resize((64, 64)).save(buffer, "JPEG", quality=90 - number % 2, comment=f"<{folder}>")
        (archive / names[folder] / f"{number}.jpg").write_bytes(buffer.getvalue())
    rennet.init(root, archive)
    os.chdir(root)
    set_params(
        root, split={"min_images": 3}, group={"method": method}, cleanse={"probes": ["embed"]}
    )


def cache_features():
    """Run `embed` with made-up features, which the real stage then finds in the cache."""
    from rennet.encoders.running import Runner

    centres = np.random.default_rng(0).standard_normal((FOLDERS, WIDTH), np.float32) / 2

    def feature(data):
        noise = np.random.default_rng(zlib.crc32(data)).standard_normal(WIDTH, np.float32)
        vector = (centres[int(data.partition(b"<")[2].partition(b">")[0])] + noise) * SPECTRUM
        return (vector / np.linalg.norm(vector)).astype(STORED).tobytes()

    Runner.images = lambda _, files: (feature(one.read_bytes()) for one in files)
    run_stage("embed")
