"""Accuracy that can be trusted: cross-validated, and corrected by a sample of true labels.

`cross_validation` scores the probe on train and val images, in the folds that
`cross_validation_folds` draws. `true_accuracy` corrects the test set's figures: `truth_sample`
orders the questions, `truth_answers` reads the answers, and `truth_estimate` weighs them.
"""
