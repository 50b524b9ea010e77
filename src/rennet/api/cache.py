"""Look after the cache."""

from typing import TYPE_CHECKING

from rennet.base.progress import working

if TYPE_CHECKING:
    import polars as pl


def cache_usage() -> "pl.DataFrame":
    """What the cache holds: a row per `kind` of result, with `recipes`, `bytes` and `last_used`."""
    from rennet.project import cache_pruning

    return cache_pruning.cache_usage()


@working("Pruning the cache")
def prune_cache(*, older_than: float) -> int:
    """Delete the cached results that were not used for `older_than` days, or all of them for 0.

    Returns the bytes freed. It is safe beside a running job, and deletes only Rennet's own files.
    """
    from rennet.project import cache_pruning

    return cache_pruning.prune_cache(older_than)
