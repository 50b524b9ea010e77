"""Generate the synthetic sample: a small archive of painted cheeses whose true labels are known.

It has the defects of a real scrape: copies, packaging, wrong labels, broken files and several names
for one class. A new checkout runs on it. `cheeses` lists its folders, `paint` draws the pictures,
and `bundle` reads the tables that come with it.

Start with `generate`.
"""
