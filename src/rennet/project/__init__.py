"""A project's folder: its paths, the formats of its files, the cache and the cluster.

Start with `paths`, which names every file that a stage reads or writes.
"""
