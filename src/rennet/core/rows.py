"""Taking a large array a slice of rows at a time."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from rennet.base.workers import one_blas_thread, thread_map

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
