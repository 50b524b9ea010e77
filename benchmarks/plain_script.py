"""The paper's steps as one plain script: `python benchmarks/plain_script.py FOLDER`"""

import json
import sys
from multiprocessing import Pool
from pathlib import Path

import imagehash
import numpy as np
import open_clip
import torch
from PIL import Image
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from plain import plain_embedding, plain_probe


def hashes(path):
    try:
        image = Image.open(path).convert("RGB")
    except OSError:
        return None
    return [int(str(way(image)), 16) for way in (imagehash.dhash, imagehash.average_hash)]


def split(units, rng):
    draws = rng.random(units.max() + 1)[units]
    return draws < 0.7, (draws >= 0.7) & (draws < 0.85), draws >= 0.85


def main(folder):
    paths, rng = sorted(folder.glob("*/*")), np.random.default_rng(0)
    with Pool() as pool:
        hashed = {p: h for p, h in zip(paths, pool.map(hashes, paths), strict=True) if h}
    paths, codes = list(hashed), np.array(list(hashed.values()), np.uint64)
    near = [np.flatnonzero((np.bitwise_count(codes ^ one) <= 2).all(axis=1)) for one in codes]
    ends = np.repeat(np.arange(len(near)), list(map(len, near))), np.concatenate(near)
    groups = connected_components(coo_array((np.ones(len(ends[0])), ends)))[1]
    features = plain_embedding(paths).numpy()
    names, raw = np.unique([path.parent.name for path in paths], return_inverse=True)
    merged = np.unique([name.split("_")[-1] for name in names], return_inverse=True)[1]

    train, val, test = split(np.arange(len(paths)), rng)
    by_filename = plain_probe(features, raw, train, val, [0.1]).score(features[test], raw[test])
    kept = np.zeros(len(paths), bool)
    kept[np.unique(groups * len(names) + raw, return_index=True)[1]] = True
    train, val, test = (part & kept for part in split(groups, rng))

    model = open_clip.create_model("ViT-B-32-quickgelu", "openai").eval()
    with torch.no_grad():
        prompts = model.encode_text(open_clip.tokenize([f"a photo of {n}" for n in names]), True)
    probs = plain_probe(features, raw, train, val).predict_proba(features[test])
    retrained = plain_probe(features, merged[raw], train, val)

    def rescored(into):
        return np.mean((probs @ np.eye(into.max() + 1)[into]).argmax(axis=1) == into[raw[test]])

    scores = {
        "groups": groups.max() + 1,
        "by_filename": by_filename,
        "zero_shot": np.mean((features[test] @ prompts.numpy().T).argmax(axis=1) == raw[test]),
        "raw": np.mean(probs.argmax(axis=1) == raw[test]),
        "rescored": rescored(merged),
        "retrained": retrained.score(features[test], merged[raw[test]]),
        "null": np.mean([rescored(rng.permutation(merged)) for _ in range(10_000)]),
    }
    print(json.dumps({key: float(value) for key, value in scores.items()}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
