"""Per-image work on a Ray cluster, which reads the snapshot's shards from shared storage."""

import logging
import os
import socket
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from rennet import config
from rennet.base.errors import RennetError, first_line, some
from rennet.base.progress import note
from rennet.base.workers import LOCAL, Workers, ahead, batched, one_blas_thread, thread_map
from rennet.project.cache import file_digest
from rennet.project.checked_files import CheckedFile
from rennet.project.code_digests import installed_version

T = TypeVar("T")
R = TypeVar("R")

# Results are cached under this machine's versions of these, so every worker must have the same.
LIBRARIES = (
    "pillow",
    "pillow-heif",
    "imagehash",
    "opencv-python-headless",
    "onnxruntime",
    "open_clip_torch",
    "timm",
    "torch",
    "torchvision",
    "numba",
    "numpy",
)


def workers_of(params: config.Cluster) -> Workers:
    return RayWorkers(params.address, params.storage) if params.address else LOCAL


@dataclass(frozen=True, slots=True)
class Shared(CheckedFile):
    """One file in a shard that the workers can reach."""

    url: str
    offset: int
    size: int
    md5: str

    def _unchecked_blocks(self) -> Iterator[bytes]:
        try:
            system, path = _locate(self.url)
            data: bytes = system.cat_file(path, self.offset, self.offset + self.size)
        except Exception as error:  # Each of fsspec's back ends has errors of its own.
            raise RennetError(
                f"A worker can't read {self.url}: {first_line(error)}",
                "Set cluster.storage to a folder or a URL that every node can reach.",
            ) from None
        yield data

    def _mismatch(self) -> RennetError:
        return RennetError(f"The shard {self.url} is damaged.", "Delete it, and run again.")


class RayWorkers(Workers):
    """Workers on a Ray cluster. It connects only once it is given work."""

    def __init__(self, address: str, storage: str | None) -> None:
        self.address = address
        self.storage = storage

    def reach(self, files: Sequence[Any]) -> Sequence[Any]:
        urls = {shard: self._share(shard) for shard in sorted({file.shard for file in files})}
        return [Shared(urls[file.shard], file.offset, file.size, file.md5) for file in files]

    def map(
        self, work: Callable[[T], R], items: Iterable[T], per_task: int, gpu: bool = False
    ) -> Iterator[R]:
        """Like `Workers.map`. If a worker is lost, Ray runs its task again on another."""
        ray = _connect(self.address)
        resources = ray.cluster_resources()
        # With max_calls of 0 a GPU's worker lives on, and keeps its model.
        gpus = int(gpu and "GPU" in resources)
        task = ray.remote(num_gpus=gpus, max_calls=0, max_retries=5)(_run)
        sent = (task.remote(work, batch, _versions(), gpus) for batch in batched(items, per_task))
        try:
            for pending in ahead(sent, 2 * int(resources.get("CPU", 1))):
                while not ray.wait([pending], timeout=60)[0]:
                    note(f"Waiting for a worker at {self.address}. `ray status` shows the nodes.")
                if isinstance(done := ray.get(pending), RennetError):
                    raise done
                yield from done
        except ray.exceptions.RayError as error:
            raise RennetError(
                f"The cluster at {self.address} failed: {str(error).strip().splitlines()[-1]}",
                "Check that its nodes are up and have Rennet, then run again. Work done is kept.",
            ) from None

    def _share(self, shard: Path) -> str:
        """Copy a shard to the shared storage unless it is there, and return its URL.

        It is named by its content, so several projects can use one storage.
        """
        if self.storage is None:
            return str(shard.resolve())
        url = f"{self.storage.rstrip('/')}/{file_digest(shard)}.tar"
        try:
            system, path = _locate(url)
            if not system.exists(path):
                system.makedirs(path.rpartition("/")[0], exist_ok=True)
                system.put_file(str(shard), draft := f"{path}.{uuid.uuid4().hex}")
                system.mv(draft, path)
        except Exception as error:  # Each of fsspec's back ends has errors of its own.
            raise RennetError(
                f"cluster.storage is {self.storage!r}, which can't be written: {first_line(error)}",
                "Give a folder, or a URL whose fsspec package is installed, such as s3fs for s3://.",
            ) from None
        return url if "://" in url else path


def _locate(url: str) -> tuple[Any, str]:
    import fsspec

    system, path = fsspec.url_to_fs(url)
    return system, path


@cache
def _connect(address: str) -> Any:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        import ray
    except ModuleNotFoundError:
        raise RennetError(
            "cluster.address is set, and Ray is not installed.",
            "Install Rennet with its `ray` extra, or set cluster.address to null.",
        ) from None
    try:
        if (named := urlsplit(address if "//" in address else f"//{address}")).port:
            # Ray would go on trying a wrong address for minutes.
            socket.create_connection((named.hostname, named.port), timeout=10).close()
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, RuntimeError, ValueError) as error:
        raise RennetError(
            f"No Ray cluster can be joined at {address}: {first_line(error)}",
            "Give the address that `ray start --head` printed, and run on one of its nodes.",
        ) from None
    return ray


@cache
def _versions() -> frozenset[str]:
    libraries = (f"{name} {version(name).partition('+')[0]}" for name in LIBRARIES)
    return frozenset({f"rennet {installed_version()}", *libraries})


def _run(
    work: Callable[[T], R], items: list[T], versions: frozenset[str], gpus: int = 0
) -> list[R] | RennetError:
    """Run one task on a worker. An error is returned, since Ray adds a traceback if raised."""
    if lacking := versions - _versions():
        return RennetError(
            f"A node of the cluster lacks {some(sorted(lacking))}.",
            "Install the same versions on every node, and start Ray there again.",
        )
    try:
        with one_blas_thread():
            return list((thread_map if gpus else map)(work, items))  # Threads keep a GPU fed.
    except RennetError as error:
        return error
