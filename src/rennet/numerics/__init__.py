"""Numerical routines that know nothing of images: logistic regression, neighbours and intervals.

Their results do not depend on the number of cores. Start with `logistic`.
"""
