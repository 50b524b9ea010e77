"""Writing an export to its folder. It replaces only an earlier export that nobody has edited."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from os.path import expanduser
from pathlib import Path

import polars as pl

from rennet.archive.safety import MANAGED
from rennet.base.errors import RennetError, some
from rennet.base.progress import note
from rennet.exporting.card import describe_cleansing, write_card
from rennet.exporting.dataset import Dataset, gather
from rennet.exporting.formats import MANIFEST, WRITERS, write_manifest
from rennet.project.atomic_folders import left_inside, whole_or_absent
from rennet.project.csv_outputs import write_table
from rennet.project.fates import SPLITS
from rennet.project.formats import FORMAT, FORMAT_KEY, read_json, write_json
from rennet.project.locations import lies_in
from rennet.project.paths import Project

# It lists each exported file with its digest, which shows whether the user has changed any.
CONTENTS = ".rennet-export.json"


def export_dataset(
    project: Project,
    target: Path,
    layout: str,
    labels: str,
    cleansed: bool | None,
    true_labels: bool,
) -> dict[str, int]:
    """Write the data set to `target`, and return the number of images in each split."""
    for name, value, choices in (
        ("format", layout, (*WRITERS, MANIFEST)),
        ("labels", labels, ("raw", "canonical")),
    ):
        if value not in choices:
            raise RennetError(f"{name} is {value!r}.", f"Choose one of: {', '.join(choices)}.")
    target = target.resolve()
    require_replaceable(project, target)
    dataset = gather(project, labels == "canonical", cleansed, layout == MANIFEST, true_labels)
    card = write_card(project, dataset, layout, labels)

    with export_folder(project, target) as draft:
        if layout == MANIFEST:
            write_manifest(dataset, draft)
        else:
            _write_tables(dataset, WRITERS[layout](dataset, draft), draft)
        (draft / "README.md").write_text(card, encoding="utf-8", newline="\n")
    if dataset.cleansed:
        note(f"Left out {describe_cleansing(dataset)}. `--no-cleansed` keeps them.")
    if dataset.corrections:
        note(dataset.corrections.describe())
    return {split: len(dataset.images.filter(split=split)) for split in SPLITS}


@contextmanager
def export_folder(project: Project, target: Path, contents: str = CONTENTS) -> Iterator[Path]:
    """Yield a folder to fill, which then replaces `target`. Call `require_replaceable` first.

    Each kind of export has its own name for `contents`, so that it replaces no other kind.
    """
    with whole_or_absent(target, manifest=contents) as draft:
        yield draft
        digests = {name: _digest(draft / name) for name in _names(draft, contents)}
        write_json(draft / contents, {FORMAT_KEY: FORMAT, "files": digests})
        require_replaceable(project, target, contents)  # Again, since an export can take long.


def _write_tables(dataset: Dataset, places: dict[str, str], folder: Path) -> None:
    write_table(folder / "classes.csv", dataset.classes)
    listed = dataset.images.with_columns(file=pl.col("key").replace(places))
    listed = listed.drop("folder", "raw", "relabelled", "unit").sort("split", "path")
    write_table(folder / "images.csv", dataset.with_carried(listed))


def require_replaceable(project: Project, target: Path, contents: str = CONTENTS) -> None:
    """Refuse a target in the archive or a managed folder, or one with files of the user's."""
    for place in (project.archive, *(project / name for name in MANAGED)):
        if lies_in(target, place):
            raise RennetError(f"{target} lies in {place}.", "Name a new folder somewhere else.")
    # An earlier export may have become this project's input.
    sources = [project.archive]
    if table := project.params.manifest.file:
        sources.append(project.checkout / expanduser(table))  # noqa: PTH111
    for source in sources:
        if lies_in(source, target):
            raise RennetError(f"{target} holds {source}, which is only read.", "Name a new folder.")
    if not target.exists():
        return
    if not target.is_dir():
        raise RennetError(f"{target} is a file.", "Name a new folder.")
    listing, fix = target / contents, "Export to a new folder."
    exported = read_json(listing, fix)["files"] if listing.exists() else {}
    present = _names(target, contents)
    foreign = [name for name in present if name not in exported]
    if foreign := foreign or [name for name in present if exported[name] != _digest(target / name)]:
        raise RennetError(
            f"{target} holds files that are not as Rennet made them: {some(foreign)}.",
            "Name a new folder, or move those away.",
        )


def _names(folder: Path, contents: str) -> list[str]:
    """Every path below `folder`, except `contents`, Python's bytecode and unfinished drafts."""
    skipped = {contents, "__pycache__", *(scratch.name for scratch in left_inside(folder))}
    paths = (path.relative_to(folder) for path in folder.rglob("*"))
    return sorted(path.as_posix() for path in paths if path.parts[0] not in skipped)


def _digest(path: Path) -> str:
    if path.is_symlink() or path.is_dir():
        return "link" if path.is_symlink() else "folder"
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
