"""A default run's work as one plain script: `python benchmarks/plain_script.py FOLDER`.

It groups copies by their hashes, embeds with both encoders, splits by group, classifies zero-shot,
removes the labels that cross-validated probes reject, and fits and cross-validates a probe on each
training set. Unlike Rennet, it looks for no edited copies, scenes, leaks or off-topic images, and
makes no snapshot, learning curve or report.
"""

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
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from check import plain_backbone
from plain import plain_embedding, plain_probe

SECOND_ENCODER = "vit_small_patch14_dinov2.lvd142m", 168
FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)


def hashes(path):
    try:
        image = Image.open(path).convert("RGB")
    except OSError:
        return None
    return [int(str(way(image)), 16) for way in (imagehash.dhash, imagehash.average_hash)]


def split(units, rng):
    draws = rng.random(units.max() + 1)[units]
    return draws < 0.7, (draws >= 0.7) & (draws < 0.85), draws >= 0.85


def cleanse(encoded, labels, rows):
    """These rows, less those for which every encoder's probe is sure of another label."""
    wrong = np.ones(len(rows), bool)
    for features in encoded:
        probe = LogisticRegression(C=10, max_iter=300)
        probs = cross_val_predict(
            probe, features[rows], labels[rows], cv=FOLDS, method="predict_proba"
        )
        best = np.unique(labels[rows])[probs.argmax(axis=1)]
        wrong &= (best != labels[rows]) & (probs.max(axis=1) > 0.5)
    return rows[~wrong]


def main(folder):
    paths, rng = sorted(folder.glob("*/*")), np.random.default_rng(0)
    with Pool() as pool:
        hashed = {p: h for p, h in zip(paths, pool.map(hashes, paths), strict=True) if h}
    paths, codes = list(hashed), np.array(list(hashed.values()), np.uint64)
    near = [np.flatnonzero((np.bitwise_count(codes ^ one) <= 2).all(axis=1)) for one in codes]
    ends = np.repeat(np.arange(len(near)), list(map(len, near))), np.concatenate(near)
    groups = connected_components(coo_array((np.ones(len(ends[0])), ends)))[1]
    clip, dino = plain_embedding(paths).numpy(), plain_backbone(paths, *SECOND_ENCODER).numpy()
    features = np.hstack([clip, dino])
    names, labels = np.unique([path.parent.name for path in paths], return_inverse=True)

    train, val, test = split(np.arange(len(paths)), rng)
    by_filename = plain_probe(clip, labels, train, val, [0.1]).score(clip[test], labels[test])
    kept = np.zeros(len(paths), bool)
    kept[np.unique(groups * len(names) + labels, return_index=True)[1]] = True
    train, val, test = (np.flatnonzero(part & kept) for part in split(groups, rng))

    model = open_clip.create_model("ViT-B-32-quickgelu", "openai").eval()
    with torch.no_grad():
        prompts = model.encode_text(open_clip.tokenize([f"a photo of {n}" for n in names]), True)
    zero_shot = np.mean((clip[test] @ prompts.numpy().T).argmax(axis=1) == labels[test])
    scores = {"groups": groups.max() + 1, "by_filename": by_filename, "zero_shot": zero_shot}

    def training_sets(rows):
        """Each model's features and training rows. Those with every copy price the cleaning."""
        cleansed = cleanse([clip, dino], labels, rows)
        scraped = np.flatnonzero(np.isin(groups, groups[rows]))
        return {
            "one_encoder": (clip, scraped),
            "scraped": (features, scraped),
            "raw": (features, rows),
            "cleansed": (features, cleansed),
            "random_removal": (features, rng.choice(rows, len(cleansed), replace=False)),
        }

    probes, pooled = {}, np.concatenate([train, val])
    for name, (x, rows) in training_sets(train).items():
        probes[name] = plain_probe(x, labels, rows, val)
        scores[name], scores[f"cv_{name}"] = probes[name].score(x[test], labels[test]), 0
    for fitted, held in FOLDS.split(pooled, labels[pooled]):
        for name, (x, rows) in training_sets(pooled[fitted]).items():
            predicted = clone(probes[name]).fit(x[rows], labels[rows]).predict(x[pooled[held]])
            scores[f"cv_{name}"] += np.sum(predicted == labels[pooled[held]]) / len(pooled)
    print(json.dumps({key: float(value) for key, value in scores.items()}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
