"""`rennet review`: a local web page for looking at the data set, and deciding on it.

`server` serves the page in `static/`, and its calls. A `session` holds the last `run`, and saves
each decision in `curation/` as a step that can be undone. The views are:

- four *galleries* (`filtering`, `labels`, `copies`, `merges`), which offer cards in order of need;
- `truth`, which asks for the test images' true labels, and is the only view that shows them;
- `saved`, the list of all decisions;
- `browsing`: the grid, search and the map.

Start with `session`, and then `gallery`.
"""
