"""Writing a folder atomically, and cleaning up after a write that was killed.

The contents are written to a draft in a hidden scratch folder, then moved into place.
"""

import os
import shutil
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

# A scratch folder's name starts with PREFIX, and it holds at most the other two.
PREFIX, DRAFT, REPLACED = ".rennet-", "draft", "replaced"

# A source and its destination.
Move = tuple[Path, Path]


@contextmanager
def whole_or_absent(
    target: Path, beside_others: bool = False, manifest: str | None = None
) -> Iterator[Path]:
    """Yield a folder to fill, whose contents move to `target` when the block ends without error.

    `target` must be new or empty, with two exceptions:

    - With `beside_others`, it keeps what it holds, which must have other names.
    - With `manifest`, all that it holds is deleted and replaced. The file of that name leaves last
      and arrives first, so even after a kill it lists whatever `target` holds.
    """
    target = target.resolve()
    # An existing folder is filled in place: it may be a mount point, or the shell's own folder.
    in_place = beside_others or (target.is_dir() and (manifest or not any(target.iterdir())))
    home = target if in_place else target.parent
    home.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=_prefix(target), dir=home) as name:
        scratch = Path(name)
        (draft := scratch / DRAFT).mkdir()
        yield draft
        if not in_place:
            draft.replace(target)
            return
        moves: list[Move] = []
        if manifest:
            (scratch / REPLACED).mkdir()
            leaving = sorted(target.iterdir(), key=lambda path: path.name == manifest)
            moves += [(old, scratch / REPLACED / old.name) for old in leaving if old != scratch]
        arriving = sorted(draft.iterdir(), key=lambda path: path.name != manifest)
        _move_all(moves + [(new, target / new.name) for new in arriving])


def _move_all(moves: list[Move]) -> None:
    """Make every move. After Ctrl-C or an error, undo those that were made."""
    try:
        for source, destination in moves:
            source.replace(destination)
    except BaseException:
        for source, destination in reversed(moves):
            if os.path.lexists(destination) and not os.path.lexists(source):
                destination.replace(source)
        raise


def _prefix(target: Path) -> str:
    """How the names of `target`'s scratch folders start. It differs for each sibling folder."""
    return f"{PREFIX}{zlib.crc32(os.fsencode(target.name)):08x}-"


def left_inside(target: Path) -> list[Path]:
    """The scratch folders that killed writes left in `target`."""
    return _scratch_folders(target, PREFIX)


def left_beside(target: Path) -> list[Path]:
    """The scratch folders that killed writes left beside `target`, when it did not exist yet."""
    target = target.resolve()
    return _scratch_folders(target.parent, _prefix(target))


def _scratch_folders(home: Path, prefix: str) -> list[Path]:
    folders = (path for path in home.glob(f"{prefix}*") if path.is_dir() and not path.is_symlink())
    return [
        folder
        for folder in folders
        if {path.name for path in folder.iterdir()} <= {DRAFT, REPLACED}
    ]


def discard(scratches: Iterable[Path]) -> None:
    """Delete scratch folders. Each is renamed first, so a write still running there fails."""
    for scratch in scratches:
        shutil.rmtree(scratch.rename(scratch.with_name(f"{scratch.name}~")))
