"""Files that hold many images: tars, WebDataset shards and Parquet.

`layer` shows their members as files of the archive, which `tars` and `parquet` read. `folders` says
what a shard's name means for labels and splits, and `records` reads the fields beside each image.
"""
