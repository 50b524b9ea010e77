"""Find each `dvc exp apply` in git's records, and what `curation/` held before and after it.

An apply stashes the workspace if it has changes, checks the experiment out, and moves HEAD back. So
HEAD's reflog lists every apply. The files from before it are in the stash, or else in HEAD. DVC
keeps a ref to the last stash only, but git keeps the earlier ones for two weeks or more.
"""

import math
import os
import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rennet.project.formats import FORMAT, FORMAT_KEY, damaged, read_json, write_json
from rennet.project.git import run_tool, tool_output
from rennet.project.paths import CURATION, HISTORY, Project

Files = dict[str, bytes]

LAST_STASH = "refs/exps/apply/stash"
STASH_SUBJECT = re.compile(r"On (?P<branch>.+?): dvc-exp-apply:(?P<head>\w+):(?P<experiment>\w+):")
# The reflog's message for the last step of an apply. Other commands of DVC write "dvc: Restore".
APPLY_MESSAGE = "scm: Restore HEAD"
# A temporary or queued experiment runs in a copy. There, this ref is the workspace that was copied.
QUEUED_WORKSPACE = "refs/exps/exec/EXEC_MERGE"
# DVC sets this ref at each apply and never reads it. Every version of Rennet deletes it after
# handling an apply, so its presence means that one is still unhandled.
UNSEEN = "refs/exps/apply/ORIG_HEAD"
# Versions of Rennet that kept no record of applies rewrote this file, if it existed, at each run.
OLD_JOURNAL = f"{HISTORY}/decisions.json"


@dataclass(frozen=True)
class LogLine:
    """A line of `git log`: a commit, or a move of a ref to that commit."""

    commit: str
    time: int
    message: str


@dataclass(frozen=True)
class Apply:
    """One `dvc exp apply`, of the commit `experiment` onto the commit `head`.

    `experiment` is None if the apply failed halfway. `stash` is the commit that holds the changes
    that were uncommitted, if there were any. `later` is HEAD's reflog since the apply.
    """

    id: str
    time: int
    head: str
    experiment: str | None
    stash: str | None
    later: Sequence[LogLine]


class Applies:
    """The applies in a project's git repository, and a record of those that were dealt with."""

    def __init__(self, project: Project) -> None:
        self.project, self.folder = project, project.checkout
        locations = self._git("rev-parse", "--git-common-dir", "--show-prefix")
        git_folder, _, subfolder = locations.partition("\n")
        # Inside .git, where neither an apply nor `git clean` reaches.
        self.record = self.folder / git_folder / "rennet" / subfolder / "applies.json"

    def pending(self) -> list[Apply]:
        """The applies that are not undone yet and affect `project.root`, newest first."""
        reflog = self._log("--walk-reflogs", "HEAD")[::-1]
        if not self.record.exists():
            self._write(dict.fromkeys(_ids(self._from_earlier_rennet(reflog)), 0))
        until = math.inf
        if self.project.root != self.folder:  # A copy shows the workspace as it was when queued.
            queued = _log(self.project.root, "--no-walk", QUEUED_WORKSPACE)
            until = queued[0].time if queued else until
        settled = {id for id, when in self._read().items() if when <= until}
        applies = self._unsettled([entry for entry in reflog if entry.time <= until], settled)
        return [apply for apply in applies if apply.time <= until and self._is_here(apply)]

    def settle(self, applies: Sequence[Apply]) -> None:
        """Record that these applies are undone. A run in a temporary copy records nothing."""
        if applies and self.project.root == self.folder:
            self._write(self._read() | dict.fromkeys(_ids(applies), int(time.time())))
            self._git("update-ref", "-d", UNSEEN)

    def around(self, apply: Apply) -> tuple[Files, Files]:
        """`curation/` just before the apply, and just after it."""
        applied = self._files(apply.experiment or apply.head)
        if apply.stash is None:
            return self._files(apply.head), applied
        before = self._stashed(apply.stash)
        # An apply that finishes copies back from the stash the files that the experiment lacks.
        return before, before | applied if apply.experiment else applied

    def is_stashed(self, apply: Apply, now: Files) -> bool:
        """Whether `git stash` has put the apply's files aside, and they are not back in `now`."""
        if not any(entry.message.startswith("reset:") for entry in apply.later):
            return False
        return any(
            _distance(now, self._files(f"{stash.commit}^"))
            < _distance(now, self._files(stash.commit))
            for stash in self._log("--walk-reflogs", "refs/stash")
            if stash.time >= apply.time
        )

    def _unsettled(self, reflog: Sequence[LogLine], settled: set[str]) -> list[Apply]:
        """The applies that are not in `settled`, each with its stash, newest first.

        A stash that matches no apply in the reflog comes from an apply that failed halfway.
        """
        logged = [(a, since) for a, since in _logged_applies(reflog) if a.id not in settled]
        last = [entry.commit for entry in self._log("--no-walk", LAST_STASH)]
        if not logged and all(commit in settled for commit in last):
            return []
        stashes = {s: subject for s, subject in self._stashes().items() if s.commit not in settled}
        applies = []
        for apply, since in reversed(logged):
            fitting = [
                stash
                for stash, subject in stashes.items()
                if since <= stash.time <= apply.time
                and (subject["head"], subject["experiment"]) == (apply.head, apply.experiment)
            ]
            if fitting:
                stash = max(
                    fitting, key=lambda candidate: (candidate.time, candidate.commit in last)
                )
                apply = replace(apply, stash=stash.commit)
                del stashes[stash]
            applies.append(apply)
        # Worktrees share their stashes, so one of another branch is not ours.
        branch = self._git("branch", "--show-current")
        for stash, subject in stashes.items():
            if branch in ("", subject["branch"]):
                applies += _failed_apply(reflog, stash, subject["head"])
        return sorted(applies, key=lambda apply: -apply.time)

    def _stashes(self) -> dict[LogLine, re.Match[str]]:
        """Every stash that an apply made, even if no ref names it now, with its parsed subject."""
        objects = self._git("cat-file", "--batch-all-objects", "--unordered", "--batch-check")
        commits = "\n".join(re.findall(r"^(\w+) commit ", objects, re.MULTILINE))
        entries = self._log("--no-walk", "--stdin", given=commits.encode())
        return {
            entry: subject for entry in entries if (subject := STASH_SUBJECT.match(entry.message))
        }

    def _is_here(self, apply: Apply) -> bool:
        """Whether the workspace still follows from the apply, with no switch to another branch."""
        head, left_at = apply.head, None
        for entry in apply.later:
            if entry.commit == left_at:
                left_at = None
            elif left_at is None and entry.message.startswith("checkout:") and entry.commit != head:
                # A checkout takes uncommitted files along if both commits have the same ones.
                carried = head == apply.head and self._tree(head) == self._tree(entry.commit)
                left_at = None if carried else head
            head = entry.commit
        return left_at is None

    def _from_earlier_rennet(self, reflog: Sequence[LogLine]) -> list[Apply]:
        """Return the `dvc exp apply` calls that a Rennet with no record has already handled.

        Undoing them now would lose the decisions made since.
        If there is no journal to date that version's last run, these are all but the newest.
        """
        applies, journal = self._unsettled(reflog, set()), self.folder / OLD_JOURNAL
        if not self._log("--no-walk", UNSEEN):
            return applies
        if not (self.folder / HISTORY).exists():  # No Rennet has run here.
            return []
        last_run = journal.stat().st_mtime if journal.exists() else math.inf
        return [apply for apply in applies[1:] if apply.time + 1 <= last_run]

    def _stashed(self, stash: str) -> Files:
        """The files of `curation/` in a stash. A third parent holds any untracked ones."""
        untracked = self._git("rev-parse", f"{stash}^@").split()[2:]
        return {
            name: data
            for commit in (stash, *untracked)
            for name, data in self._files(commit).items()
        }

    def _files(self, commit: str) -> Files:
        """The plain files of `curation/` in a commit, as a checkout would write them."""
        names = re.findall(r"(?:^|\0)100\d+ blob \w+\t([^\0]+)", self._tree(commit))
        return {
            name: tool_output(self.folder, "git", "cat-file", "--filters", f"{commit}:./{name}")
            for name in names
            if not name.startswith(f"{HISTORY}/")
        }

    def _tree(self, commit: str) -> str:
        return self._git("ls-tree", "-r", "-z", commit, "--", CURATION)

    def _read(self) -> dict[str, int]:
        """Read the record: the time at which each apply and each stash was dealt with."""
        fix = "Delete it. The tables in curation/ hold your decisions."
        settled = read_json(self.record, fix)
        if not all(isinstance(when, int) for when in settled.values()):
            raise damaged(self.record, "it is no record of applies", fix)
        return settled

    def _write(self, settled: dict[str, int]) -> None:
        write_json(self.record, {FORMAT_KEY: FORMAT} | settled)

    def _git(self, *arguments: str) -> str:
        return run_tool(self.folder, "git", *arguments)

    def _log(self, *arguments: str, given: bytes = b"") -> list[LogLine]:
        return _log(self.folder, *arguments, given=given)


