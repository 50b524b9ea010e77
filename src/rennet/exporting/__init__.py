"""`rennet export`: the finished data set as an ImageFolder, Parquet, WebDataset or a manifest.

Start with `writing`, which runs an export. It takes the images and classes from `dataset` and
the user's own columns from `carried`, lays them out with `formats`, and adds a README from `card`.
`true_labels` gives test the answers in `curation/truth.csv`.
`kept` writes the files that `rennet dupes` keeps.
"""
