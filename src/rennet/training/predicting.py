"""`rennet predict`: the likeliest labels of new images."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from rennet.archive.system_files import is_system_file
from rennet.base.errors import RennetError, some
from rennet.base.workers import thread_map
from rennet.gain.class_map import ClassMap
from rennet.gain.rescoring import pool
from rennet.images.fingerprints import fingerprint_files
from rennet.merges.tables import read_merge_map
from rennet.project.checked_files import LocalFile
from rennet.project.formats import require
from rennet.project.paths import MERGE_MAP, RUNS, Project
from rennet.training.cells import DESCRIPTION, cell_name, named_cells, read_description


def predict_files(
    project: Project, paths: Iterable[Path], cell: str | None, labels: str | None, top: int
) -> pl.DataFrame:
    if labels not in (None, "raw", "canonical") or top < 1:
        raise RennetError(
            f"labels is {labels!r} and top is {top}.", "Give raw or canonical, and 1 or more."
        )
    folder = _cell_folder(project, cell)
    about = read_description(folder)
    is_raw = about.get("arm", "raw") == "raw"
    if labels == "raw" and not is_raw:
        raise RennetError(
            f"{folder.name} was trained on canonical labels, so it can't give raw ones.",
            "Name a cell of the raw arm, or leave --labels out.",
        )
    files = list(_files(paths))
    readable, looked = _look_at(files)
    if not readable:
        why = f"{files[0]}: {looked[0][1]}" if files else "there are no files"
        raise RennetError(f"No image can be read ({why}).", "Give image files, or folders of them.")

    from rennet.training.inference import cell_probs  # torch takes seconds to import.

    probs = cell_probs(folder, readable, moved_to=project / project.params.embed.pretrained)
    classes = about["classes"]
    if labels == "canonical" and is_raw:
        merges = read_merge_map(project / MERGE_MAP)
        if gone := set(classes) - set(merges["raw"]):
            raise RennetError(
                f"{folder.name} knows labels that the archive now lacks: {some(sorted(gone))}.",
                "Train it again with `dvc repro`, or ask for raw labels.",
            )
        class_map = ClassMap.of(classes, merges)
        probs, classes = pool(probs, class_map.canonical_of), class_map.names
    best = np.argsort(-probs, axis=1, kind="stable")[:, :top]
    guesses = pl.DataFrame(
        {
            "md5": np.repeat(list(readable), best.shape[1]),
            "rank": np.tile(np.arange(1, best.shape[1] + 1), len(best)),
            "label": pl.Series(classes).gather(best.ravel()),
            "probability": np.take_along_axis(probs, best, axis=1).ravel().astype(np.float64),
        }
    )
    rows = [(_text(file), *found) for file, found in zip(files, looked, strict=True)]
    asked = pl.DataFrame(rows, dict.fromkeys(["path", "md5", "problem"], pl.String), orient="row")
    joined = asked.join(guesses, on="md5", how="left", maintain_order="left_right")
    return joined.select("path", "rank", "label", "probability", "problem")


def _cell_folder(project: Project, cell: str | None) -> Path:
    """By default the first model's raw arm, or its first arm if it has no raw one."""
    if cell is None:
        model, own = next(iter(named_cells(project.params).items()))
        first = min(own, key=lambda one: one[0] != "raw")
        return require(project / RUNS / cell_name(model, *first))
    trained = sorted(path.parent.name for path in require(project / RUNS).glob(f"*/{DESCRIPTION}"))
    if Path(cell).name not in trained:
        raise RennetError(f"There is no cell {cell!r}.", f"Choose one of: {', '.join(trained)}.")
    return project / RUNS / Path(cell).name


def _files(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        if not path.exists():
            raise RennetError(f"{path} does not exist.", "Give image files, or folders of them.")
        if not path.is_dir():
            yield path
        for file in sorted(path.rglob("*")):
            if file.is_file() and not is_system_file(file.relative_to(path).as_posix()):
                yield file


def _look_at(files: list[Path]) -> tuple[dict[str, LocalFile], list[tuple[str | None, str | None]]]:
    """The pictures by MD5, and for each file its MD5 and what is wrong with it."""
    opened = list(thread_map(_open, files, at_once=32))
    held = {one.md5: one for one in opened if isinstance(one, LocalFile)}
    refused = fingerprint_files(list(held.values()), reduced=True).drop_nulls("reason")
    problems = dict(refused.select("md5", pl.format("{}: {}", "reason", "detail")).iter_rows())
    looked: list[tuple[str | None, str | None]] = [
        (None, one) if isinstance(one, str) else (one.md5, problems.get(one.md5)) for one in opened
    ]
    return {md5: one for md5, one in held.items() if md5 not in problems}, looked


def _open(file: Path) -> LocalFile | str:
    try:
        return LocalFile.at(file)
    except OSError as error:
        return f"cannot_open: {error.strerror}"


def _text(path: Path) -> str:
    return bytes(path).decode(errors="backslashreplace")
