"""Numerical routines on plain arrays, which know nothing of images or projects.

`logistic` fits logistic regressions with `lbfgs`, `neighbours` finds nearest neighbours,
`whitening` does PCA, `sums` adds rows by class, `statistics` has confidence intervals and paired
tests, and `components` finds a graph's connected components. No result depends on the number of
cores: `slicing` explains how. Start with `logistic`.
"""
