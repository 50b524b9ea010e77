"""Time the whole gain analysis on synthetic predictions: `python benchmarks/decomposition.py`.

The command runs in a process of its own, so its start-up and its peak memory are counted.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.special import softmax

DRAWS = 10_000
TIMED_DRAWS = 200


def write_case(folder, images, classes, sizes):
    """Written in blocks, so that this process stays small beside the one that it measures."""
    rng = np.random.default_rng(0)
    group_of = np.concatenate([np.repeat(range(len(sizes)), sizes), range(sum(sizes), classes)])
    group_of = np.unique(group_of, return_inverse=True)[1]
    labels = rng.integers(classes, size=images)
    np.save(folder / "labels.npy", labels)
    np.save(folder / "groups.npy", rng.integers(10 * images, size=images))
    rows = [f"{raw},{group}" for raw, group in enumerate(group_of)]
    (folder / "map.csv").write_text("\n".join(["raw,canonical", *rows]))
    for name, groups in (("probs", group_of), ("retrained", np.unique(group_of))):
        with (folder / f"{name}.npy").open("wb") as file:
            header = {"descr": "<f4", "fortran_order": False, "shape": (images, len(groups))}
            np.lib.format.write_array_header_1_0(file, header)
            for block in np.array_split(group_of[labels], images // 500):
                logits = rng.standard_normal((len(block), len(groups)), dtype=np.float32)
                file.write(
                    softmax(logits + np.float32(3) * (block[:, None] == groups), 1).tobytes()
                )
    return group_of


def time_command(folder, *options):
    command = [Path(sys.executable).with_name("rennet"), "decompose", "--json", *options]
    command += ["--probs=probs.npy", "--labels=labels.npy", "--map=map.csv", "--groups=groups.npy"]
    start = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9  # Linux counts KiB.


def time_dense_nulls(folder, group_of):
    """One float32 product per draw. Draws cost the same, so a sample of them is timed."""
    probs, labels = np.load(folder / "probs.npy"), np.load(folder / "labels.npy")
    one_hot, rng = np.eye(group_of.max() + 1, dtype=np.float32), np.random.default_rng(0)
    start = time.perf_counter()
    for _ in range(TIMED_DRAWS):
        drawn = rng.permutation(group_of)
        np.mean((probs @ one_hot[drawn]).argmax(axis=1) == drawn[labels])
    return (time.perf_counter() - start) * 2 * DRAWS / TIMED_DRAWS


if __name__ == "__main__":
    # 191 entries in 37 groups, with the paper's five largest.
    sizes = [43, 28, 11, 10, 9] + [3] * 26 + [2] * 6
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        group_of = write_case(folder, 5_317, 998, sizes)
        time_command(folder, "--draws=1")  # Numba compiles once per installation.
        seconds, memory = time_command(folder, "--retrained=retrained.npy")
        dense = time_dense_nulls(folder, group_of)
        print(f"5,317 × 998: {seconds:.1f} s and {memory:.2f} GB.", end=" ")
        print(f"Both nulls by dense products: {dense:.0f} s, {dense / seconds:.0f} times as long.")

        write_case(folder, 50_000, 10_000, sizes * 10)
        seconds, memory = time_command(folder)
        print(f"50,000 × 10,000: {seconds:.0f} s and {memory:.2f} GB, for an input of 2.00 GB.")
