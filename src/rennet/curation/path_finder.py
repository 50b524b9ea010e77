"""Finding the file that a row of the user's table names by its path."""

from collections import defaultdict

import polars as pl

from rennet.base.errors import RennetError, some
from rennet.base.spelling import label_key


class PathFinder:
    """Looks up a typed path among the archive's files.

    The path may lack leading folders, or have extra ones, as long as it matches only one image.
    """

    def __init__(self, files: pl.DataFrame) -> None:
        self._by_name: dict[str, list[tuple[str, str | None]]] = defaultdict(list)
        for path, md5 in files.select("path", "md5").iter_rows():
            self._by_name[label_key(path.rpartition("/")[2])].append((path, md5))

    def find(
        self, named: str, where: str, otherwise: str = "delete the row"
    ) -> tuple[str, str | None]:
        """Return the file's path in the archive, and its MD5. The other arguments word an error."""
        if not (matches := self.matches(named)):
            raise RennetError(
                f"{where}: the archive has no file {named!r}.",
                f"Give the path below the archive's root, such as brie/001.jpg, or {otherwise}.",
            )
        if len({md5 for _, md5 in matches}) > 1:
            raise RennetError(
                f"{where}: {named!r} could mean any of {some(path for path, _ in matches)}.",
                "Give the whole path below the archive's root.",
            )
        return matches[0]

    def matches(self, named: str) -> list[tuple[str, str | None]]:
        """The path and MD5 of every file that fits best."""
        typed = _parts(named) or [""]
        same_ending = [
            (path, md5)
            for path, md5 in self._by_name.get(typed[-1], [])
            if all(a == b for a, b in zip(typed[::-1], _parts(path)[::-1], strict=False))
        ]
        return (
            [file for file in same_ending if file[0] == named]
            or [file for file in same_ending if _parts(file[0]) == typed]
            or same_ending
        )


def _parts(path: str) -> list[str]:
    return [label_key(part) for part in path.replace("\\", "/").split("/") if part != "."]
