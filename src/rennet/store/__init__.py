"""Files: archives, snapshots, images, tables and the content cache."""
