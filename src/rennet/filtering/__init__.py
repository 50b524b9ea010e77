"""Dropping unwanted images: off-topic ones, and by prompts, the user's labels and quality flags.

Start with `off_topic`, which needs no set-up, and rests on `foreignness` and `picture_kinds`.
`filter_probe` scores each image with a logistic regression on its features, and `active_learning`
chooses the images to label next. `example_rules` drops the images that are like the user's
examples, and `junk` proposes such examples. `subset` then decides which images stay. The quality
checks themselves are in `rennet.images.checks`.
"""
