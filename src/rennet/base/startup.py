"""Process-wide settings that stages and commands make at start-up. The Python API makes none."""

import atexit
import gc
import os
import sys
import warnings
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path


@cache
def collect_rarely() -> None:
    """Run the garbage collector less often. It spends two seconds on torch's import and exit."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def keep_bytecode() -> None:
    """If Python would compile the libraries anew at every start, give it a folder for the bytecode.

    The folder is in the user's cache, and serves helper processes too. It is never in RENNET_CACHE:
    other people may be able to write there, and bytecode is run.
    """
    if not _compiles_at_every_start("polars"):
        return
    import platformdirs

    folder = platformdirs.user_cache_path("rennet") / "bytecode"
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if os.access(folder, os.W_OK):
        sys.pycache_prefix = os.environ["PYTHONPYCACHEPREFIX"] = str(folder)
        sys.dont_write_bytecode = False
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def _compiles_at_every_start(library: str) -> bool:
    """Whether the library was installed without bytecode, and Python can't add it.

    uv compiles nothing, and many containers are read-only or set PYTHONDONTWRITEBYTECODE. Imports
    then take three times as long, which is over a second for each stage.
    """
    spec = find_spec(library)
    if sys.pycache_prefix or not (spec and spec.origin and spec.cached):
        return False
    can_add = not sys.dont_write_bytecode and os.access(Path(spec.origin).parent, os.W_OK)
    return not (can_add or Path(spec.cached).exists())


def hide_pillows_warnings() -> None:
    """Hide warnings of damaged metadata and large images, which are ordinary in a scrape.

    The ledger records every file that could not be read.
    """
    warnings.filterwarnings("ignore", module=r"PIL\.")
