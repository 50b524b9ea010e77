"""What one container holds: its members, and an index of them that the cache can keep."""

import json
import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO, TYPE_CHECKING, NamedTuple

from rennet.archive.containers.members import Allowance, Member, map_members
from rennet.archive.containers.names import is_parquet
from rennet.archive.containers.spool import scratch_file
from rennet.archive.containers.trees import Tree
from rennet.archive.entries import READ_ERRORS, Entry, problem_of
from rennet.base.limits import MOST_BYTES, MOST_EXPANSION
from rennet.project.cache import Unstored
from rennet.project.checked_files import Md5Stream

if TYPE_CHECKING:
    from rennet.archive.opening import Archive

# Raise it when a change to the readers would give another index for the same container.
INDEX_VERSION = 1


class Indexed(NamedTuple):
    """A `Member` without its bytes. `number` is its place in the container."""

    number: int
    name: str
    kind: str
    size: int
    offset: int | None
    target: str
    problem: str | None
    md5: str | None


def read_members(archive: "Archive", container: Entry) -> Iterator[Member]:
    parquet = is_parquet(container.path)
    allowance = Allowance(container.path, MOST_BYTES + MOST_EXPANSION * container.size)
    with ExitStack() as closing:
        try:
            file: IO[bytes] = closing.enter_context(archive.open(container.path))
            if parquet and not file.seekable():  # It is in a zip, and must be read from its end.
                shutil.copyfileobj(file, file := closing.enter_context(scratch_file()))
            if parquet:
                from rennet.archive.containers.parquet import read_parquet

                yield from read_parquet(file, allowance)
            else:
                from rennet.archive.containers.tars import read_tar

                yield from read_tar(file, allowance)
        except READ_ERRORS as error:
            yield Member("all of it", "failure", problem=problem_of(error))


def make_index(members: Iterator[Member], threads: int) -> bytes:
    """Hash every member. The result is not for the cache if another try may read more."""

    def index(number: int, member: Member) -> Indexed:
        md5, problem = None, member.problem
        if member.kind == "file" and not problem:
            try:
                md5 = Md5Stream(member.blocks).hexdigest()
            except READ_ERRORS as error:
                problem = problem_of(error)
        where = member.size, member.offset, member.target
        return Indexed(number, member.name, member.kind, *where, problem, md5)

    rows = list(map_members(index, members, threads))
    encoded = json.dumps(rows).encode()
    return Unstored(encoded) if any(row.kind == "failure" for row in rows) else encoded


def walk_index(index: bytes) -> Iterator[tuple[str, Indexed | str]]:
    """Yield each file's path in the container, and its member or why it can't be read."""
    named: list[tuple[list[str], Indexed | None]] = []
    earlier: dict[str, Indexed] = {}
    for member in map(Indexed._make, json.loads(index)):
        name = member.name
        if member.kind in ("damage", "failure"):
            yield f"({name})", str(member.problem)
            continue
        if member.kind == "hardlink":
            lost = member._replace(problem="a link to a file that the tar does not hold")
            member = earlier.get(member.target.removeprefix("./"), lost)
        earlier[name.removeprefix("./")] = member
        named.append((name.split("/"), None if member.kind == "folder" else member))
    tree = Tree(named, lambda found: found.kind == "symlink", lambda link: link.target, "tar")
    yield from tree.walk()
