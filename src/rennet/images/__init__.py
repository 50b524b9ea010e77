"""Decoding image files, and measuring each image: its size, perceptual hashes and quality.

Start with `reading`, the one decoder that every stage uses. `fingerprints` measures many files in
helper processes, with a cache. `checks` has one file per quality check, and `quality` turns their
scores into flags.
"""
