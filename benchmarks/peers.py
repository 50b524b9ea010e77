"""Time Rennet beside its peers on one scrape: `python benchmarks/peers.py FOLDER [WORK...]`.

Every contender gets the same files, all cores and an empty cache. Imports are not timed.
"""

import itertools
import multiprocessing
import random
import shutil
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import faiss
import imgdd
import numpy as np
import timm
import torch
from cleanvision import Imagelab
from PIL import Image
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from torch.utils.data import DataLoader
from torchvision import transforms

import rennet
from plain import Plain, plain_embedding
from rennet.config import Train
from rennet.models.finetune import fine_tune
from rennet.store.archive import open_archive
from rennet.store.fingerprints import fingerprint_files
from rennet.store.images import UnreadableImageError, read_image
from rennet.store.listing import list_archive
from rennet.store.packing import pack
from rennet.store.snapshot import Snapshot
from timing import timed


def report(work, ours, peers, check):
    theirs = ", ".join(f"{name} {seconds:.2f} s" for name, seconds in peers.items())
    print(f"| {work} | {ours:.2f} s | {theirs} | {min(peers.values()) / ours:.1f}× | {check} |")


def some_images(folder, count):
    paths = sorted(path for path in folder.glob("*/*") if path.is_file())
    random.Random(0).shuffle(paths)
    found = []
    for path in paths:
        try:
            read_image(path.read_bytes(), at_least=8)
        except UnreadableImageError:
            continue
        found.append(path)
        if len(found) == count:
            break
    return found


def pairs_of_copies(table):
    ids = rennet.group_hashes(table["dhash"].to_numpy(), table["ahash"].to_numpy())
    groups = (np.flatnonzero(ids == i) for i in np.flatnonzero(np.bincount(ids) > 1))
    return {pair for rows in groups for pair in itertools.combinations(rows, 2)}


def hashing(folder):
    """The peers stop at, or skip, broken and misnamed files, so all get a copy that has none."""
    with tempfile.TemporaryDirectory() as scratch:
        clean, raw = Path(scratch, "clean"), Path(scratch, "raw")
        clean.mkdir()
        for number, path in enumerate(some_images(folder, None)):
            if (kind := Image.open(path).format) in ("JPEG", "PNG", "GIF", "WEBP"):
                shutil.copyfile(path, clean / f"{number}.{kind.lower()}")
        with open_archive(clean) as archive:
            timed(lambda: pack(archive, list_archive(archive), raw, 2**28))
        snapshot = Snapshot(raw)
        files = snapshot.by_content(snapshot.index["md5"])
        reduced, ours = timed(fingerprint_files, files, True)
        full, _ = timed(fingerprint_files, files, False)
        peers = {"imgdd": timed(imgdd.hash, str(clean))[1]}
        # It forks, which is unsafe in a process that has started threads.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            peers["cleanvision"] = fresh.submit(time_cleanvision, clean).result()
    expected = pairs_of_copies(full)
    found = len(expected & pairs_of_copies(reduced))
    check = f"{found} of full decoding's {len(expected)} pairs of copies"
    report(f"decode and hash {len(files):,} files", ours, peers, check)


def time_cleanvision(folder):
    multiprocessing.set_start_method("fork", force=True)
    lab = Imagelab(str(folder), verbose=False)
    return timed(lambda: lab.find_issues({"near_duplicates": {}}, verbose=False))[1]


def grouping(_):
    rng = np.random.default_rng(0)
    count = 1_000_000
    dhash, ahash = rng.integers(0, 2**64, (2, count), dtype=np.uint64)
    twins = count // 10
    dhash[:twins] = dhash[-twins:] ^ np.uint64(1) << rng.integers(64, size=twins, dtype=np.uint64)
    ahash[:twins] = ahash[-twins:]

    def with_faiss():
        codes = dhash.view(np.uint8).reshape(count, 8)
        index = faiss.IndexBinaryMultiHash(64, 3, 21)
        index.add(codes)
        limits, _, b = index.range_search(codes, 3)
        a = np.repeat(np.arange(count), np.diff(limits).astype(np.int64))
        near = np.bitwise_count(ahash[a] ^ ahash[b]) <= 2
        return connected_components(coo_array((near[near], (a[near], b[near]))))[1]

    rennet.group_hashes(dhash[:9], ahash[:9])
    ids, ours = timed(rennet.group_hashes, dhash, ahash)
    expected, theirs = timed(with_faiss)
    check = "the same groups" if (ids == expected).all() else "OTHER GROUPS"
    report("group a million synthetic hashes", ours, {"faiss": theirs}, check)


def embedding(folder):
    paths = some_images(folder, 1024)

    rennet.embed(paths[:1])
    features, ours = timed(rennet.embed, paths)
    expected, theirs = timed(plain_embedding, paths)
    check = f"mean cosine {(features * expected.numpy()).sum(axis=1).mean():.4f}"
    report(f"embed {len(paths):,} files", ours, {"plain open_clip": theirs}, check)


def finetuning(folder):
    paths = some_images(folder, 256)
    names, targets = np.unique([path.parent.name for path in paths], return_inverse=True)
    rows = {"train": np.arange(192), "val": np.arange(192, 224), "test": np.arange(224, 256)}
    backbone, params = "convnext_tiny.fb_in1k", Train(epochs=1, batch_size=32)

    def plain_loop():
        network = timm.create_model(backbone, pretrained=True, num_classes=len(names))
        optimizer = torch.optim.AdamW(network.parameters(), params.learning_rate, weight_decay=0.05)
        augment = [
            transforms.RandomResizedCrop(224),
            transforms.RandAugment(),
            transforms.ToTensor(),
        ]
        train = Plain(paths[:192], transforms.Compose(augment))
        for images, row in DataLoader(train, batch_size=32, shuffle=True, num_workers=2):
            answers = torch.as_tensor(targets)[row]
            loss = torch.nn.functional.cross_entropy(network(images), answers, label_smoothing=0.1)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        with torch.no_grad():
            held_out = Plain(paths[192:], timm.data.create_transform(224))
            for images, _ in DataLoader(held_out, batch_size=32, num_workers=2):
                network.eval()(images)

    _, ours = timed(fine_tune, paths, targets, rows, len(names), backbone, 0, params)
    _, theirs = timed(plain_loop)
    report("fine-tune ConvNeXt-Tiny, 6 steps", ours, {"plain PyTorch": theirs}, "time only")


if __name__ == "__main__":
    works = {work.__name__: work for work in (hashing, grouping, embedding, finetuning)}
    print("| work | Rennet | peers | speed-up | agreement |\n|---|---|---|---|---|")
    for name in sys.argv[2:] or works:
        works[name](Path(sys.argv[1]))
