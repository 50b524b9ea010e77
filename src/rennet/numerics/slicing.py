"""Parallel array work whose results don't depend on the number of cores.

BLAS rounds a matrix product differently for each number of threads. So BLAS is limited to one
thread, and the work is instead split into slices of a fixed size that run side by side.
"""

from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np
from numpy.typing import NDArray

from rennet.base.workers import one_blas_thread, thread_map

P = ParamSpec("P")
R = TypeVar("R")


def slices(rows: int, size: int) -> list[slice]:
    """Cut `rows` rows into slices of `size` rows. A `size` of 0 counts as 1.

    >>> slices(3, 2)
    [slice(0, 2, None), slice(2, 4, None)]
    """
    size = max(1, size)
    return [slice(start, start + size) for start in range(0, rows, size)]


def map_slices(work: Callable[[slice], R], rows: int, size: int) -> Iterator[R]:
    """Run `work` on each slice in a thread pool, and yield the results in order."""
    with one_blas_thread():
        yield from (thread_map if rows > size else map)(work, slices(rows, size))


def stack_slices(work: Callable[[slice], NDArray[Any]], rows: int, size: int) -> NDArray[Any]:
    """Run `work` on each slice in a thread pool, and gather its rows in one array.

    Unlike `np.concatenate`, it never holds them twice.

    >>> stack_slices(lambda rows: np.arange(3)[rows] * 2, 3, 2).tolist()
    [0, 2, 4]
    """
    with one_blas_thread():
        first = work(slice(0, size := max(1, size)))
    if rows <= size:
        return first
    whole = np.empty((rows, *first.shape[1:]), first.dtype)
    whole[:size], rest = first, slices(rows, size)[1:]

    def fill(part: slice) -> None:
        whole[part] = work(part)

    list(thread_map(fill, rest))
    return whole


def on_one_core(function: Callable[P, R]) -> Callable[P, R]:
    """Decorate a function so that BLAS uses one thread while it runs.

    Use it where matrix products end up in a stored table. A generator does its work after the limit
    has been lifted, so decorate the function that consumes it.
    """

    @wraps(function)
    def limited(*args: P.args, **kwargs: P.kwargs) -> R:
        with one_blas_thread():
            return function(*args, **kwargs)

    return limited
