"""Checks on the groups and the split, and the archive's statistics.

Start with `hash_audit`. The search for leaks is in `copies`.
"""
