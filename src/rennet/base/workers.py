"""Parallel maps over threads, with results that don't depend on the number of cores."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from itertools import islice
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")


class Workers:
    """Runs per-image work on this machine's cores. `project.cluster.RayWorkers` runs it on Ray."""

    address: str | None = None

    def map(
        self, work: Callable[[T], R], items: Iterable[T], per_task: int, gpu: bool = False
    ) -> Iterator[R]:
        """Yield `work(item)` for each item, in order. A cluster's task is `per_task` items."""
        return thread_map(work, items)

    def reach(self, files: Sequence[T]) -> Sequence[T]:
        """Make the files readable by the workers, and return the handles to send them."""
        return files


LOCAL = Workers()


def core_count() -> int:
    """The cores that this process may use, which in a container is fewer than the machine has."""
    import joblib

    return int(joblib.cpu_count())


def thread_map(
    work: Callable[[T], R],
    items: Iterable[T],
    at_once: int = 1,
    threads: int | None = None,
    queued: int = 16,
) -> Iterator[R]:
    """Like `map`, but on `threads`, by default one per core, which take `at_once` items each.

    It works ahead by `queued` tasks per thread. Pillow and hashlib release the GIL, and threads
    need no `__main__` guard in the caller's script.
    """
    threads = threads or core_count()
    pool = ThreadPoolExecutor(threads)

    def work_through(batch: list[T]) -> list[R]:
        return [work(item) for item in batch]

    with one_blas_thread():
        try:
            sent = (pool.submit(work_through, batch) for batch in batched(items, at_once))
            for future in ahead(sent, queued * threads):
                yield from future.result()
        finally:
            pool.shutdown(cancel_futures=True)


def ahead(items: Iterable[T], by: int) -> Iterator[T]:
    """Prefetch: yield the same items, while reading `by` items ahead."""
    waiting: deque[T] = deque()
    for item in items:
        waiting.append(item)
        if len(waiting) > by:
            yield waiting.popleft()
    while waiting:
        yield waiting.popleft()


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """Yield lists of `size` items. The last may be shorter.

    >>> list(batched("abc", 2))
    [['a', 'b'], ['c']]
    """
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch


def one_blas_thread() -> AbstractContextManager[Any]:
    """Limit BLAS to one thread. More would compete with ours, and change how products round."""
    pools = _pools("scipy.linalg" in sys.modules)
    limit: AbstractContextManager[Any] = pools.limit(limits=1, user_api="blas")
    return limit


@cache
def _pools(with_scipy: bool) -> Any:
    """A controller of the BLAS libraries that are loaded: NumPy's, and perhaps SciPy's own.

    `with_scipy` is only the cache's key, so that a new one is made once SciPy is imported.
    """
    return ThreadpoolController()
