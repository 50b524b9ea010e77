"""One member of a container, as a reader meets it, and working through many on several threads."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Literal, TypeVar

from rennet.archive.entries import expands_too_far
from rennet.base.limits import ENTRY_BYTES
from rennet.base.workers import thread_map

R = TypeVar("R")

# Readers take this much at a time, and a thread is handed about this much.
BLOCK = 1 << 20


@dataclass(frozen=True)
class Allowance:
    """The most bytes that the container `name` may unpack to."""

    name: object
    most_bytes: int

    def require(self, unpacked: int) -> None:
        if unpacked > self.most_bytes:
            raise expands_too_far(self.name)


@dataclass(slots=True)
class Member:
    """`blocks` is a list of the bytes, or an iterator that is spent once the next member is read.

    `offset` is where the bytes lie in the container's file, if they lie there as they are. The
    kind `damage` stands for a part that can't be read, and `failure` for one that may be next time.
    """

    name: str
    kind: Literal["file", "folder", "symlink", "hardlink", "damage", "failure"] = "file"
    size: int = 0
    blocks: Iterable[bytes] = ()
    offset: int | None = None
    target: str = ""
    problem: str | None = None


def map_members(
    work: Callable[[int, Member], R], members: Iterable[Member], threads: int
) -> Iterator[R]:
    """Yield `work(number, member)` for each member, in order, with only a few in memory."""
    if threads == 1:
        return (work(number, member) for number, member in enumerate(members))

    def batches() -> Iterator[list[Callable[[], R]]]:
        batch: list[Callable[[], R]] = []
        size = 0
        for number, member in enumerate(members):
            if isinstance(member.blocks, Iterator):
                batch.append(partial(_same, work(number, member)))
            else:
                batch.append(partial(work, number, member))
            if (size := size + member.size + ENTRY_BYTES) >= BLOCK:
                yield batch
                batch, size = [], 0
        yield batch

    done = thread_map(lambda jobs: [job() for job in jobs], batches(), threads=threads, queued=2)
    return chain.from_iterable(done)


def _same(result: R) -> R:
    return result
