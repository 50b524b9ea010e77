"""An archive with its containers shown as folders: `00000.tar/17.jpg` is a member of `00000.tar`.

It reads only through the `entries` and `open` of the archive below it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import IO, TYPE_CHECKING

from rennet.archive.containers.choosing import shards_among
from rennet.archive.containers.contents import (
    INDEX_VERSION,
    Indexed,
    make_index,
    read_members,
    walk_index,
)
from rennet.archive.containers.members import Member, map_members
from rennet.archive.containers.names import is_text
from rennet.archive.containers.spool import Spool, open_range
from rennet.archive.entries import TOO_DEEP, Entry, expands_too_far
from rennet.base.errors import RennetError
from rennet.base.limits import ENTRY_BYTES, MOST_BYTES, MOST_DEPTH, MOST_EXPANSION, TOO_MANY_BYTES
from rennet.base.progress import track
from rennet.base.workers import core_count, thread_map
from rennet.project.cache import cached
from rennet.project.locations import Url

if TYPE_CHECKING:
    from rennet.archive.opening import Archive

Receiver = Callable[[str, Iterable[bytes]], None]


@contextmanager
def with_containers(archive: "Archive") -> Iterator["Archive"]:
    """`archive`, with the members of its shards in their place, if it is made of shards.

    A container that is the whole archive is like a folder: its name is no part of any path, and it
    may itself hold shards.
    """
    with closing(Containers(archive)) as containers:
        layered = replace(
            archive,
            entries=containers.entries,
            open=containers.open,
            is_one_file=False,
            containers=containers,
        )
        if archive.is_one_file:
            with with_containers(layered) as inner:
                yield inner
        else:
            yield layered


@dataclass
class _Found:
    """`loose` are the files in no container. `held` has each other's container and member."""

    loose: list[Entry] = field(default_factory=list)
    inside: list[Entry] = field(default_factory=list)
    held: dict[str, tuple[Entry, Indexed]] = field(default_factory=dict)


class Containers:
    """The containers of one archive. Nothing is read until it is asked for."""

    def __init__(self, below: "Archive") -> None:
        self._below, self._alone = below, below.is_one_file
        self._spool = Spool()
        self._found: _Found | None = None

    def entries(self) -> Iterator[Entry]:
        found = self._found = self._find()
        return iter(found.loose + found.inside)

    def loose(self) -> list[Entry]:
        """The files that lie in no container, as they were last listed."""
        return self._current().loose

    def paths(self) -> set[str]:
        """The paths that `read_all` gives."""
        own = set(self._streamed())
        return own | self._below.containers.paths() if self._below.containers else own

    def open(self, path: str) -> IO[bytes]:
        """Open any file. A member of a container that has no random access is unpacked first."""
        if path not in (held := self._current().held):
            if self._alone:
                raise FileNotFoundError(path)
            return self._below.open(path)
        container, member = held[path]
        # Records are read all together, and a request for each would take longer than one pass.
        far_record = isinstance(self._below.location, Url) and is_text(member.name)
        if member.offset is not None and not far_record:
            if (file := self._below.open(container.path)).seekable():
                return open_range(file, member.offset, member.size)
            file.close()
        members = partial(self._members, container)
        return self._spool.open(
            container.path, members, member.number, member.size, is_text(member.name)
        )

    def read_all(self, receive: Receiver) -> None:
        """Call `receive` with each of `paths` and its bytes, from several threads, in one pass."""
        wanted: dict[Entry, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
        for path, (container, member) in self._streamed().items():
            wanted[container][member.number].append(path)

        def read(container: Entry) -> None:
            def deliver(number: int, member: Member) -> None:
                paths = [] if member.problem else wanted[container].get(number, [])
                # Links give a member several paths, and a stream can be read only once.
                again = len(paths) > 1 and member.size <= MOST_BYTES
                blocks = list(member.blocks) if again else member.blocks
                for path in paths:
                    receive(path, blocks)

            for _ in map_members(deliver, self._members(container), _threads(len(wanted))):
                pass

        if wanted:
            for _ in track(thread_map(read, list(wanted)), len(wanted), "Reading containers"):
                pass
        if self._below.containers:
            self._below.containers.read_all(receive)

    def close(self) -> None:
        self._spool.close()

    def _streamed(self) -> dict[str, tuple[Entry, Indexed]]:
        """The members that are best read in one pass: all but those of a plain tar on disk."""
        location, held = self._below.location, self._current().held
        on_disk = not isinstance(location, Url) and (self._alone or location.is_dir())
        if not on_disk or self._below.containers:
            return held
        return {path: place for path, place in held.items() if place[1].offset is None}

    def _current(self) -> _Found:
        if self._found is None:
            self._found = self._find()
        return self._found

    def _members(self, container: Entry) -> Iterator[Member]:
        return read_members(self._below, container)

    def _indexes(self, shards: list[Entry]) -> list[bytes]:
        def index_all(missing: list[Entry]) -> Iterator[bytes]:
            threads = _threads(len(missing))
            return thread_map(lambda shard: make_index(self._members(shard), threads), missing)

        recipe = {"archive": ascii(self._below.location.resolve()), "index": INDEX_VERSION}
        keyed = {f"{shard.path!a} {shard.size} {shard.stamp}": shard for shard in shards}
        return cached("containers", recipe, keyed, index_all, "Listing containers")

    def _find(self) -> _Found:
        entries = list(self._below.entries())
        shards = entries if self._alone else shards_among(entries, self._below.open)
        if not shards:
            return _Found(entries)
        found, opened = _Found(), set()
        bytes_left = MOST_BYTES + MOST_EXPANSION * sum(shard.size for shard in shards)
        for shard, index in zip(shards, self._indexes(shards), strict=True):
            prefix = "" if self._alone else shard.path + "/"
            for name, member in walk_index(index):
                opened.add(shard.path)
                found.inside.append(entry := _entry(prefix + name, member))
                if not isinstance(member, str) and member.md5:
                    found.held[entry.path] = shard, member
                bytes_left -= (0 if entry.problem else entry.size) + ENTRY_BYTES + len(name)
                if bytes_left < 0:
                    raise expands_too_far(self._below.location)
        if self._alone and not found.held:
            why = next((entry.problem for entry in found.inside), "it holds no images")
            raise RennetError(
                f"Nothing can be read from {self._below.location}: {why}.",
                "Download it again if it was cut off. If it is a table of labels, give it with "
                "--labels.",
            )
        # Parquet without images, such as img2dataset writes beside each tar, stays a file.
        found.loose = [] if self._alone else [e for e in entries if e.path not in opened]
        return found


def _threads(containers: int) -> int:
    """The threads for each of so many containers, which are read side by side."""
    return max(1, core_count() // containers)


def _entry(path: str, member: Indexed | str) -> Entry:
    if isinstance(member, str):
        return Entry(path, problem=member)
    if path.count("/") > MOST_DEPTH:
        return Entry(path, problem=TOO_DEEP)
    problem = member.problem or (TOO_MANY_BYTES if member.size > MOST_BYTES else None)
    return Entry(path, member.size, member.md5 or "", problem, None if problem else member.md5)
