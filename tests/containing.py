"""Making tars, and taking an archive through listing, packing and labelling without DVC."""

import io
import tarfile
import tempfile
from pathlib import Path

import polars as pl

from rennet.archive.listing import list_archive
from rennet.archive.manifests.finding import find_table
from rennet.archive.manifests.labelling import label_files
from rennet.archive.manifests.storing import reader_of
from rennet.archive.opening import open_archive
from rennet.archive.packing import pack
from rennet.archive.snapshot import Snapshot
from rennet.config import Manifest


def tar_bytes(members, mode="w", **options):
    """`members` maps a name to bytes, or to the attributes of a header that has none."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode, **options) as tar:
        for name, content in members.items():
            header = tarfile.TarInfo(name)
            if isinstance(content, dict):
                for key, value in content.items():
                    setattr(header, key, value)
                content = b""
            header.size = len(content)
            tar.addfile(header, io.BytesIO(content))
    return buffer.getvalue()


def snapshot_of(location, tmp_path):
    """Listed and packed through separate openings, as the two stages do."""
    folder = Path(tempfile.mkdtemp(dir=tmp_path))
    with open_archive(location) as archive:
        listing = list_archive(archive)
    with open_archive(location) as archive:
        pack(archive, listing, folder, 1 << 20)
    return Snapshot(folder)


def contents(snapshot):
    read = reader_of(snapshot)
    return {path: read(path) for path in snapshot.index.drop_nulls("md5")["path"]}


def problems(snapshot):
    return dict(snapshot.index.drop_nulls("problem")["path", "problem"].iter_rows())


def labelled(location, tmp_path, **options):
    """The bytes, label and split of each JPEG or PNG, by path."""
    snapshot, options = snapshot_of(location, tmp_path), Manifest(**options)
    files = contents(snapshot)
    is_image = [data.startswith((b"\xff\xd8", b"\x89PNG")) for data in files.values()]
    table = find_table(snapshot.index, reader_of(snapshot), None, options)
    places = label_files(list(files), is_image, table, options).files.filter(pl.Series(is_image))
    rows = places["path", "label", "given"].iter_rows()
    return {path: (files[path], label, given) for path, label, given in rows}
