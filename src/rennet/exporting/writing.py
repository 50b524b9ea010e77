"""Putting an export in its place, over nothing but an untouched earlier export."""

import hashlib
import tempfile
from pathlib import Path

import polars as pl

from rennet.archive.safety import MANAGED
from rennet.base.errors import RennetError, some
from rennet.exporting.card import write_card
from rennet.exporting.dataset import gather
from rennet.exporting.formats import WRITERS
from rennet.project.csv_outputs import write_table
from rennet.project.fates import SPLITS
from rennet.project.formats import FORMAT, FORMAT_KEY, read_json, write_json
from rennet.project.paths import Project

MANIFEST = ".rennet-export.json"


def export_dataset(
    project: Project, target: Path, layout: str, labels: str, cleansed: bool
) -> dict[str, int]:
    """Returns the number of images in each split."""
    for name, value, choices in (
        ("format", layout, WRITERS),
        ("labels", labels, ("raw", "canonical")),
    ):
        if value not in choices:
            raise RennetError(f"{name} is {value!r}.", f"Choose one of: {', '.join(choices)}.")
    target = target.resolve()
    _require_own(project, target)
    dataset = gather(project, labels == "canonical", cleansed)
    card = write_card(project, dataset, layout, labels, cleansed)

    target.parent.mkdir(parents=True, exist_ok=True)
    # Inside the target if it exists, since that may be a mount point or the shell's own folder.
    home = target if target.exists() else target.parent
    with tempfile.TemporaryDirectory(prefix=".rennet-draft-", dir=home) as scratch:
        (draft := Path(scratch, "new")).mkdir()
        places = WRITERS[layout](dataset, draft)
        (draft / "README.md").write_text(card, encoding="utf-8", newline="\n")
        write_table(draft / "classes.csv", dataset.classes)
        listed = dataset.images.with_columns(file=pl.col("key").replace(places))
        listed = listed.drop("folder", "raw", "relabelled").sort("split", "path")
        write_table(draft / "images.csv", listed)
        write_json(draft / MANIFEST, {FORMAT_KEY: FORMAT, "files": _contents(draft)})
        _require_own(project, target)
        target.mkdir(exist_ok=True)
        # The old manifest leaves last and the new one comes first, so a killed export can rerun.
        earlier = [one for one in target.iterdir() if one != Path(scratch)]
        for old in sorted(earlier, key=lambda one: one.name == MANIFEST):
            old.rename(Path(scratch, f"old-{old.name}"))
        for new in sorted(draft.iterdir(), key=lambda one: one.name != MANIFEST):
            new.rename(target / new.name)
    return {split: len(dataset.images.filter(split=split)) for split in SPLITS}


def _require_own(project: Project, target: Path) -> None:
    for place in (project.archive, *(project / one for one in MANAGED)):
        if target.is_relative_to(place.resolve()):
            raise RennetError(f"{target} lies in {place}.", "Name a new folder somewhere else.")
    if not target.exists():
        return
    if not target.is_dir():
        raise RennetError(f"{target} is a file.", "Name a new folder.")
    manifest, fix = target / MANIFEST, "Export to a new folder."
    made = read_json(manifest, fix)["files"] if manifest.exists() else {}
    present = _names(target)
    foreign = [name for name in present if name not in made]
    if foreign := foreign or [name for name in present if made[name] != _digest(target / name)]:
        raise RennetError(
            f"{target} holds files that are not as Rennet made them: {some(foreign)}.",
            "Name a new folder, or move those away.",
        )


def _names(folder: Path) -> list[str]:
    names = (path.relative_to(folder).as_posix() for path in folder.rglob("*"))
    return sorted(n for n in names if n != MANIFEST and not n.startswith(".rennet-draft-"))


def _contents(folder: Path) -> dict[str, str]:
    return {name: _digest(folder / name) for name in _names(folder)}


def _digest(path: Path) -> str:
    if path.is_symlink() or path.is_dir():
        return "link" if path.is_symlink() else "folder"
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
