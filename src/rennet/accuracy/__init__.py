"""Accuracy that can be trusted: cross-validated, and corrected by a sample of true labels.

`cross_validation` scores the probe on every train and val image, in the folds that
`cross_validation_folds` draws. Start there.
"""
