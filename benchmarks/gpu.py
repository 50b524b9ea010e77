"""Times embedding and fine-tuning on a GPU against plain loops: `python benchmarks/gpu.py`

It downloads nothing: the pictures are synthetic, and the weights random, which costs the same time.
"""

import tempfile
from multiprocessing import Pool
from pathlib import Path

import numpy as np
import open_clip
from PIL import Image
from safetensors.torch import save_file

from peer_models import time_embedding, time_finetuning

FILES, CLASSES = 32_768, 5


def write_picture(path):
    """Write a noisy JPEG with about a photograph's file size, tinted by its class."""
    rng, kind = np.random.default_rng(int(path.stem)), int(path.parent.name)
    blotches = rng.integers(200, size=(12, 16, 3)) + 12 * np.roll([0, 1, 2, 3, 4], kind)[:3]
    smooth = Image.fromarray(blotches.astype(np.uint8)).resize((640, 480), Image.Resampling.BICUBIC)
    grainy = np.asarray(smooth) + rng.integers(-8, 8, size=(480, 640, 1))
    Image.fromarray(grainy.clip(0, 255).astype(np.uint8)).save(path, quality=85)


def prepare(folder):
    """The files, and the path of CLIP's weights."""
    for kind in range(CLASSES):
        (folder / "archive" / str(kind)).mkdir(parents=True)
    with Pool() as pool:
        pool.map(write_picture, (folder / f"archive/{n % CLASSES}/{n}.jpg" for n in range(FILES)))
    weights = folder / "clip.safetensors"
    save_file(open_clip.create_model("ViT-B-32-quickgelu").state_dict(), weights)
    return sorted(folder.glob("archive/*/*"), key=lambda path: int(path.stem)), str(weights)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        paths, weights = prepare(Path(scratch))
        for count in (256, FILES):  # The first of each also warms the GPU's libraries.
            time_embedding(paths[:count], weights)
        for train, epochs in ((256, 1), (16_384, 2)):
            recipe = {"epochs": epochs, "batch_size": 64, "pretrained": False}
            time_finetuning(paths[: train + 1024], train, **recipe)
