"""From a file's bytes to pixels, and what is measured on each picture: hashes and quality.

Start with `reading`, the one decoder that every stage uses.
"""
