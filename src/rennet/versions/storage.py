"""Find a commit by its name, and a stored output by its hash. Nothing here writes to a project."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rennet.base.errors import RennetError, first_line
from rennet.project.checked_files import LocalFile
from rennet.project.paths import Project

FOLDER = ".dir"


class NotStoredError(Exception):
    """An output is in neither DVC's cache nor its remote. The message says why of the remote."""


@dataclass(frozen=True)
class Storage:
    """The project's git repository, with DVC's cache and default remote.

    DVC's own file system for old revisions is not used, since it would take the remote from that
    revision's config, and a remote is often added later.
    """

    repo: Any

    def commit(self, revision: str) -> str:
        """The hash of a git revision, or of the experiment with this name."""
        from dvc.scm import SCMError, resolve_rev

        if self.repo.scm.no_commits:
            raise RennetError(
                "The project has no commit, so there is no earlier version to compare with.",
                'Commit this run with `git add --all && git commit -m "A run"`.',
            )
        try:  # DVC would take a blank name, as from an unset shell variable, for some commit.
            return str(resolve_rev(self.repo.scm, revision or "?"))
        except (SCMError, ValueError) as error:
            if "ambiguous" in str(error):
                raise RennetError(
                    f"Several experiments are named {revision!r}.",
                    "Give the hash of one, from `dvc exp show --all-commits`.",
                ) from None
            raise RennetError(
                f"{revision!r} is neither a git revision nor the name of a finished experiment.",
                "`git log --oneline` and `dvc exp list --all-commits` list them. Fetch another "
                "machine's\nwith `git fetch` or `dvc exp pull`.",
            ) from None

    def read(self, md5: str, inner: str | None = None) -> bytes:
        """The bytes of the output with this hash, or of the file `inner` if it is a folder."""
        data = self._read_object(md5)
        if inner is None:
            return data
        listed = {entry["relpath"]: entry["md5"] for entry in json.loads(data)}
        return self._read_object(listed[inner])

    def _read_object(self, md5: str) -> bytes:
        cached = Path(self.repo.cache.local.oid_to_path(md5))
        data = cached.read_bytes() if cached.is_file() else b""
        if _is_whole(data, md5):
            return data
        if not (name := self.repo.config["core"].get("remote")):
            raise NotStoredError("the project has no default remote")
        try:
            remote = self.repo.cloud.get_remote_odb(command="diff")
            data = bytes(remote.fs.read_bytes(remote.oid_to_path(md5)))
        except FileNotFoundError:
            raise NotStoredError(f"the remote {name!r} lacks it too") from None
        except Exception as error:  # Each kind of remote has its own exceptions.
            raise NotStoredError(f"the remote {name!r} failed: {first_line(error)}") from None
        if not _is_whole(data, md5):
            raise NotStoredError(f"the copy in the remote {name!r} is damaged")
        return data


@contextmanager
def open_storage(project: Project) -> Iterator[Storage]:
    from dvc.exceptions import DvcException
    from dvc.repo import Repo
    from dvc.scm import Git

    fix = "Versions are git commits. In the project, run `git init` or `dvc init` if it lacks one."
    try:
        repo = Repo(str(project.root))
        has_git = isinstance(repo.scm, Git)
    except DvcException as error:
        raise RennetError(f"DVC can't open {project.root}: {first_line(error)}", fix) from None
    with repo:
        if not has_git:
            raise RennetError(f"DVC is set up without git in {project.root}.", fix)
        yield Storage(repo)


def hash_on_disk(path: Path) -> str | None:
    """The hash that DVC would give a file or a folder, or None if there is neither."""
    if not path.is_dir():
        return LocalFile.at(path).md5 if path.is_file() else None
    files = {file.relative_to(path).as_posix(): file for file in path.rglob("*") if file.is_file()}
    listing = [{"md5": LocalFile.at(files[name]).md5, "relpath": name} for name in sorted(files)]
    return hashlib.md5(json.dumps(listing).encode()).hexdigest() + FOLDER


def _is_whole(data: bytes, md5: str) -> bool:
    return hashlib.md5(data).hexdigest() == md5.removesuffix(FOLDER)
