"""Turn web-scraped images into a clean, leak-free, versioned data set and trained models."""

from rennet.api import (
    cache_usage,
    canonicalize,
    check,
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
    prune_cache,
    restore,
    upgrade,
)
from rennet.base.errors import RennetError

__all__ = [
    "RennetError",
    "cache_usage",
    "canonicalize",
    "check",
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
    "prune_cache",
    "restore",
    "upgrade",
]
