"""Other copy finders. Each returns its pairs of paths, with a score: higher means more alike."""

import itertools
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import timm
from imagededup import methods
from imagededup.utils import CustomModel
from imagededup.utils.models import MobilenetV3

NEAREST = 5


def nearest_pairs(folder, vectors):
    """Every image's nearest few by dot product, which is all that a high threshold would keep."""
    paths = [Path(folder, path).relative_to(folder).as_posix() for path in vectors]
    matrix = np.array(list(vectors.values()), dtype=np.float32)
    scores = matrix @ matrix.T
    np.fill_diagonal(scores, -np.inf)
    nearest = np.argpartition(-scores, NEAREST, axis=1)[:, :NEAREST]
    return {
        frozenset((paths[a], paths[b])): scores[a, b] for a, row in enumerate(nearest) for b in row
    }


def by_hash(folder, hashes):
    signs = {path: [int(bit) * 2 - 1 for bit in f"{int(h, 16):064b}"] for path, h in hashes.items()}
    return nearest_pairs(folder, signs)


def imagededup_hash(method, folder):
    return by_hash(folder, method(verbose=False).encode_images(folder, recursive=True))


def imagededup_cnn(folder):
    """Its default network, MobileNetV3-Small up to the pooling, with timm's ImageNet weights."""
    network = timm.create_model("mobilenetv3_small_100.lamb_in1k", pretrained=True)
    network.forward = lambda x: network.forward_features(x).mean((2, 3))
    model = CustomModel("mobilenet_v3_small", network.eval(), MobilenetV3.transform)
    found = methods.CNN(verbose=False, model_config=model).encode_images(folder, recursive=True)
    return nearest_pairs(folder, {path: v / np.linalg.norm(v) for path, v in found.items()})


def imgdd_hash(algorithm, folder):
    import imgdd

    return by_hash(folder, imgdd.hash(str(folder), algo=algorithm))


def cleanvision(folder):
    # It forks, which is unsafe in a process that has started threads.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        return fresh.submit(_cleanvision, folder).result()


def _cleanvision(folder):
    from cleanvision import Imagelab

    multiprocessing.set_start_method("fork", force=True)
    lab, kinds = Imagelab(str(folder), verbose=False), ("exact_duplicates", "near_duplicates")
    lab.find_issues({kind: {} for kind in kinds}, verbose=False)
    sets = (one for kind in kinds for one in lab.info[kind]["sets"])
    named = ([Path(path).relative_to(folder).as_posix() for path in one] for one in sets)
    return {frozenset(pair): 1 for one in named for pair in itertools.combinations(one, 2)}


PEERS = {
    "imagededup CNN": imagededup_cnn,
    "imagededup pHash": partial(imagededup_hash, methods.PHash),
    "imagededup dHash": partial(imagededup_hash, methods.DHash),
    "imgdd dHash": partial(imgdd_hash, "dhash"),
    "cleanvision": cleanvision,
}
