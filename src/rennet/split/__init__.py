"""Decide which images are kept, and split them into train, val and test without leaks.

The result is the *ledger*: one row per file, with its *fate* (a split, or `dropped`) and the
reason. Whole scenes are drawn (`draw`), so copies never straddle two splits. If the user has
named groups, such as patients, those are kept whole too (`units`, drawn by `balancing`). The user
can hold images in a split (`pins`) and correct their labels (`label_fixes`). `arms` turns the
ledger into the tables that models are trained on, and `scrape` lists what each step of the cleaning
took out of them.

Start with `splitting`, and then `ledger`, which drops images step by step.
"""
