"""The filter, which drops unwanted images by prompts, by the user's labels and by quality flags.

Start with `filter_probe`, which scores each image with a logistic regression on its features.
`subset` then decides which images stay. `active_learning` chooses the images to label next. The
quality checks themselves are in `rennet.images.checks`.
"""
