"""The gain analysis: does a rise in accuracy come from an easier task, or from a better model?

Merging classes raises accuracy even if the model stays the same. `rescoring` measures that part,
`nulls` compares it with random merges, and `verdict` states the result in words. `evaluation`,
`results` and `breakdown` apply the analysis to all of a project's models. `any_model`,
`input_files` and `input_matching` are `rennet decompose`, which applies it to a user's own outputs.
Start with `decomposition`.
"""