def _log(folder: Path, *arguments: str, given: bytes = b"") -> list[LogLine]:
    """Newest first. A ref that does not exist has no entries."""
    fields = "%H %gd %gs" if "--walk-reflogs" in arguments else "%H %ct %s"
    options = ["--no-show-signature", "--ignore-missing", "--date=unix", f"--format={fields}"]
    text = os.fsdecode(tool_output(folder, "git", "log", *options, *arguments, "--", given=given))
    lines = re.findall(r"^(\w+) (?:\S+@\{)?(\d+)\}? (.*)", text, re.MULTILINE)
    return [LogLine(commit, int(when), message) for commit, when, message in lines]


def _logged_applies(reflog: Sequence[LogLine]) -> Iterator[tuple[Apply, int]]:
    """Yield each apply in the reflog, oldest first, with the time of the entry before it.

    Their stashes are not filled in yet.
    """
    seen = Counter[str]()
    for at, entry in enumerate(reflog):
        if at and entry.message.startswith(APPLY_MESSAGE):
            checkout = reflog[at - 1]
            name = f"{checkout.commit} at {checkout.time}"
            seen[name] += 1  # Times are whole seconds.
            id, later = f"{name}, {seen[name]}", reflog[at + 1 :]
            since = reflog[at - 2].time if at > 1 else 0
            yield Apply(id, checkout.time, entry.commit, checkout.commit, None, later), since


def _failed_apply(reflog: Sequence[LogLine], stash: LogLine, head: str) -> list[Apply]:
    """The apply that made `stash` and got no further, if HEAD was at `head` in that second."""
    start = max(sum(entry.time < stash.time for entry in reflog) - 1, 0)
    for at, entry in enumerate(reflog[start:], start):
        if entry.commit == head and entry.time <= stash.time:
            return [Apply(stash.commit, stash.time, head, None, stash.commit, reflog[at + 1 :])]
    return []


def _ids(applies: Sequence[Apply]) -> list[str]:
    return [id for apply in applies for id in (apply.id, apply.stash) if id]


def _distance(first: Files, second: Files) -> int:
    """The number of lines that only one of two versions of the folder has."""
    return sum(
        len(set(first.get(name, b"").splitlines()) ^ set(second.get(name, b"").splitlines()))
        for name in first.keys() | second.keys()
    )
