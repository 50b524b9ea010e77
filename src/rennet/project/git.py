"""Running git, and adding lines to its files of patterns."""

import os
import shutil
import subprocess
from pathlib import Path

from rennet.base.errors import RennetError


def add_lines(path: Path, lines: list[str]) -> bool:
    """Append to a file such as .gitignore the lines that it lacks, and say if there were any."""
    old = path.read_bytes() if path.exists() else b""
    if new := [line for line in map(os.fsencode, lines) if line not in old.splitlines()]:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            if old and not old.endswith(b"\n"):
                file.write(b"\n")
            file.write(b"\n".join(new) + b"\n")
    return bool(new)


def run_tool(folder: Path, *command: str) -> str:
    """Run git or DVC, and return what it prints."""
    return os.fsdecode(tool_output(folder, *command)).strip()


def tool_output(folder: Path, *command: str, given: bytes = b"") -> bytes:
    """Run a command with `given` as its input, and return the bytes of its output."""
    if not shutil.which(command[0]):
        raise RennetError(f"{command[0]} is not on the path, and Rennet needs it.", "Install it.")
    done = subprocess.run(command, cwd=folder, input=given, capture_output=True, check=False)
    if done.returncode:
        raise RennetError(
            f"`{' '.join(command)}` failed: {os.fsdecode(done.stderr).strip()}",
            "Fix that, then run Rennet again.",
        )
    return done.stdout
