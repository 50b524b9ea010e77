"""What the project's report says. Each section is a function from a `Run` to blocks.

Start with `contents`, which lists them in order.
"""
