"""Read one version of a project, from a commit or from the workspace.

The files that are asked for are copied into a scratch folder, where the readers of any project
can open them.
"""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from rennet.base.errors import RennetError, some
from rennet.config import read_yaml
from rennet.project.formats import damaged, read_parquet
from rennet.project.git import tool_output
from rennet.project.paths import LEDGER, Project
from rennet.versions.run_record import RunRecord, dotted
from rennet.versions.storage import NotStoredError, Storage, hash_on_disk

WORKSPACE = "workspace"
OUT_OF_DATE = "The workspace is out of date:"
OR_COMMITS = "Or compare two commits, as in `rennet diff HEAD~1 HEAD`."


@dataclass(frozen=True)
class Version:
    """The run that a `commit` records, or the workspace's if that is None. `name` is as typed."""

    name: str
    commit: str | None
    project: Project
    storage: Storage
    scratch: Project

    @staticmethod
    def open(name: str, project: Project, storage: Storage, scratch: Path) -> "Version":
        """Refuses a version with no run, and a workspace that `dvc repro` would change."""
        commit = None if name == WORKSPACE else storage.commit(name)
        version = Version(name, commit, project, storage, Project(scratch))
        if not version.has(LEDGER):
            fix = "Name a commit that has one: `git log --oneline -- dvc.lock` lists them."
            if name == "HEAD":
                fix = "Commit a run with its dvc.lock. The next run can then be compared with it."
            raise RennetError(
                f"{version.title} has no run of this project.",
                fix if commit else "Make one with `dvc repro`.",
            )
        if not commit and version.staleness:
            raise RennetError(
                f"{OUT_OF_DATE} {version.staleness}.", f"Run `dvc repro`. {OR_COMMITS}"
            )
        return version

    @property
    def title(self) -> str:
        if not self.commit:
            return "The workspace"
        return self.name if self.commit.startswith(self.name) else f"{self.name} ({self.commit:.7})"

    @cached_property
    def record(self) -> RunRecord:
        documents = self._yaml("dvc.lock"), self._yaml("dvc.yaml")
        if not (self.commit or documents[0]) and (self.project / "dvc.lock").exists():
            raise RennetError(
                "dvc.lock is empty, as it is while DVC writes it.",
                "Wait until the run ends, or start one with `dvc repro`.",
            )
        try:
            return RunRecord.of(*documents)
        except (AttributeError, KeyError, TypeError):
            why = f"DVC did not write it so, in {self.name}."
            raise damaged(Path("dvc.lock"), why, "Restore it from an earlier commit.") from None

    @cached_property
    def params(self) -> dict[str, Any]:
        """The params of the run, by dotted key. They may be those of an earlier release."""
        written = dotted(self._yaml("params.yaml") or {})
        return self.record.params() or {k: v for k, v in written.items() if "cluster." not in k}

    @cached_property
    def staleness(self) -> str | None:
        """Why the version's files are not those of one finished run, or None if they are."""
        if edited := self.record.edited_since(self._yaml("params.yaml") or {}, self.tracked):
            return f"{some(edited)} changed after its last run"
        if behind := self.record.left_behind():
            return f"its last run stopped before {some(behind, 3)}"
        return None

    def has(self, name: str) -> bool:
        """Whether the version has this file or folder, though it may be stored elsewhere."""
        if self._output_with(name):
            return True
        if self.commit:
            return name in self._committed
        return (self.project / name).exists()

    def tracked(self, name: str) -> bytes:
        """The bytes of a file that git tracks, or no bytes if the version lacks it."""
        if not self.commit:
            return (self.project / name).read_bytes() if (self.project / name).is_file() else b""
        if name not in self._committed:
            return b""
        return tool_output(self.project.root, "git", "cat-file", "blob", f"{self.commit}:./{name}")

    def fetch(self, name: str) -> Path:
        """Copy one file of the version into the scratch folder, and return its path there."""
        if not (path := self.scratch / name).exists():
            data = self._read(name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        return path

    def table(self, name: str) -> pl.DataFrame:
        return read_parquet(self.fetch(name))

    def _read(self, name: str) -> bytes:
        output = self._output_with(name)
        if output is None or (not name.startswith("data/") and self.tracked(name)):
            return self.tracked(name)
        md5, on_disk = self.record.outs[output], hash_on_disk(self.project / output)
        if on_disk == md5:
            return (self.project / name).read_bytes()
        if on_disk and not self.commit:
            raise RennetError(
                f"{OUT_OF_DATE} {output} is not the one that dvc.lock names.",
                f"Run `dvc checkout` or `dvc repro`. {OR_COMMITS}",
            )
        try:
            return self.storage.read(md5, None if name == output else name[len(output) + 1 :])
        except NotStoredError as why:
            raise RennetError(
                f"{self.title} needs {output}, which is not in DVC's cache, and {why}.",
                "Run `dvc pull --all-commits` (or `dvc exp pull` for an experiment) from a remote "
                "that has it.\nIf none has, first run `dvc push --all-commits` (or `dvc exp push`) "
                "where that version was made.",
            ) from None

    def _output_with(self, name: str) -> str | None:
        """The path of the output that is this file, or that holds it."""
        paths = (name, *(parent.as_posix() for parent in Path(name).parents))
        return next((path for path in paths if path in self.record.outs), None)

    @cached_property
    def _committed(self) -> set[str]:
        command = "git", "ls-tree", "-r", "-z", "--name-only", str(self.commit)
        return set(os.fsdecode(tool_output(self.project.root, *command)).split("\0"))

    def _yaml(self, name: str) -> Any:
        path = self.scratch / "as written" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self.tracked(name))
        return read_yaml(path)
