"""Turn web-scraped images into a clean, leak-free, versioned data set and trained models."""

from rennet.api import (
    canonicalize,
    decompose,
    embed,
    explain,
    export,
    find_duplicates,
    find_leaks,
    group_hashes,
    init,
    mcnemar,
    pin,
    predict,
    restore,
    upgrade,
)
from rennet.base.errors import RennetError

__all__ = [
    "RennetError",
    "canonicalize",
    "decompose",
    "embed",
    "explain",
    "export",
    "find_duplicates",
    "find_leaks",
    "group_hashes",
    "init",
    "mcnemar",
    "pin",
    "predict",
    "restore",
    "upgrade",
]
