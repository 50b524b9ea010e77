"""Listing and snapshotting each kind of container, against a plain folder of the same files.

    python benchmarks/containers.py [--images 10000] [--kilobytes 100] [--repeats 3]

The images are random bytes, since nothing is decoded and photographs hardly compress. Shards are
compared with a folder that has their records as files too, and Parquet with one that has none.
Each figure is the best of several fresh processes with an empty cache, with the files in the
system's page cache. Memory is measured for the same images in 16 shards and in one.
"""

import argparse
import io
import json
import multiprocessing
import random
import shutil
import tarfile
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from timing import clocked, empty_cache


def files(numbers, size, records=False):
    for number in numbers:
        data = b"\xff\xd8\xff" + random.Random(number).randbytes(size)
        yield f"class{number % 10}/{number:07}.jpg", data
        if records:
            yield (
                f"class{number % 10}/{number:07}.json",
                json.dumps({"label": number % 10}).encode(),
            )


def write_folder(path, members):
    for name, data in members:
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(data)


def write_tar(path, members):
    import gzip

    from rennet.archive.containers.compression import bz2, lzma, zstd

    opener = {".gz": gzip.open, ".zst": zstd.open, ".xz": lzma.open, ".bz2": bz2.open}
    with opener.get(path.suffix, open)(path, "wb") as file, tarfile.open(None, "w|", file) as tar:
        for name, data in members:
            header = tarfile.TarInfo(name)
            header.size = len(data)
            tar.addfile(header, io.BytesIO(data))


def write_parquet(path, members):
    import pyarrow as pa
    import pyarrow.parquet as pq

    rows = [{"image": {"bytes": data, "path": name}, "label": name[:6]} for name, data in members]
    pq.write_table(pa.Table.from_pylist(rows), path, row_group_size=100)  # As `datasets` does.


def write_case(folder, suffix, shards, records, images, size):
    folder.mkdir()
    if not suffix:
        write_folder(folder, files(range(images), size, records))
        return folder
    write = write_parquet if suffix == ".parquet" else write_tar
    for shard in range(shards):
        path = folder / f"{shard:05}{suffix}"
        write(path, files(range(shard, images, shards), size, records))
    return path if shards == 1 else folder


def measure(location, target):
    """Seconds to list and pack, the same in CPU time, seconds to list again, and the peak in MB."""
    import pyarrow.parquet  # noqa: F401 - imports are no part of the figures

    import rennet.archive.containers.parquet
    import rennet.archive.containers.tars  # noqa: F401
    from rennet.archive.listing import list_archive
    from rennet.archive.opening import open_archive
    from rennet.archive.packing import pack

    def survey():
        with open_archive(location) as archive:
            return list_archive(archive)

    def both():
        listing = survey()
        with open_archive(location) as archive:
            pack(archive, listing, target, 256 << 20)

    with empty_cache():
        start = time.process_time()
        seconds = clocked(both)[1]
        cpu = time.process_time() - start
        again = clocked(survey)[1]
    shutil.rmtree(target)
    # ru_maxrss would include the peak of the process that started this one.
    peak = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    return seconds, cpu, again, int(peak) / 1000


def in_fresh_process(work, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--images", type=int, default=10_000)
    parser.add_argument("--kilobytes", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--slow", action="store_true", help="also xz and bzip2")
    options = parser.parse_args()
    # A name, a suffix, the number of shards, and whether each image has a record beside it.
    cases = [
        ("folder", "", 0, False),
        *((kind[1:], kind, 1, False) for kind in (".tar", ".tar.gz", ".tar.zst")),
        *((kind[1:], kind, 1, False) for kind in (".tar.xz", ".tar.bz2") if options.slow),
        ("Parquet, 16 shards", ".parquet", 16, False),
        ("Parquet, 1 shard", ".parquet", 1, False),
        ("folder with records", "", 0, True),
        ("WebDataset, 16 shards", ".tar", 16, True),
        ("WebDataset, 1 shard", ".tar", 1, True),
    ]
    print("| archive | seconds | × folder | CPU seconds | × folder | listed again, s | peak MB |")
    print("|---|---|---|---|---|---|---|")
    for name, suffix, *shape in cases:
        with tempfile.TemporaryDirectory() as scratch:
            amount = options.images, options.kilobytes * 1000
            location = in_fresh_process(write_case, Path(scratch, "in"), suffix, *shape, *amount)
            runs = [
                in_fresh_process(measure, location, Path(scratch, "raw"))
                for _ in range(options.repeats)
            ]
        seconds, cpu, again, peak = map(min, zip(*runs, strict=True))
        if not suffix:
            plain_seconds, plain_cpu = seconds, cpu
        print(
            f"| {name} | {seconds:.2f} | {seconds / plain_seconds:.2f} | {cpu:.2f} | "
            f"{cpu / plain_cpu:.2f} | {again:.2f} | {peak:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
