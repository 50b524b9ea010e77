"""Array work whose results don't depend on the number of cores."""

from collections.abc import Callable, Iterator
from functools import wraps
from typing import ParamSpec, TypeVar

from rennet.base.workers import one_blas_thread, thread_map

P = ParamSpec("P")
R = TypeVar("R")


def slices(rows: int, size: int) -> list[slice]:
    """Slices of `size` rows, or of one if `size` is 0, that cover `rows` rows.

    >>> slices(3, 2)
    [slice(0, 2, None), slice(2, 4, None)]
    """
    size = max(1, size)
    return [slice(start, start + size) for start in range(0, rows, size)]


def map_slices(work: Callable[[slice], R], rows: int, size: int) -> Iterator[R]:
    """`work` for each slice, in order. Each runs on one core, so their number changes no bit."""
    with one_blas_thread():
        yield from (thread_map if rows > size else map)(work, slices(rows, size))


def on_one_core(function: Callable[P, R]) -> Callable[P, R]:
    """For a function whose products reach a table: BLAS rounds them by its number of threads.

    A generator would do its work after the limit has been lifted, so wrap what consumes it.
    """

    @wraps(function)
    def limited(*args: P.args, **kwargs: P.kwargs) -> R:
        with one_blas_thread():
            return function(*args, **kwargs)

    return limited
