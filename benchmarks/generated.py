"""A project of any size, on a synthetic archive, with synthetic features in place of encoders'."""

import io
import re
import zlib
from functools import cache

import numpy as np
from PIL import Image

import rennet
from comparing import set_params
from rennet.base.arrays import STORED

FOLDERS, WIDTH = 1824, 512
SPECTRUM = np.arange(1, WIDTH + 1, dtype=np.float32) ** -0.5


def make_project(root, count, folders=FOLDERS):
    """Every twentieth file is a copy, and every tenth folder's name merges with another's."""
    rng, archive = np.random.default_rng(0), root.parent / "archive"
    names = [f"aged kind{k - 1}" if k % 10 == 1 else f"kind{k}" for k in range(folders)]
    for name in names:
        (archive / name).mkdir(parents=True)
    for number in range(count):
        if number % 20 != 1:
            image = Image.fromarray(rng.integers(256, size=(8, 9, 3), dtype=np.uint8))
        buffer, folder = io.BytesIO(), number // 2 % folders
        image.resize((64, 64)).save(buffer, "JPEG", quality=90 - number % 2, comment=f"<{folder}>")
        (archive / names[folder] / f"{number}.jpg").write_bytes(buffer.getvalue())
    rennet.init(root, archive)
    # So that classes of nine files stay, and the merges apply.
    set_params(root, split={"min_images": 3}, canonicalize={"accept": "all"})


@cache
def _centre(folder, width):
    return np.random.default_rng([folder, width]).standard_normal(width, np.float32) / 2


def feature(data, folder, width):
    """A noisy unit vector near the centre of `folder`, or of none, that depends only on `data`."""
    vector = np.random.default_rng(zlib.crc32(data)).standard_normal(width, np.float32)
    if folder is not None:
        vector += _centre(folder, width)
    vector *= np.resize(SPECTRUM, width)
    return (vector / np.linalg.norm(vector)).astype(STORED).tobytes()


def cache_features(stage):
    """Cache synthetic features of the images or prompts that `stage` would embed."""
    from rennet.encoders.running import Runner
    from rennet.stages import run_stage

    def images(runner, files):
        for data in (file.read_bytes() for file in files):
            folder = int(data.partition(b"<")[2].partition(b">")[0])
            yield feature(data, folder, runner.engine.encoder.width)

    def texts(runner, prompts):
        for text in prompts:
            named = re.search(r"kind(\d+)", text)
            folder = named and int(named[1]) + ("aged" in text)
            yield (
                feature(text.encode(), folder, runner.engine.encoder.width)
                + np.float64(100).tobytes()
            )

    Runner.images, Runner.texts = images, texts
    if stage.startswith("embed"):
        run_stage(stage)
    else:
        _embed_prompts(stage)


def _embed_prompts(stage):
    from pathlib import Path

    from rennet.encoders.prompts import prompts
    from rennet.encoders.zero_shot import class_vectors
    from rennet.filtering.picture_kinds import KINDS
    from rennet.merges.tables import read_merge_map
    from rennet.project.paths import MERGE_MAP, Project

    project = Project(Path.cwd())
    texts = {"kinds": [list(phrases) for phrases in KINDS.values()]}
    if stage != "off_topic":
        names = read_merge_map(project / MERGE_MAP)
        texts = prompts(names["raw"], names["cleaned"], project.params.zero_shot.domain_template)
    class_vectors(texts, project.params.embed)
