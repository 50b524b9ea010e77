"""Time the default encoders beside plain loops: `python benchmarks/embedding.py FOLDER [IMAGES]`.

Both sides get the same files, all cores and an empty cache. Each loads its model from weights that
are already downloaded. Imports are not timed.
"""

import sys
from pathlib import Path

from check import plain_backbone
from comparing import report, some_images
from plain import plain_embedding
from rennet.config import Cleanse, Embed, Probe
from rennet.encoders.encoder import frozen_encoder, frozen_features
from rennet.project.checked_files import LocalFile
from timing import clocked, timed

CLIP, SIDE = f"{Embed().model}/{Embed().pretrained}", Cleanse().image_size


def embed(name, paths):
    files = {file.md5: file for file in map(LocalFile.at, paths)}
    return frozen_features(frozen_encoder(name, SIDE), files)[0]


def plain(name, paths):
    return (plain_embedding(paths) if name == CLIP else plain_backbone(paths, name, SIDE)).numpy()


def compare(folder, count=512):
    paths = list({LocalFile.at(path).md5: path for path in some_images(folder, count)}.values())
    for name in (CLIP, *Probe().more_encoders):
        timed(embed, name, paths[:1]), plain(name, paths[:1])  # Download and import.
        features, ours = timed(embed, name, paths)
        expected, theirs = clocked(plain, name, paths)
        cosines = (features * expected).sum(axis=1)
        agreement = f"mean cosine {cosines.mean():.4f}, least {cosines.min():.4f}"
        report(f"{name}, {len(paths):,} files", ours, {"its plain loop": theirs}, agreement)


if __name__ == "__main__":
    compare(Path(sys.argv[1]), *map(int, sys.argv[2:]))
