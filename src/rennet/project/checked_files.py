"""Files that are read where they lie, and so may change meanwhile."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from rennet.base.errors import RennetError


@dataclass(frozen=True, slots=True)
class LocalFile:
    """Results are cached by its MD5, so every read is checked."""

    path: Path
    size: int
    md5: str

    @staticmethod
    def at(path: Path) -> "LocalFile":
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False))
            return LocalFile(path, file.tell(), digest.hexdigest())

    def read_bytes(self) -> bytes:
        return checked(self.path.read_bytes(), self.md5, self)

    def __str__(self) -> str:
        return str(self.path)


def checked(data: bytes, md5: str, file: object) -> bytes:
    if hashlib.md5(data, usedforsecurity=False).hexdigest() != md5:
        raise changed(file, "its bytes are not those that were listed")
    return data


def changed(file: object, how: str) -> RennetError:
    return RennetError(
        f"{file} changed during the run: {how}.",
        "Run again once nothing is writing there. The work done so far is kept.",
    )
