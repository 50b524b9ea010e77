"""The kinds of argument that the public functions share."""

import os
from collections.abc import Iterable
from pathlib import Path

StrPath = str | os.PathLike[str]


def as_paths(paths: StrPath | Iterable[StrPath]) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(one) for one in paths]
