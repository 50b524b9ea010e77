"""The filter, which drops unwanted images by prompts, by the user's labels and by quality flags.

Start with `filter_probe` for the scores, and `subset` for what stays.
"""
