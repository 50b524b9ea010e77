"""The user's folder or zip: listing it, labelling its files, and its snapshot.

Start with `opening` for the files, `layout` for their labels, and `snapshot` for what stages read.
"""
