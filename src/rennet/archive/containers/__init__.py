"""Files that hold many images: tars, WebDataset shards and Parquet."""
