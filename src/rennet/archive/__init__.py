"""The archive, which is the user's folder or zip of images, and the snapshot, Rennet's copy of it.

Start with `opening`, which reads a folder and a zip alike. `listing` hashes their files, `packing`
writes the snapshot, and later stages read it through `snapshot`. `layout` derives each file's label
from its path, and `manifests` from a table. `containers` shows tars and Parquet as folders.
"""
