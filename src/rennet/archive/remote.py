"""Listing and reading the files at an fsspec URL.

Every failure is a `RennetError`, which stops the run. As an `OSError` it would mark a file as
unreadable, and a bad minute on the network would change the data set.
"""

import io
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import IO, Any, cast

from rennet.archive.entries import TOO_DEEP, Entry, file_entry
from rennet.base.errors import RennetError, first_line
from rennet.base.limits import MOST_DEPTH
from rennet.project.locations import Url

# What drivers call a file's version. Digests come first, as they survive a second upload.
VERSIONS = (
    *("ETag", "md5Hash", "etag", "blob_id", "sha"),
    *("LastModified", "Last-Modified", "last_modified", "mtime", "modify", "created"),
)
LEAST_REQUEST, MOST_READ_AHEAD = 1 << 16, 1 << 23
CREDENTIALS = (
    "Give the driver credentials that may list and read it. For S3, set AWS_PROFILE, or\n"
    "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY; for a public bucket, FSSPEC_S3_ANON=true."
)


class Remote:
    """The files below a URL, or the one file that it names, under its own name."""

    def __init__(self, url: Url) -> None:
        self._url = url
        self._system, self._root = _driver(url)
        with _stopping(url):
            self._info = self._system.info(self._root)
        # Some tools mark a folder with an empty object of its name.
        self.is_file = self._info["type"] == "file" and self._info["size"] != 0
        if self.is_file and self._info["size"] is None:
            raise RennetError(f"The server does not say how large {url} is.", "Download it first.")

    def entries(self) -> Iterator[Entry]:
        for path, info in self._files.items():
            if ".." in path.split("/"):
                yield Entry(path, problem="its path leads out of the archive")
            elif path.count("/") > MOST_DEPTH:
                yield Entry(path, problem=TOO_DEEP)
            else:
                # With no version, the file is read again on every run.
                version = next(filter(None, map(info.get, VERSIONS)), None) or uuid.uuid4()
                yield file_entry(path, info["size"], str(version))

    def open(self, path: str) -> IO[bytes]:
        if path not in self._files:
            raise FileNotFoundError(path)
        info, url = self._files[path], self._url if self.is_file else self._url / path
        return cast(IO[bytes], _RemoteFile(self._system, info["name"], info["size"], url))

    @cached_property
    def _files(self) -> dict[str, dict[str, Any]]:
        """The driver's description of each file, by its path in the archive."""
        if self.is_file:
            return {self._url.name: self._info}
        # An object store lists flat, in pages. Any other driver would skip a folder that fails.
        options = {} if self._system.async_impl else {"on_error": "raise"}
        with _stopping(self._url):
            found = self._system.find(self._root, detail=True, **options)
        files: dict[str, dict[str, Any]] = {}
        for number, (name, info) in enumerate(sorted(found.items()), start=1):
            below = name.lstrip("/").removeprefix(self._root.strip("/"))
            path = "/".join(part for part in below.split("/") if part not in ("", "."))
            if path and info["type"] == "file" and not name.endswith("/"):
                # The keys `a/b` and `a//b` are two files.
                files[f"{path} (key {number})" if path in files else path] = info
        return files


def _driver(url: Url) -> tuple[Any, str]:
    """The URL's file system, and its path there."""
    import fsspec

    scheme = str(url).partition(":")[0]
    try:
        fsspec.get_filesystem_class(scheme)
    except ImportError as error:
        fix = "Run `pip install s3fs`." if scheme in ("s3", "s3a") else first_line(error)
        raise RennetError(f"The driver for {scheme}:// is not installed.", fix) from None
    except ValueError:
        raise RennetError(
            f"fsspec has no driver for {scheme}://.",
            "Give a path, or a URL that starts like s3://, gs://, az:// or https://.",
        ) from None
    with _stopping(url):
        # A shared instance would remember listings from before the files changed.
        system, root = fsspec.core.url_to_fs(str(url), skip_instance_cache=True)
    return system, root


@contextmanager
def _stopping(url: Url) -> Iterator[None]:
    """Turn whatever a driver raises into a `RennetError`. Drivers share no class of errors."""
    try:
        yield
    except Exception as error:
        # The HTTP driver reports every failure as a missing file, with the real one as its cause.
        why = first_line(error.__cause__ or error).rstrip(".")
        if isinstance(error, PermissionError) or "Credential" in type(error).__name__:
            raise RennetError(f"Access to {url} was refused: {why}.", CREDENTIALS) from None
        if isinstance(error, FileNotFoundError):
            raise RennetError(
                f"{url} was not found{f': {why}' if error.__cause__ else ''}.",
                "Check the bucket and the path. For an S3 server other than Amazon's, set "
                "AWS_ENDPOINT_URL.",
            ) from None
        raise RennetError(
            f"{url} could not be read: {why}.",
            "Check the network and the server, then run again. The work done so far is kept.",
        ) from None


class _RemoteFile(io.BufferedIOBase):
    """A seekable file that is fetched in ranges.

    It reads ahead twice as far each time that it moves steadily forward, and starts small again
    after a jump. So a pass through a tar takes few requests, and one member of it few bytes.
    """

    def __init__(self, system: Any, key: str, size: int, url: Url) -> None:
        self._system, self._key, self._size, self._url = system, key, size, url
        self._position = 0
        self._held, self._held_from, self._ahead = b"", 0, LEAST_REQUEST

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if (position := offset + (0, self._position, self._size)[whence]) < 0:
            raise OSError("a seek to before the start of the file")
        self._position = position
        return position

    def read(self, size: int | None = -1) -> bytes:
        start = self._position
        end = self._size if size is None or size < 0 else min(start + size, self._size)
        if start >= end:
            return b""
        if start < self._held_from or end > self._held_from + len(self._held):
            self._hold(start, end)
        self._position = end
        return self._held[start - self._held_from : end - self._held_from]

    read1 = read

    def _hold(self, start: int, end: int) -> None:
        """Fetch at least these bytes, apart from any that are held already."""
        moved = start - self._held_from
        steady = bool(self._held) and 0 <= moved <= 2 * len(self._held)
        self._ahead = min(2 * self._ahead, MOST_READ_AHEAD) if steady else LEAST_REQUEST
        kept = self._held[moved:] if steady else b""
        first, last = start + len(kept), min(max(end, start + self._ahead), self._size)
        with _stopping(self._url):
            fetched = self._system.cat_file(self._key, start=first, end=last)
        if len(fetched) != last - first:
            raise RennetError(
                f"{self._url} gave {len(fetched):,} bytes when asked for {last - first:,}.",
                "Run again once nothing is writing there. If the server can't send part of a "
                "file, download it first.",
            )
        self._held, self._held_from = kept + fetched, start
