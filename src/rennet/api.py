"""The public functions. Each imports its own machinery, so that none waits for another's."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rennet.base.arrays import Floats, Hashes, Ints

StrPath = str | os.PathLike[str]


def init(
    directory: StrPath,
    archive: StrPath,
    *,
    preset: str = "default",
    merges: StrPath | None = None,
    catalog: StrPath | None = None,
) -> None:
    """Make a git and DVC project in `directory` for a folder or zip, ready for `dvc repro`.

    `merges` is a CSV with the columns `raw` and `canonical`, and `catalog` a CSV of known names.
    Both are copied into the project's `curation/`.
    """
    from rennet.scaffold.create import create_project

    tables = (None if path is None else Path(path) for path in (merges, catalog))
    create_project(Path(directory), Path(archive), preset, *tables)


def restore(directory: StrPath, *, project: StrPath = ".") -> int:
    """Write the project's snapshot back as files into a new `directory`, and return their count."""
    from rennet.store.packing import unpack
    from rennet.store.project import SNAPSHOT, Project
    from rennet.store.snapshot import Snapshot

    return unpack(Snapshot(Project.find(Path(project)) / SNAPSHOT), Path(directory))


def embed(
    paths: Iterable[StrPath], *, model: str = "ViT-B-32-quickgelu", pretrained: str = "openai"
) -> "Floats":
    """L2-normalised CLIP features as float32, a row for each path, in order.

    They are the features that the `embed` stage computes, and share its cache. A file that is no
    readable image raises `RennetError`, and the work done before it is kept.
    """
    from rennet.config import Embed
    from rennet.models.encoder import embed_images

    files = [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(p) for p in paths]
    md5s = [hashlib.md5(file.read_bytes(), usedforsecurity=False).hexdigest() for file in files]
    distinct = dict(zip(md5s, files, strict=True))
    features = embed_images(distinct, Embed(model=model, pretrained=pretrained))
    row_of = {md5: row for row, md5 in enumerate(distinct)}
    return features[[row_of[md5] for md5 in md5s]].astype("float32")


def group_hashes(dhash: "Hashes", ahash: "Hashes", radius: int = 2) -> "Ints":
    """Join rows whose dHash and aHash each differ by at most `radius` bits, transitively.

    Both are uint64 arrays of one length. The search is exact. Returns a group id per row,
    numbered from 0 in order of first appearance.
    """
    from rennet.core import groups

    return groups.group_hashes(dhash, ahash, radius)
