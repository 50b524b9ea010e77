"""Turn web-scraped images into a clean, leak-free, versioned data set and trained models."""

from rennet.api import canonicalize, decompose, embed, group_hashes, init, mcnemar, restore
from rennet.base.errors import RennetError

__all__ = [
    "RennetError",
    "canonicalize",
    "decompose",
    "embed",
    "group_hashes",
    "init",
    "mcnemar",
    "restore",
]
