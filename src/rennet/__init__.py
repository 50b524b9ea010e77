"""Turn web-scraped images into a clean, leak-free, versioned data set and trained models."""

from rennet.api import (
    canonicalize,
    decompose,
    embed,
    find_duplicates,
    find_leaks,
    group_hashes,
    init,
    mcnemar,
    pin,
    restore,
    upgrade,
)
from rennet.base.errors import RennetError

__all__ = [
    "RennetError",
    "canonicalize",
    "decompose",
    "embed",
    "find_duplicates",
    "find_leaks",
    "group_hashes",
    "init",
    "mcnemar",
    "pin",
    "restore",
    "upgrade",
]
