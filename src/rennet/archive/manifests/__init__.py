"""Labels, splits and groups from a table, in place of class folders.

Start with `labelling`, which gives each file its label. `finding` chooses the table, `reading`
parses it, `columns` says which column is which, and `matching` finds the file that a row names.
"""
