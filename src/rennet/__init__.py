"""Turn web-scraped images into a clean, leak-free, versioned data set and trained models."""

from rennet.api import embed, group_hashes, init, restore
from rennet.base.errors import RennetError

__all__ = ["RennetError", "embed", "group_hashes", "init", "restore"]
