"""Find the training images whose label is probably wrong, and leave them out.

Classifiers score each image out of fold. `doubt` and `label_noise` estimate the probability that
its label is wrong, `criteria` has the rule that an image must pass, and `selection` chooses that
rule's settings on val. `look_alikes` reports classes that can't be told apart, and `ablation`
measures each part of the rule. Start with `classifiers`, which runs the steps in order.
"""
