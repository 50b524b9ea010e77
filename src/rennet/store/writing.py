"""Writing a file so that a crash or a full disk leaves its old bytes, or all of the new ones."""

import os
from pathlib import Path


def replace_file(path: Path, data: bytes, scratch: Path | None = None) -> None:
    """The draft lies in `scratch`, or else beside the file."""
    if path.exists() and not path.is_file():  # Such as /dev/stdout, which must not be replaced.
        path.write_bytes(data)
        return
    path = path.resolve()
    draft = (scratch or path.parent) / f".draft-{os.getpid()}"
    draft.parent.mkdir(parents=True, exist_ok=True)
    try:
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
