"""Small tools that every topic uses: errors, progress, size limits, threads and helper processes.

Start with `errors`, whose `RennetError` is how all bad input is reported. This package imports
nothing else from Rennet.
"""
