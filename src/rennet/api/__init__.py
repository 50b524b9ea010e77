"""The public functions. Each imports its own machinery, so that none waits for another's."""

from rennet.api.cache import cache_usage, prune_cache
from rennet.api.images import check, embed, find_duplicates, find_leaks, group_hashes
from rennet.api.labels import canonicalize, decompose, mcnemar
from rennet.api.models import export_model, predict
from rennet.api.projects import explain, export, init, pin, restore, upgrade
from rennet.api.searching import search
from rennet.api.versions import diff

__all__ = [
    "cache_usage",
    "canonicalize",
    "check",
    "decompose",
    "diff",
    "embed",
    "explain",
    "export",
    "export_model",
    "find_duplicates",
    "find_leaks",
    "group_hashes",
    "init",
    "mcnemar",
    "pin",
    "predict",
    "prune_cache",
    "restore",
    "search",
    "upgrade",
]
