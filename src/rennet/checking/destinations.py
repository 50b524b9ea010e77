"""Where `rennet check` writes: never over one of the user's images or tables."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from rennet.archive.opening import Wanted
from rennet.base.errors import RennetError
from rennet.images.reading import image_format
from rennet.project.atomic_files import is_stream, replace_file
from rennet.project.csv_outputs import require_writable, write_users_file, write_users_table
from rennet.project.locations import Location

# How the table and the report begin, also once a spreadsheet has saved the table again.
OWN_TABLE = re.compile(rb"\W*path\W+label\W+status\W+group\W+off_topic")
OWN_REPORT = re.compile(rb"<!doctype html>.*: Rennet's report</title>", re.DOTALL)


@dataclass(frozen=True)
class Destinations:
    """The paths of the table and of the report. Either may be None."""

    out: Path | None
    report: Path | None

    @staticmethod
    def of(out: Any, report: Any, inputs: Iterable[object]) -> "Destinations":
        """Refuse paths that can't be written, or that hold an image or one of the `inputs`."""
        out, report = (None if path is None else Path(path) for path in (out, report))
        paths = (os.fspath(given) for given in inputs if isinstance(given, str | os.PathLike))
        read = list(filter(os.path.isfile, map(os.path.expanduser, paths)))
        for path, option, example in ((out, "--out", "out.csv"), (report, "--report", "out.html")):
            if path:
                require_writable(path, option, example)
                if _start(path) and any(map(path.samefile, read)):
                    raise _refusal(path, "is one of the files to read", option)
                if image_format(_start(path)):
                    raise _refusal(path, "is an image", option)
        if out and report and out.resolve() == report.resolve():
            raise RennetError(f"--out and --report are both {out}.", "Name two files.")
        return Destinations(out, report)

    def spare(self, archive: Location, manifest: str | None, wanted: Wanted | None) -> Wanted:
        """Refuse to replace a file of `archive`, unless an earlier check wrote it.

        Returns `wanted` without the outputs and their backups, so that a second check of the
        folder that holds them finds the same.
        """
        own = []
        for path, option in ((self.out, "--out"), (self.report, "--report")):
            if path and isinstance(archive, Path) and (name := _name_in(archive, path)):
                start = _start(path)
                is_own = OWN_TABLE.match(start) or OWN_REPORT.match(start)
                is_read = manifest and f"/{name}".endswith(f"/{Path(manifest).as_posix()}")
                if start and (is_read or not is_own):
                    raise _refusal(path, "is a file of the archive", option)
                own.append(re.escape(name) + r"(\.\d+\.bak)?")
        outputs = re.compile("|".join(own))
        return lambda path: not outputs.fullmatch(path) and (wanted is None or wanted(path))

    def write(self, table: pl.DataFrame, page: str | None) -> None:
        """Write the outputs. Another file in their place is kept as a backup, bar a report."""
        if self.out:
            write_users_table(self.out, table)
        if self.report and page:
            write = replace_file if OWN_REPORT.match(_start(self.report)) else write_users_file
            write(self.report, page.encode())


def _start(path: Path) -> bytes:
    """The first bytes of a file, or none if there is no file."""
    if not path.is_file() or is_stream(path):
        return b""
    with path.open("rb") as file:
        return file.read(1024)


def _name_in(archive: Path, path: Path) -> str | None:
    """The name of `path` in the archive, whether it or the archive is reached through a link."""
    for inner in (path.resolve(), path.parent.resolve() / path.name, Path(os.path.abspath(path))):  # noqa: PTH100
        for outer in (archive.resolve(), archive.absolute()):
            if inner.is_relative_to(outer):
                return inner.relative_to(outer).as_posix()
    return None


def _refusal(path: Path, why: str, option: str) -> RennetError:
    return RennetError(f"{path} {why}, which a check never changes.", f"Name another {option}.")
