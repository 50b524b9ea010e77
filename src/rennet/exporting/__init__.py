"""`rennet export`: the finished data set as an ImageFolder, Parquet files or WebDataset shards.

Start with `writing`, which runs an export. It takes the images and classes from `dataset`, lays
them out with `formats`, and adds a README from `card`.
"""
