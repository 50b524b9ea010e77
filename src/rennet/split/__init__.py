"""Every file's fate: which images are kept, and the draw into train, val and test.

Start with `ledger`, which drops images step by step and then calls `draw`.
"""
