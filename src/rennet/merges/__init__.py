"""Which labels name one class: the name rule, the user's own merges, and the map that results.

Start with `merge_map`.
"""
