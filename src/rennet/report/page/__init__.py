"""One self-contained HTML page, for the project's report and for `rennet check --report`.

A section is a list of `blocks`, which `pictures`, `tables` and `charts` make from tables of data.
`layout` renders them, and `markup` makes their text safe to show. Start with `blocks`.
"""
