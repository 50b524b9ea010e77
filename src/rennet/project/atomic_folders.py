"""Filling a folder so that it is whole or absent, and clearing up after a fill that was killed."""

import os
import shutil
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

PREFIX, DRAFT = ".rennet-", "draft"


@contextmanager
def whole_or_absent(target: Path, beside_others: bool = False) -> Iterator[Path]:
    """Yield a folder to fill, whose contents reach `target` only once they are complete.

    `target` is new or empty, unless they are to go in `beside_others` of different names.
    """
    target = target.resolve()
    # An empty folder is filled in place: it may be a mount point, or the shell's own folder.
    in_place = beside_others or (target.is_dir() and not any(target.iterdir()))
    home = target if in_place else target.parent
    home.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=_prefix(target), dir=home) as scratch:
        draft = Path(scratch) / DRAFT
        draft.mkdir()
        yield draft
        if in_place:
            _move_children(draft, target)
        else:
            draft.replace(target)


def _move_children(draft: Path, target: Path) -> None:
    """Move them all, or after Ctrl-C or an error none."""
    names = [child.name for child in draft.iterdir()]
    try:
        for name in names:
            (draft / name).replace(target / name)
    except BaseException:
        for name in names:
            if (target / name).exists() and not (draft / name).exists():
                (target / name).replace(draft / name)
        raise


def _prefix(target: Path) -> str:
    """It tells this target's drafts from those of other folders beside it."""
    return f"{PREFIX}{zlib.crc32(os.fsencode(target.name)):08x}-"


def left_inside(target: Path) -> list[Path]:
    """The scratch folders that killed fills left in `target`."""
    return _scratch_folders(target, PREFIX)


def left_beside(target: Path) -> list[Path]:
    """Those that they left beside it, because it did not exist yet."""
    target = target.resolve()
    return _scratch_folders(target.parent, _prefix(target))


def _scratch_folders(home: Path, prefix: str) -> list[Path]:
    folders = (path for path in home.glob(f"{prefix}*") if path.is_dir() and not path.is_symlink())
    return [folder for folder in folders if {one.name for one in folder.iterdir()} <= {DRAFT}]


def discard(scratches: Iterable[Path]) -> None:
    """Delete scratch folders. Each is renamed first, so a fill still running there fails whole."""
    for scratch in scratches:
        shutil.rmtree(scratch.rename(scratch.with_name(f"{scratch.name}~")))
