"""Checks on the groups and the split, and statistics of the archive. They change no data.

`hash_audit` checks the hash rule against the pixels, and `filename_split` measures what a naive
split would have leaked. `conflicts` finds photographs with several labels, and `archive_statistics`
counts the images at each step. The search for leaks itself is in `copies`. Start with `summary`,
which gathers all of the metrics and tables.
"""
