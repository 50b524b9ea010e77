"""Search a project's images by text or by example, and lay them out as a map.

All of it uses the features that the `embed` stage stored. Start with `index`, which ranks images
against a query's vector. `queries` makes those vectors, and `layout` makes the map.
"""
