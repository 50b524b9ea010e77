"""Decide which raw labels name the same class.

The result is the *merge map*, from each raw label to its canonical class. A merge is an *alias* if
the labels are names for one thing, and a *coarsening* if they are different things of one type. The
user's own merges come first. For the other labels, the name rule (`name_rule`) applies the safe
merges, and proposes the rest.

Start with `merge_map`.
"""
