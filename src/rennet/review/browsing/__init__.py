"""Browsing, searching and deciding on many images at once.

The `catalog` has a row for each image that may be shown, and the page names images by those rows'
ids. `decided` adds what `curation/` says of them now, and `listing` filters and sorts them.
`deciding` and `rules` turn an action into rows of the user's tables, and `next_run` tries those out
before they are saved. `calls` is what the page in `static/browse/` may ask.

Start with `calls`.
"""

from rennet.review.browsing.calls import calls, warm

__all__ = ["calls", "warm"]
