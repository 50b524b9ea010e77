"""Per-file work on every core."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import joblib

T = TypeVar("T")
R = TypeVar("R")


def core_count() -> int:
    """The cores that this process may use, which in a container is fewer than the machine has."""
    return int(joblib.cpu_count())


def thread_map(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Like `map`, but working a bounded way ahead on a pool of threads.

    Pillow and hashlib release the GIL, and threads need no `__main__` guard in the caller's script.
    """
    threads = core_count()
    ahead: deque[Future[R]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            ahead.append(pool.submit(work, item))
            if len(ahead) > 16 * threads:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
