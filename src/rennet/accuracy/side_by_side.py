"""Working on several folds at once, since parts of a fit can use only one core."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from rennet.base.workers import core_count, thread_map

T = TypeVar("T")
R = TypeVar("R")

# The folds in hand have at most this many images between them, which bounds the memory. One larger
# fit keeps all cores busy by itself.
IMAGES_AT_ONCE = 100_000


def map_folds(work: Callable[[T], R], folds: Iterable[T], images: int) -> Iterator[R]:
    """Yield `work` of each fold, in order. Each fits on up to that many `images`."""
    threads = min(core_count(), IMAGES_AT_ONCE // max(1, images))
    return thread_map(work, folds, threads=threads) if threads > 1 else map(work, folds)
