"""Times embedding and fine-tuning on a GPU against plain loops: `python benchmarks/gpu.py`

It downloads nothing: the pictures are synthetic, and the weights random, which costs the same time.
"""

import io
import tempfile
from functools import partial
from multiprocessing import Pool
from pathlib import Path

import numpy as np
import open_clip
from PIL import Image
from safetensors.torch import save_file

from peer_models import time_embedding, time_finetuning

FILES, CLASSES, COPIES = 32_768, 5, 8


def write_picture(archive, number):
    """Write a noisy JPEG of about 640 × 480 pixels and a photograph's file size, tinted by class.

    Its copies differ in a comment, so that each is decoded. They are quicker to write than to draw.
    """
    rng, kind = np.random.default_rng(number), number % CLASSES
    width, height = rng.integers([560, 420], [720, 540]).tolist()
    blotches = rng.integers(200, size=(12, 16, 3)) + 12 * np.roll([0, 1, 2, 3, 4], kind)[:3]
    smooth = Image.fromarray(blotches.astype(np.uint8)).resize((width, height))
    grainy = np.asarray(smooth) + rng.integers(-8, 8, size=(height, width, 1), dtype=np.int16)
    jpeg = io.BytesIO()
    Image.fromarray(grainy.clip(0, 255).astype(np.uint8)).save(
        jpeg, "JPEG", quality=85, comment="#?"
    )
    for copy in range(COPIES):
        data = jpeg.getvalue().replace(b"#?", b"#%d" % copy, 1)
        (archive / f"{kind}/{number * COPIES + copy}.jpg").write_bytes(data)


def prepare(folder):
    """The files, and the path of CLIP's weights."""
    for kind in range(CLASSES):
        (folder / "archive" / str(kind)).mkdir(parents=True)
    with Pool() as pool:
        pool.map(partial(write_picture, folder / "archive"), range(FILES // COPIES))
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
