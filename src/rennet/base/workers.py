"""Work on every core, with results that don't depend on how many there are."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from itertools import islice
from typing import Any, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")


class Workers:
    """Where per-image work runs: on this machine, unless this is a `store.cluster.Cluster`."""

    address: str | None = None

    def map(
        self, work: Callable[[T], R], items: Iterable[T], per_task: int, gpu: bool = False
    ) -> Iterator[R]:
        """`work` for each item, in order. A cluster sends a worker `per_task` at once."""
        return thread_map(work, items)

    def reach(self, files: Sequence[T]) -> Sequence[T]:
        """The same files, as these workers can read them."""
        return files


LOCAL = Workers()


def core_count() -> int:
    """The cores that this process may use, which in a container is fewer than the machine has."""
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

    def work_through(some: list[T]) -> list[R]:
        return [work(item) for item in some]

    with one_blas_thread():
        try:
            sent = (pool.submit(work_through, some) for some in batched(items, at_once))
            for future in ahead(sent, queued * threads):
                yield from future.result()
        finally:
            pool.shutdown(cancel_futures=True)


def ahead(items: Iterable[T], by: int) -> Iterator[T]:
    """The same items, each given only once `by` more have been drawn."""
    waiting: deque[T] = deque()
    for item in items:
        waiting.append(item)
        if len(waiting) > by:
            yield waiting.popleft()
    while waiting:
        yield waiting.popleft()


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """
    >>> list(batched("abc", 2))
    [['a', 'b'], ['c']]
    """
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch


def one_blas_thread() -> AbstractContextManager[Any]:
    """NumPy's own threads would fight ours, and their number decides how a product is rounded."""
    pools = _pools("scipy.linalg" in sys.modules)
    limit: AbstractContextManager[Any] = pools.limit(limits=1, user_api="blas")
    return limit


@cache
def _pools(with_scipy: bool) -> Any:
    """The libraries loaded so far: NumPy's, which joblib has imported, and perhaps SciPy's own."""
    return ThreadpoolController()
