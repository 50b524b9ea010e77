"""Read, edit and protect the CSV files in `curation/`, which hold the user's decisions.

People edit these files by hand and in spreadsheets, so the reader is forgiving, and an edit by
Rennet (`editing`, `decisions`) changes only its own rows. `dvc exp apply` overwrites the files, so
`applies` detects that and `decisions` restores them. Each topic parses its own table.

Start with `tables`, the one reader for CSVs that people save.
"""
