"""Find the training images whose label is probably wrong, and leave them out.

Classifiers score each image out of fold. `doubt` estimates the probability that its label is wrong,
with `correcting_probes`, `label_noise`, `strays` and `calibration`. `criteria` has the rule that an
image must pass, and `selection` checks that rule on val. `evidence` judges labels for other topics.
`look_alikes` reports classes that can't be told apart, and `ablation` measures each part of the
rule. `class_tables` keeps tables of images by classes small. Start with `classifiers`, which runs
the steps in order.
"""
