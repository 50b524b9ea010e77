"""`rennet predict`: the likeliest labels of new images."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from rennet.archive.system_files import is_system_file
from rennet.base.errors import RennetError
from rennet.base.workers import thread_map
from rennet.images.fingerprints import fingerprint_files
from rennet.project.checked_files import LocalFile
from rennet.project.paths import Project
from rennet.training.serving import Served

# A file's MD5, if it can be opened, and what is wrong with it, if anything.
Status = tuple[str | None, str | None]


def predict_files(
    project: Project,
    paths: Iterable[Path],
    cell: str | None,
    labels: str | None,
    top: int,
    unknown_from: str,
) -> pl.DataFrame:
    """A row for each of an image's `top` labels, or one row with a file's `problem`."""
    if top < 1:
        raise RennetError(f"top is {top}.", "Give 1 or more.")
    model = Served.of(project, cell, labels, unknown_from)
    files = list(_files(paths))
    readable, statuses = check_files(files)
    if not readable:
        why = f"{files[0]}: {statuses[0][1]}" if files else "there are no files"
        raise RennetError(f"No image can be read ({why}).", "Give image files, or folders of them.")

    probs, unknown = model.answer(readable)
    best = np.argsort(-probs, axis=1, kind="stable")[:, :top]
    guesses = pl.DataFrame(
        {
            "md5": np.repeat(list(readable), best.shape[1]),
            "rank": np.tile(np.arange(1, best.shape[1] + 1), len(best)),
            "label": pl.Series(model.classes).gather(best.ravel()),
            "probability": np.take_along_axis(probs, best, axis=1).ravel().astype(np.float64),
            "unknown": None if unknown is None else np.repeat(unknown, best.shape[1]),
        },
        schema_overrides={"unknown": pl.Boolean},
    )
    rows = [(_text(file), *status) for file, status in zip(files, statuses, strict=True)]
    asked = pl.DataFrame(rows, dict.fromkeys(["path", "md5", "problem"], pl.String), orient="row")
    joined = asked.join(guesses, on="md5", how="left", maintain_order="left_right")
    return joined.select("path", "rank", "label", "probability", "problem", "unknown")


def _files(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        if not path.exists():
            raise RennetError(f"{path} does not exist.", "Give image files, or folders of them.")
        if not path.is_dir():
            yield path
        for file in sorted(path.rglob("*")):
            if file.is_file() and not is_system_file(file.relative_to(path).as_posix()):
                yield file


def check_files(files: list[Path]) -> tuple[dict[str, LocalFile], list[Status]]:
    """The readable images by MD5, and each file's status."""
    opened = list(thread_map(_open, files, at_once=32))
    by_md5 = {file.md5: file for file in opened if isinstance(file, LocalFile)}
    refused = fingerprint_files(list(by_md5.values()), reduced=True).drop_nulls("reason")
    problems = dict(refused.select("md5", pl.format("{}: {}", "reason", "detail")).iter_rows())
    statuses: list[Status] = [
        (None, file) if isinstance(file, str) else (file.md5, problems.get(file.md5))
        for file in opened
    ]
    return {md5: file for md5, file in by_md5.items() if md5 not in problems}, statuses


def _open(file: Path) -> LocalFile | str:
    try:
        return LocalFile.at(file)
    except OSError as error:
        return f"cannot_open: {error.strerror}"


def _text(path: Path) -> str:
    return bytes(path).decode(errors="backslashreplace")
