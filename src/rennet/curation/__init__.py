"""The tables in `curation/`, which hold the user's decisions: reading, editing and protecting them.

Each topic parses its own table. Start with `tables`, the one reader for CSVs that people save.
"""
