"""`rennet review`: a local web page for deciding on images, labels, copies and merges.

Each kind of decision has a *gallery*, which offers cards in order of need, and turns a key press
into rows for a table in `curation/`. A `session` holds the galleries of the last run, and `server`
serves it to the page in `static/`. Test images are never shown.

Start with `gallery`.
"""
