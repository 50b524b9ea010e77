"""Finding training images whose label is probably wrong, and leaving them out.

Start with `classifiers`, which runs it all. `doubt` scores each image, and `selection` decides.
"""
