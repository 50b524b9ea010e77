"""Finding the copies of each photograph, the frames of one scene, and leaks between two sets.

Start with `search`. `compare` judges one pair, and `groups` turns links into groups and scenes.
"""
