"""The gain analysis: how much of a rise in accuracy is an easier task, and how much a better model.

Start with `decomposition`. `any_model` is `rennet decompose`, and `breakdown` prices a whole run.
"""
