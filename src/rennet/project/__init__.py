"""A project's folder: its paths, the formats of its files, safe reads and writes, and the cache.

Start with `paths`, which names every file that a stage reads or writes. `cache` keeps per-image
results between runs, `code_digests` tells DVC whose code has changed, and `cluster` sends work to
Ray.
"""
